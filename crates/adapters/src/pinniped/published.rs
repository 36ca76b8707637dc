//! The two ways to publish a login kubeconfig: as a ConfigMap, or as a file.
//!
//! A login does not show all that it was made from, so its server and connection are taken from the
//! mark. A digest of its text reveals an edit by hand.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use rollcall_clients::kubernetes::Resource;
use rollcall_core::names::{fingerprint, object_name};
use rollcall_core::plan::{Render, View};
use rollcall_core::{Content, CredentialKind, Entry, Labels, Mark, Registration, Result, document};
use serde::Deserialize;
use serde_json::{Value, json};

use super::login::{AUDIENCE, AUDIENCE_FLAG, LOGIN, Login};
use crate::common::kubeconfig_file::{self, Metadata};
use crate::common::marks;
use crate::common::objects::{Hooks, Layout, Parsed};
use crate::directory::Format;

/// The label that tells entries from the namespace's other ConfigMaps.
const ENTRY_LABEL: &str = "rollcall.dev/pinniped";
/// The annotation with the digest of the kubeconfig's text.
const DIGEST: &str = "rollcall.dev/content";
/// The annotation with the audience, for a login that asks for none.
const UNUSED_AUDIENCE: &str = "rollcall.dev/audience";
const KUBECONFIG_KEY: &str = "kubeconfig";
const NAME_SUFFIX: &str = "-pinniped";

pub(super) struct LoginMap(pub Login);
pub(super) struct LoginFile(pub Login);

/// The part of a login kubeconfig that leads to the command's arguments.
#[derive(Deserialize)]
struct LoginConfig {
    users: Vec<NamedUser>,
}

#[derive(Deserialize)]
struct NamedUser {
    user: User,
}

#[derive(Deserialize)]
struct User {
    exec: Option<Exec>,
}

#[derive(Deserialize)]
struct Exec {
    args: Vec<String>,
}

fn audience_in(config: &Value) -> Option<String> {
    let users = LoginConfig::deserialize(config).ok()?.users;
    let mut args = users.first()?.user.exec.as_ref()?.args.iter();
    let audience = args.find_map(|arg| arg.strip_prefix(AUDIENCE_FLAG))?;
    Some(audience.to_owned())
}

/// The kubeconfig to publish. The target adds it to every registration that it passes on.
fn login_text(registration: &Registration) -> &str {
    registration
        .content
        .settings
        .get(LOGIN)
        .map_or("", String::as_str)
}

/// The annotations that go with a login.
fn annotations_for(registration: &Registration) -> Labels {
    let text = login_text(registration);
    let mut annotations = Labels::from([(DIGEST.into(), fingerprint([text]))]);
    if !text.contains(AUDIENCE_FLAG)
        && let Some(audience) = registration.content.settings.get(AUDIENCE)
    {
        annotations.insert(UNUSED_AUDIENCE.into(), audience.clone());
    }
    annotations
}

/// Reads a published login. `config` is `text`, parsed.
fn parse(
    settings: &Login,
    mark: Option<&Mark>,
    annotations: &Labels,
    config: &Value,
    text: String,
) -> Parsed {
    let mut content = marks::recorded_content(mark);
    if mark.and_then(Mark::server).is_none()
        && let Some(server) = kubeconfig_file::first_server(config)
    {
        content.server = server;
    }
    // Only a login whose mark records a connection was written with a digest.
    let audience = audience_in(config);
    let uses_proxy = kubeconfig_file::first_server(config).is_some_and(|it| it != content.server);
    let is_complete = content.connection.is_empty()
        || annotations.get(DIGEST) == Some(&fingerprint([&text]))
            && !settings.rules_out(uses_proxy, audience.is_some());
    if let Some(audience) = audience.or_else(|| annotations.get(UNUSED_AUDIENCE).cloned()) {
        content.settings.insert(AUDIENCE.into(), audience);
    }
    content.settings.insert(LOGIN.into(), text);
    Parsed {
        name: None,
        content,
        is_complete,
    }
}

impl Render for LoginMap {
    fn accepts(&self) -> &[CredentialKind] {
        &[]
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        self.0.render(view)
    }
}

impl Layout for LoginMap {
    type Object = ConfigMap;

    fn resource(&self) -> Resource {
        Resource::CONFIG_MAP
    }

    fn selector(&self) -> Option<String> {
        Some(ENTRY_LABEL.into())
    }

    fn handle(&self, name: &str) -> String {
        object_name(&format!("{name}{NAME_SUFFIX}"))
    }

    fn name_from_handle<'h>(&self, handle: &'h str) -> &'h str {
        handle.strip_suffix(NAME_SUFFIX).unwrap_or(handle)
    }

    fn body(&self, registration: &Registration, _: Option<&Entry>) -> Value {
        let text = login_text(registration);
        json!({
            "metadata": {
                "labels": {ENTRY_LABEL: "true"},
                "annotations": annotations_for(registration),
            },
            "data": {KUBECONFIG_KEY: text},
        })
    }

    /// A kubeconfig that is missing or unreadable does not match its digest, so it is written again.
    fn parse(&self, map: &ConfigMap) -> Parsed {
        let stored = map.data.as_ref().and_then(|data| data.get(KUBECONFIG_KEY));
        let text = stored.cloned().unwrap_or_default();
        let config = document::first(text.as_bytes()).unwrap_or(Value::Null);
        parse(
            &self.0,
            self.mark(map).as_ref(),
            map.annotations(),
            &config,
            text,
        )
    }
}

impl Hooks for LoginMap {}

impl Render for LoginFile {
    fn accepts(&self) -> &[CredentialKind] {
        &[]
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        self.0.render(view)
    }
}

impl Format for LoginFile {
    fn entry(&self, file: &Value) -> Entry {
        let metadata = Metadata::of_kubeconfig(file);
        let mark = metadata.mark();
        // The digest is of the login alone, without the extension that holds the digest.
        let mut login = file.clone();
        if let Some(fields) = login.as_object_mut() {
            fields.remove("extensions");
        }
        let text = document::to_yaml(&login);
        let parsed = parse(&self.0, mark.as_ref(), &metadata.annotations, &login, text);
        let mut entry = Entry {
            content: Content {
                labels: marks::unreserved(&metadata.labels),
                annotations: marks::unreserved(&metadata.annotations),
                ..parsed.content
            },
            mark,
            ..Entry::default()
        };
        if let Some(name) = entry.mark.as_ref().and_then(Mark::name) {
            entry.name = name.to_owned();
        }
        entry.unfinished_unless(parsed.is_complete)
    }

    fn file(
        &self,
        registration: &Registration,
        previous: Option<&Entry>,
        _: Option<Value>,
    ) -> Value {
        let text = login_text(registration);
        let mut metadata = Metadata::after_write(registration, previous);
        metadata.annotations.extend(annotations_for(registration));
        // The target has just made this text from a document, so it parses.
        let mut file = document::first(text.as_bytes()).unwrap_or(Value::Null);
        metadata.store_in(&mut file);
        file
    }
}
