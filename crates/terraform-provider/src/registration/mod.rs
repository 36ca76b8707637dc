//! `rollcall_registration`: one cluster's entry in one of the engine's targets.

mod attributes;
mod client;
pub(crate) mod data_source;
mod eks;

use async_trait::async_trait;
use rollcall_core::labels::is_reserved;
use rollcall_core::names::{
    is_cluster_name, is_dns_subdomain, is_label_key, is_label_value, printable,
};
use rollcall_core::{
    Access, Allowances, Cluster, CredentialKind, Labels, Reason, Variables, kubeconfig,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::client::{DESCRIPTION, DISPLAY_NAME, EntryClient, Extras};
use self::eks::EksParts;
use crate::diagnostic::{Diagnostic, Result};
use crate::field::{Field, MapField};
use crate::resource::{Presence, Resource};
use crate::schema::Attribute;
use crate::settings::Settings;

pub(crate) struct Registration;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    target: Field<String>,
    name: Field<String>,
    labels: MapField,
    annotations: MapField,
    project: Field<String>,
    display_name: Field<String>,
    description: Field<String>,
    allow_loopback: Field<bool>,
    kubeconfig: Field<String>,
    kubeconfig_wo: Field<String>,
    /// Only a change of it matters, so it is kept in whatever form Terraform sent it.
    kubeconfig_wo_version: Value,
    #[serde(flatten)]
    eks: EksParts,
    id: Field<String>,
    server: Field<String>,
    status: Field<Status>,
}

/// Every plan asks for `Registered`, so any other status makes Terraform apply an update.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Registered,
    /// Somebody has edited the entry.
    Drifted,
    /// The entry may have no mark yet. The next apply takes it over.
    Imported,
}

impl State {
    fn client<'a>(&self, settings: &'a Settings) -> Result<EntryClient<'a>> {
        let target = settings.target(self.target.required("target")?)?;
        let name = self.name.required("name")?;
        Ok(EntryClient::new(settings, target, name))
    }

    fn is_imported(&self) -> bool {
        self.status == Field::Known(Status::Imported)
    }

    /// What the kubeconfig grants, or `None` while it is unknown.
    fn access(&self) -> Result<Option<Access>> {
        let eks = self.eks.kubeconfig()?;
        let (attribute, text) = match (&self.kubeconfig, &self.kubeconfig_wo, &eks) {
            (Field::Known(text), Field::Null, Field::Null) => ("kubeconfig", text),
            (Field::Null, Field::Known(text), Field::Null) => ("kubeconfig_wo", text),
            (Field::Null, Field::Null, Field::Known(text)) => ("eks_cluster_name", text),
            (Field::Unknown, ..) | (_, Field::Unknown, _) | (.., Field::Unknown) => {
                return Ok(None);
            }
            _ => {
                let detail = "Give exactly one of `kubeconfig`, `kubeconfig_wo` and the EKS parts.";
                return Err(Diagnostic::invalid("kubeconfig", detail));
            }
        };
        let allowances = Allowances {
            // A flag that is unknown may turn out to be true. The apply checks again.
            allow_loopback: self.allow_loopback.or(false) || self.allow_loopback.is_unknown(),
            ..Allowances::default()
        };
        match kubeconfig::read(text.as_bytes(), allowances).and_then(kubeconfig::workable) {
            Ok(access) => Ok(Some(access)),
            // The problem's own remedy names a setting of rollcall's config, not our attribute.
            Err(problem) if problem.reason == Reason::LoopbackServer => Err(Diagnostic::invalid(
                attribute,
                "Its server is on loopback; `allow_loopback` permits that.",
            )),
            Err(problem) if !eks.is_null() => {
                Err(Diagnostic::error("Invalid EKS parts", problem.cause()))
            }
            Err(problem) => Err(Diagnostic::from(problem).on(attribute)),
        }
    }

    fn cluster(&self, access: Access) -> Result<Cluster> {
        let name = self.name.required("name")?.to_owned();
        let labels = self.labels.to_labels();
        let variables = Variables {
            names: [("name", name.clone())].into(),
            labels: labels.clone(),
        };
        Ok(Cluster {
            name,
            uid: None,
            access,
            labels,
            annotations: self.annotations.to_labels(),
            variables,
            tentative: false,
            notes: Vec::new(),
        })
    }

    fn extras(&self) -> Result<Extras> {
        let mut descriptions = Labels::new();
        for (key, field) in [
            (DISPLAY_NAME, &self.display_name),
            (DESCRIPTION, &self.description),
        ] {
            if let Some(text) = field.given() {
                descriptions.insert(key.into(), text.trim().into());
            }
        }
        Ok(Extras {
            descriptions,
            project: self.project.given().map(str::to_owned),
            eks_role: self.eks.role()?,
        })
    }
}

