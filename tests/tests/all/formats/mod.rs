//! What releases wrote and accepted, as kept in `tests/formats`. Those files never change.

pub(crate) mod blueprints;
mod commands;
mod credentials;
mod entries;
mod inputs;
mod installs;
mod interface;
mod notifications;
mod output;
mod program;
mod provisioner;
pub(crate) mod scene;
mod stores;
mod terraform;

use std::path::{Path, PathBuf};

use rollcall_core::document;
use rollcall_tests::{Install, repository};
use serde_json::Value;

/// One release's folder, by its number. It holds what that release added to the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Release(u32);

impl Release {
    const FIRST: Self = Self(1);

    /// Those that have this file or folder. There is at least one.
    fn having(path: &str) -> Vec<Self> {
        let all = (1..).map(Self).take_while(|it| it.path("").is_dir());
        let found: Vec<Self> = all.filter(|it| it.path(path).exists()).collect();
        assert!(!found.is_empty(), "{path}");
        found
    }

    fn path(self, path: &str) -> PathBuf {
        repository().join(format!("tests/formats/{}/{path}", self.0))
    }

    fn copy(self, folder: &str, install: &Install, to: &str) {
        let folder = self.path(folder);
        for file in files(&folder) {
            let name = Path::new(to).join(file.strip_prefix(&folder).unwrap());
            install.write(
                name.to_str().unwrap(),
                &std::fs::read_to_string(file).unwrap(),
            );
        }
    }

    /// Its config, clusters and entries, with no records yet.
    fn install(self) -> Install {
        let mut install = Install::default();
        self.copy("install", &install, "");
        install.config = read(self.path("install/rollcall.yaml"));
        install
    }

    fn install_with_records(self) -> Install {
        let install = self.install();
        self.copy("stores/directory", &install, ".rollcall/store");
        install
    }
}

/// Every release's files under this folder.
fn samples(folder: &str) -> Vec<(Release, PathBuf)> {
    let of = |release: Release| {
        let files = files(&release.path(folder)).into_iter();
        files.map(move |file| (release, file))
    };
    Release::having(folder).into_iter().flat_map(of).collect()
}

fn read(path: impl AsRef<Path>) -> Value {
    document::first(&std::fs::read(path).unwrap()).unwrap()
}

/// Every file under the folder, which is never empty.
fn files(folder: &Path) -> Vec<PathBuf> {
    let children = std::fs::read_dir(folder)
        .unwrap()
        .map(|child| child.unwrap().path());
    let all: Vec<PathBuf> = children
        .flat_map(|child| {
            if child.is_dir() {
                files(&child)
            } else {
                vec![child]
            }
        })
        .collect();
    assert!(!all.is_empty(), "{folder:?}");
    all
}

/// Later versions may add fields. Those named in `free`, which hold a text or a list of texts, keep
/// only their type.
#[track_caller]
fn assert_covers(now: &Value, then: &Value, free: &[&str], at: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                let now = now.get(key).unwrap_or_else(|| panic!("{at}.{key} is gone"));
                if !(free.contains(&key.as_str()) && are_both_text(now, then)) {
                    assert_covers(now, then, free, &format!("{at}.{key}"));
                }
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (now, then) in now.iter().zip(then) {
                assert_covers(now, then, free, at);
            }
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

fn are_both_text(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Array(now), Value::Array(then)) => now.iter().chain(then).all(Value::is_string),
        _ => now.is_string() && then.is_string(),
    }
}
