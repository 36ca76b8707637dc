//! A scene is one file that holds an install's files, the Kubernetes objects around it, and what a
//! command printed.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::Install;
use rollcall_tests::stack::ApiServer;
use serde_json::{Value, json};

use super::assert_covers;

pub(crate) struct Scene(pub Value);

impl Scene {
    pub(crate) fn read(file: impl AsRef<Path>) -> Self {
        Self(super::read(file))
    }

    /// Replaces, everywhere, the word that the scene lists under this key, if it lists one. Tests
    /// share their servers, so names differ.
    pub(crate) fn rename(self, key: &str, word: &str) -> Self {
        match self.0["words"][key].as_str() {
            Some(old) => self.replace(old, word),
            None => self,
        }
    }

    /// Moves the scene's `day` to yesterday, for what is kept or waited for only so long.
    pub(crate) fn made_recent(self) -> Self {
        let yesterday = Timestamp::now() - SignedDuration::from_hours(24);
        self.rename("day", &yesterday.to_string()[..10])
    }

    pub(crate) fn replace(&self, old: &str, new: &str) -> Self {
        Self(serde_json::from_str(&self.0.to_string().replace(old, new)).unwrap())
    }

    /// The strings in one of its lists, if it has that.
    pub(crate) fn list(&self, key: &str) -> Vec<&str> {
        let items = self.0[key].as_array().into_iter().flatten();
        items.map(|item| item.as_str().unwrap()).collect()
    }

    /// The commands that were run in it one after the other, each with what it printed.
    pub(crate) fn steps(&self) -> Vec<Self> {
        let steps = self.0["steps"].as_array().into_iter().flatten();
        steps.cloned().map(Self).collect()
    }

    /// Adds its files and its part of a config to an install that has the rest.
    pub(crate) fn add_to(&self, install: &mut Install) {
        self.write_files(install);
        if let Some(config) = self.0.get("config") {
            json_patch::merge(&mut install.config, config);
        }
    }

    pub(crate) fn write_files(&self, install: &Install) {
        for (name, text) in self.0.map("/files") {
            install.write(&name, &text);
        }
    }

    pub(crate) fn install(&self) -> Install {
        let mut install = Install::default();
        install.config = self.0["config"].clone();
        self.write_files(&install);
        install
    }

    /// Creates the objects, owners first, with their status. Gives them as the server now holds
    /// them.
    pub(crate) async fn restore(&self, api: &ApiServer) -> Vec<Value> {
        let mut restored = Vec::new();
        let mut uids: Vec<(&str, String)> = Vec::new();
        for then in self.0["objects"].as_array().unwrap() {
            let text = uids
                .iter()
                .fold(then.to_string(), |text, (old, new)| text.replace(old, new));
            let mut object: Value = serde_json::from_str(&text).unwrap();
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| key != "uid" && key != "resourceVersion");
            let path = path(&object);
            let mut created = api
                .kube
                .create(path.rsplit_once('/').unwrap().0, &object)
                .await
                .unwrap();
            if let Some(status) = object.get("status") {
                created = api
                    .kube
                    .patch(&format!("{path}/status"), &json!({"status": status}))
                    .await
                    .unwrap();
            }
            uids.push((then.uid(), created.uid().into()));
            restored.push(created);
        }
        restored
    }

    /// Runs the scene's command, which must print what it did then. The fields in `free`, and
    /// in the scene's own list of that name, keep only their type.
    pub(crate) async fn assert_prints_the_same(&self, install: &Install, free: &[&str]) {
        let args: Vec<&str> = self.0.text("/command").split(' ').collect();
        let now = install.run(&args).await;
        if let Some(exit) = self.0.get("exit") {
            assert_eq!(now.code, *exit, "{now:?}");
        }
        let free = [free, &self.list("free")].concat();
        assert_covers(&now.json(), &self.0["stdout"], &free, args[0]);
    }
}

pub(crate) fn path(object: &Value) -> String {
    let plural =
        format!("{}s", object.text("/kind").to_lowercase()).replace("repositorys", "repositories");
    let resource = Resource::new(
        object.text("/apiVersion").to_owned().leak(),
        "",
        plural.leak(),
    );
    resource.path(
        Some(object.namespace()).filter(|namespace| !namespace.is_empty()),
        object.name(),
    )
}

/// The object as it is now, if it is still there under the same uid.
pub(crate) async fn surviving(api: &ApiServer, object: &Value) -> Option<Value> {
    api.kube
        .get(&path(object))
        .await
        .unwrap()
        .filter(|now| now.uid() == object.uid())
}