/// The rule for keys is the same for labels and for annotations.
fn validate_entries(attribute: &str, map: &MapField, is_valid_value: fn(&str) -> bool) -> Result {
    for (key, value) in map.entries() {
        if !is_label_key(key) || is_reserved(key) || !value.given().is_none_or(is_valid_value) {
            let key = printable(key);
            let detail = format!("`{key}` is reserved, or not valid in Kubernetes.");
            return Err(Diagnostic::invalid(attribute, detail));
        }
    }
    Ok(())
}

#[async_trait]
impl Resource for Registration {
    type State = State;

    const ATTRIBUTES: &'static [Attribute] = attributes::ATTRIBUTES;

    fn validate(&self, config: &State) -> Result {
        if !config.name.is_unknown() && !config.name.given().is_some_and(is_cluster_name) {
            let detail = "Use letters and digits, with -, _ or . between.";
            return Err(Diagnostic::invalid("name", detail));
        }
        validate_entries("labels", &config.labels, is_label_value)?;
        validate_entries("annotations", &config.annotations, |_| true)?;
        if !config.project.given().is_none_or(is_dns_subdomain) {
            return Err(Diagnostic::invalid(
                "project",
                "No AppProject can have this name.",
            ));
        }
        let has_role = config.eks.role()?.is_some();
        let is_not_eks = |access: Access| access.credential.kind() != CredentialKind::Eks;
        if config.access()?.is_some_and(is_not_eks) && has_role {
            return Err(Diagnostic::invalid(
                "eks_role_arn",
                "The kubeconfig is no EKS login.",
            ));
        }
        Ok(())
    }

    fn check_plan(&self, settings: &Settings, planned: &State) -> Result {
        if planned.target.is_unknown() || planned.name.is_unknown() {
            return Ok(());
        }
        let client = planned.client(settings)?;
        if client.needs_issued_tokens() {
            return Err(Diagnostic::invalid(
                "target",
                "It has `auth: service-account`, whose tokens only rollcall's sweep can renew.",
            ));
        }
        // To drop either without a word could leave a cluster open to every project, for example.
        if planned.project.given().is_some() && !client.has_projects() {
            return Err(Diagnostic::invalid(
                "project",
                "Only Argo CD has projects; the target has no `project`.",
            ));
        }
        if client.drops_any(&planned.annotations.to_labels())? {
            return Err(Diagnostic::invalid(
                "annotations",
                "They would be lost: the target has no place for these `annotations`.",
            ));
        }
        Ok(())
    }

    fn plan_update(&self, prior: &State, planned: &mut State) -> Vec<&'static str> {
        planned.status = Field::Known(Status::Registered);
        // Any update writes the kubeconfig again, and a write-only one may name another server.
        if planned != prior {
            planned.server = Field::Unknown;
        }
        Vec::new()
    }

    fn import(&self, id: &str) -> Result<State> {
        // Karpor's own provider imports by the bare name.
        let (target, name) = id.split_once('/').unwrap_or(("karpor", id));
        Ok(State {
            id: Field::Known(format!("{target}/{name}")),
            target: target.into(),
            name: name.into(),
            status: Field::Known(Status::Imported),
            ..State::default()
        })
    }

    async fn read(&self, settings: &Settings, state: &mut State) -> Result<Presence> {
        let client = state.client(settings)?;
        let Some(entry) = client.current_entry(state.is_imported()).await? else {
            return Ok(Presence::Gone);
        };
        state.server = entry.server().into();
        if !state.is_imported() {
            let status = if entry.is_intact() {
                Status::Registered
            } else {
                Status::Drifted
            };
            state.status = Field::Known(status);
        }
        Ok(Presence::Present)
    }

    async fn write(
        &self,
        settings: &Settings,
        prior: Option<&State>,
        state: &mut State,
        config: &State,
    ) -> Result {
        let client = state.client(settings)?;
        self.check_plan(settings, state)?;
        // A write-only kubeconfig is in the configuration alone.
        let Some(access) = config.access()? else {
            return Err(Diagnostic::invalid("kubeconfig", "It is not known."));
        };
        let cluster = state.cluster(access)?;
        let is_imported = prior.is_some_and(State::is_imported);
        client
            .register(&cluster, &state.extras()?, is_imported)
            .await?;

        let target = state.target.required("target")?;
        state.id = Field::Known(format!("{target}/{}", cluster.name));
        state.server = Field::Known(cluster.access.endpoint.server);
        state.status = Field::Known(Status::Registered);
        Ok(())
    }

    async fn delete(&self, settings: &Settings, state: &State) -> Result {
        let client = state.client(settings)?;
        Ok(client.deregister(state.is_imported()).await?)
    }
}
