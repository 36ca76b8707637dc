//! The fields of a kubeconfig that rollcall uses or refuses. All others are ignored.
//!
//! The format is defined in kubernetes/client-go, `tools/clientcmd/api/v1/types.go`. A field whose
//! mere presence decides is a `Value`.

use serde::Deserialize;
use serde_json::Value;

use super::fields::{Field, Flag, Mapping, invalid};
use crate::Result;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Kubeconfig<'a> {
    #[serde(rename = "apiVersion")]
    pub api_version: Field<&'a str>,
    pub kind: Field<&'a str>,
    #[serde(rename = "current-context")]
    pub current_context: Field<&'a str>,
    pub contexts: Field<Vec<Mapping<NamedContext<'a>>>>,
    pub clusters: Field<Vec<Mapping<NamedCluster<'a>>>>,
    pub users: Field<Vec<Mapping<NamedUser<'a>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct NamedContext<'a> {
    pub name: Field<&'a str>,
    pub context: Mapping<Context<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct NamedCluster<'a> {
    pub name: Field<&'a str>,
    pub cluster: Mapping<Cluster<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct NamedUser<'a> {
    name: Field<&'a str>,
    user: Mapping<User<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Context<'a> {
    pub cluster: Field<&'a str>,
    pub user: Field<&'a str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", bound(deserialize = "'de: 'a"))]
pub(super) struct Cluster<'a> {
    pub server: Field<&'a str>,
    pub certificate_authority_data: Field<&'a str>,
    pub tls_server_name: Field<&'a str>,
    pub insecure_skip_tls_verify: Field<Flag>,
    pub proxy_url: Field<&'a str>,
    pub certificate_authority: Value,
    /// Spellings of the CA's key that kubectl passes over, so that it then fails to verify the server.
    #[serde(
        rename = "certificateAuthorityData",
        alias = "certificate_authority_data",
        alias = "Certificate-Authority-Data",
        alias = "ca-data",
        alias = "caData"
    )]
    pub misspelt_ca: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", bound(deserialize = "'de: 'a"))]
pub(super) struct User<'a> {
    pub token: Field<&'a str>,
    pub client_certificate_data: Field<&'a str>,
    pub client_key_data: Field<&'a str>,
    /// Read as an [`Exec`] if it is set.
    pub exec: Value,
    pub client_certificate: Value,
    pub client_key: Value,
    #[serde(rename = "tokenFile")]
    pub token_file: Value,
    pub auth_provider: Value,
    #[serde(rename = "as")]
    pub as_user: Value,
    pub as_uid: Value,
    pub as_groups: Value,
    pub as_user_extra: Value,
}

/// A program that kubectl would run to get a credential.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Exec<'a> {
    pub command: Field<&'a str>,
    pub args: Field<Vec<Field<&'a str>>>,
    pub env: Field<Vec<Mapping<EnvVar<'a>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct EnvVar<'a> {
    pub name: Field<&'a str>,
    pub value: Field<&'a str>,
}

impl<'a> Kubeconfig<'a> {
    pub(super) fn context(&self, name: &str) -> Result<Option<&Context<'a>>> {
        let found = find_named(&self.contexts, "contexts", name, |item| item.name.as_str())?;
        Ok(found.map(|item| &*item.context))
    }

    pub(super) fn cluster(&self, name: &str) -> Result<Option<&Cluster<'a>>> {
        let found = find_named(&self.clusters, "clusters", name, |item| item.name.as_str())?;
        Ok(found.map(|item| &*item.cluster))
    }

    pub(super) fn user(&self, name: &str) -> Result<Option<&User<'a>>> {
        let found = find_named(&self.users, "users", name, |item| item.name.as_str())?;
        Ok(found.map(|item| &*item.user))
    }
}

/// The item called `name`. As in Go, an item without a name has the empty one.
///
/// Two items of that name are refused, because clients disagree about them: client-go fails
/// (kubernetes/client-go, `tools/clientcmd/api/v1/conversion.go`), while `kube` takes the first.
fn find_named<'list, T>(
    list: &'list Field<Vec<T>>,
    list_name: &str,
    name: &str,
    name_of: impl Fn(&T) -> Option<&str>,
) -> Result<Option<&'list T>> {
    let items = list.items(list_name)?;
    let mut matches = items
        .iter()
        .filter(|item| name_of(item).unwrap_or("") == name);
    let found = matches.next();
    if matches.next().is_some() {
        return Err(invalid(format!("two `{list_name}` have the same name")));
    }
    Ok(found)
}
