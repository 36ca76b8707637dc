//! The names by which Rancher knows users and groups.
//!
//! Rancher takes a binding for any text, and it grants nothing unless a login yields that very
//! text. The providers and their forms are in rancher/rancher, pkg/auth/providers/.

use rollcall_core::names::{fingerprint, near, printable};
use rollcall_core::{Reason, Result};

use crate::blueprint::{Member, Rendering, Subject};

/// How a provider names a user or a group.
#[derive(Clone, Copy)]
enum IdForm {
    Any,
    Number,
    ObjectId,
    DistinguishedName,
}

/// All that issue principals as `PROVIDER_KIND://ID`.
const PROVIDERS: [(&str, IdForm); 16] = [
    ("activedirectory", IdForm::DistinguishedName),
    ("adfs", IdForm::Any),
    ("azuread", IdForm::ObjectId),
    ("cognito", IdForm::Any),
    ("freeipa", IdForm::DistinguishedName),
    ("genericoidc", IdForm::Any),
    ("github", IdForm::Number),
    ("githubapp", IdForm::Number),
    ("googleoauth", IdForm::Any),
    ("keycloak", IdForm::Any),
    ("keycloakoidc", IdForm::Any),
    ("oidc", IdForm::Any),
    ("okta", IdForm::Any),
    ("openldap", IdForm::DistinguishedName),
    ("ping", IdForm::Any),
    ("shibboleth", IdForm::Any),
];

/// A member as Rancher knows it.
pub(super) struct Principal {
    /// `user` or `group`.
    kind: &'static str,
    pub id: String,
}

impl Principal {
    /// Fails for a principal that Rancher never issues.
    pub(super) fn of(member: &Member, identity_provider: Option<&str>) -> Result<Self> {
        let Subject { kind, name } = member.subject()?;
        let id = match identity_provider {
            _ if name.contains("://") => name.to_owned(),
            Some(provider) => format!("{provider}_{kind}://{name}"),
            None => {
                let why = "Rancher needs `identityProvider` to know the members";
                return Err(Reason::RequestRefused.because(why));
            }
        };
        if let Some(mistake) = mistake(kind, &id) {
            let why = format!(
                "Rancher never issues `{}` to a {kind}: {mistake}",
                printable(&id)
            );
            return Err(Reason::RequestRefused.because(why));
        }
        Ok(Self { kind, id })
    }

    /// The field of a binding that holds it.
    pub(super) fn field(&self) -> String {
        format!("{}PrincipalName", self.kind)
    }

    /// The role comes last, so that a member's new binding is known to replace the old one.
    pub(super) fn binding_name(&self, scope: &str, role: &str) -> String {
        let subject_hash = fingerprint([scope, self.kind, &self.id]);
        let role_hash = fingerprint([role]);
        format!("rollcall-{subject_hash}-{}", &role_hash[..8])
    }

    /// Rancher does have a provider `oidc`, so it cannot be refused, but it is seldom the one meant.
    pub(super) fn report_doubt(&self, rendering: &mut Rendering) {
        if self.id.starts_with("oidc_") {
            rendering.report_unsupported(
                "members of `oidc` do not match logins by Generic OIDC, which is `genericoidc`",
            );
        }
    }
}

fn mistake(kind: &str, principal: &str) -> Option<String> {
    let (scheme, id) = principal.split_once("://")?;
    if id.is_empty() {
        return Some("the id is missing".into());
    }
    if matches!(scheme, "local" | "system") {
        return None;
    }
    let (provider, given_kind) = scheme.split_once('_').unwrap_or((scheme, ""));
    if provider == "local" {
        return Some("write a local account as `local://ID`".into());
    }
    let Some((_, form)) = PROVIDERS.iter().find(|(name, _)| *name == provider) else {
        return Some(unknown_provider(provider));
    };
    let kinds: &[&str] = match (provider, kind) {
        ("github" | "githubapp", "group") => &["team", "org"],
        _ => &[kind],
    };
    if !kinds.contains(&given_kind) {
        let spell = |kind: &&str| format!("`{provider}_{kind}://ID`");
        let forms: Vec<String> = kinds.iter().map(spell).collect();
        return Some(format!("write {}", forms.join(" or ")));
    }
    let expected = match form {
        IdForm::Number if id.parse::<u64>().is_err() => "numeric id",
        IdForm::ObjectId if uuid::Uuid::try_parse(id).is_err() => "object id",
        IdForm::DistinguishedName if !id.contains('=') => "distinguished name",
        _ => return None,
    };
    Some(format!("give the {kind}'s {expected}"))
}

fn unknown_provider(provider: &str) -> String {
    let names = PROVIDERS.map(|(name, _)| name);
    let advice = match near(provider, names) {
        Some(name) => format!("the nearest is `{name}`"),
        None => format!("it has {}", names.join(", ")),
    };
    format!("it has no provider `{}`; {advice}", printable(provider))
}
