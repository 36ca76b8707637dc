//! A Blueprint in Rancher: Projects, role bindings, and the projects' namespaces in the cluster.
//! Add-ons and policies have modules of their own.
//!
//! The kinds are defined in rancher/rancher, pkg/apis/management.cattle.io/v3/authz_types.go, and
//! what may be written to them in rancher/webhook, docs.md.

mod addons;
mod check;
mod policies;
mod principal;

use std::collections::BTreeMap;

use async_trait::async_trait;
use kube::ResourceExt;
use kube::core::{DynamicObject, NotUsed, Object};
use rollcall_clients::kubernetes::{Api, Kube};
use rollcall_core::{Reason, Result};
use serde::Deserialize;
use serde_json::json;

use self::principal::Principal;
use super::PROVISIONING;
use crate::blueprint::{
    Declaration, DesiredNamespace, Home, Installation, Member, Naming, ObjectKind, ObjectRef,
    Project, ProvisionedCluster, Renderer, Rendering, Request,
};

const API_VERSION: &str = "management.cattle.io/v3";
const PROJECT: ObjectKind = ObjectKind {
    naming: Naming::ClusterNamespace,
    // Rancher writes `usedLimit` into the first, and its webhook takes the two only together. See
    // rancher/webhook, pkg/resources/management.cattle.io/v3/project/.
    atomic_fields: &["resourceQuota", "namespaceDefaultResourceQuota"],
    ..ObjectKind::new(API_VERSION, "Project", "projects")
};
const CLUSTER_BINDING: ObjectKind =
    binding_kind("ClusterRoleTemplateBinding", "clusterroletemplatebindings");
const PROJECT_BINDING: ObjectKind =
    binding_kind("ProjectRoleTemplateBinding", "projectroletemplatebindings");
const GLOBAL_BINDING: ObjectKind = binding_kind("GlobalRoleBinding", "globalrolebindings");
const ROLE_TEMPLATE: ObjectKind = ObjectKind {
    naming: Naming::ClusterNamespace,
    ..ObjectKind::new(API_VERSION, "RoleTemplate", "roletemplates")
};
pub(crate) const KINDS: &[ObjectKind] = &[
    PROJECT_BINDING,
    CLUSTER_BINDING,
    PROJECT,
    GLOBAL_BINDING,
    ROLE_TEMPLATE,
];

/// A binding's subject and role cannot be edited.
const fn binding_kind(kind: &'static str, plural: &'static str) -> ObjectKind {
    ObjectKind {
        naming: Naming::ClusterNamespace,
        is_immutable: true,
        is_binding: true,
        ..ObjectKind::new(API_VERSION, kind, plural)
    }
}

/// What we read of a Project, beyond its metadata.
#[derive(Deserialize)]
struct ProjectData {
    status: Option<ProjectStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProjectStatus {
    backing_namespace: Option<String>,
}

type ProvisioningCluster = Object<Option<NotUsed>, ProvisioningStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProvisioningStatus {
    /// The cluster's id. Rancher sets it once it has made the management Cluster.
    cluster_name: Option<String>,
}

/// What a binding gives access to.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Cluster,
    Project {
        /// As `CLUSTER-ID:NAME`.
        id: &'a str,
        backing_namespace: &'a str,
    },
}

/// A cluster's handle here is Rancher's id for it, which also names its namespace.
pub(crate) struct RancherRenderer;

#[async_trait]
impl Renderer for RancherRenderer {
    fn engine(&self) -> Option<&'static str> {
        Some("fleet")
    }

    fn check(&self, declaration: &Declaration<'_>) -> Result<(), String> {
        check::check(declaration)
    }

    fn render_policies(
        &self,
        declaration: &Declaration<'_>,
        rendering: &mut Rendering,
    ) -> Result<()> {
        policies::render(declaration, rendering)
    }

    async fn platform_id(&self, kube: &Kube) -> Result<String> {
        policies::rancher_id(kube).await
    }

    async fn homes(&self, kube: &Kube) -> Result<BTreeMap<String, Home>> {
        addons::homes(kube).await
    }

    fn render_addon(&self, addon: &Installation<'_>, rendering: &mut Rendering) -> Result<()> {
        addons::render(addon, rendering)
    }

    /// A project's bindings go into a namespace that Rancher names when the Project is created.
    fn prerequisites(&self, request: &Request<'_>) -> Vec<ObjectRef> {
        request
            .projects
            .iter()
            .map(|project| PROJECT.object(request.cluster.handle, &project.name))
            .collect()
    }

    fn render_projects(
        &self,
        request: &Request<'_>,
        existing: &[&DynamicObject],
        rendering: &mut Rendering,
    ) -> Result<()> {
        for member in request.members {
            render_binding(request, Scope::Cluster, member, rendering)?;
        }
        for project in request.projects {
            render_project(request.cluster.handle, project, rendering);
            let live = existing
                .iter()
                .find(|live| live.metadata.name.as_ref() == Some(&project.name));
            if let Some(live) = live {
                render_project_contents(request, project, &backing_namespace(live)?, rendering)?;
            }
        }
        Ok(())
    }

    async fn provisioned_clusters(
        &self,
        kube: &Kube,
    ) -> Result<BTreeMap<String, ProvisionedCluster>> {
        let api: Api<ProvisioningCluster> = kube.dynamic(PROVISIONING.dynamic(), None);
        let mut clusters = BTreeMap::new();
        api.list("", |cluster| {
            let Some(namespace) = cluster.namespace() else {
                return;
            };
            let key = format!("{namespace}/{}", cluster.name_any());
            let id = cluster.status.and_then(|status| status.cluster_name);
            let provisioned = ProvisionedCluster {
                handle: id.filter(|id| !id.is_empty()),
                labels: cluster.metadata.labels.unwrap_or_default(),
            };
            clusters.insert(key, provisioned);
        })
        .await?;
        Ok(clusters)
    }
}

/// Before 2.10.5 and 2.11.1 there is no such field, and the namespace has the project's name. See
/// rancher/webhook, pkg/resources/management.cattle.io/v3/project/mutator.go.
fn backing_namespace(project: &DynamicObject) -> Result<String> {
    let Ok(data) = ProjectData::deserialize(&project.data) else {
        let name = project.name_any();
        return Err(Reason::BadReply.because(format!("project `{name}` has a malformed status")));
    };
    let named = data.status.and_then(|status| status.backing_namespace);
    Ok(named.unwrap_or_else(|| project.name_any()))
}

fn render_project(cluster_id: &str, project: &Project, rendering: &mut Rendering) {
    let name = &project.name;
    let mut spec = json!({"clusterName": cluster_id, "displayName": name});
    if let Some(quota) = &project.quota {
        spec["resourceQuota"] = json!({"limit": quota.total});
        spec["namespaceDefaultResourceQuota"] = json!({"limit": quota.per_namespace});
    }
    rendering.add(PROJECT.object(cluster_id, name), json!({"spec": spec}));
}

/// Renders the members and the namespaces of a Project that exists.
fn render_project_contents(
    request: &Request<'_>,
    project: &Project,
    backing_namespace: &str,
    rendering: &mut Rendering,
) -> Result<()> {
    let id = format!("{}:{}", request.cluster.handle, project.name);
    let scope = Scope::Project {
        id: &id,
        backing_namespace,
    };
    for member in project.members.iter().flatten() {
        render_binding(request, scope, member, rendering)?;
    }

    for name in project.namespaces.iter().flatten() {
        let namespace = DesiredNamespace::new(name, project.pod_security.as_deref(), Some(&id));
        rendering.namespaces.push(namespace);
    }
    Ok(())
}

fn render_binding(
    request: &Request<'_>,
    scope: Scope<'_>,
    member: &Member,
    rendering: &mut Rendering,
) -> Result<()> {
    let cluster_id = request.cluster.handle;
    let principal = Principal::of(member, request.identity_provider)?;
    principal.report_doubt(rendering);
    let Some(role) = role_template(&member.role, scope) else {
        rendering.report_unsupported("it has no read-only role for a whole cluster");
        return Ok(());
    };
    let name = principal.binding_name(cluster_id, role);
    // A binding has no `spec`: its fields are at the top.
    let mut body = json!({"roleTemplateName": role, principal.field(): principal.id});
    match scope {
        Scope::Cluster => {
            body["clusterName"] = cluster_id.into();
            rendering.add(CLUSTER_BINDING.object(cluster_id, &name), body);
        }
        Scope::Project {
            id,
            backing_namespace,
        } => {
            body["projectName"] = id.into();
            rendering.add(PROJECT_BINDING.object(backing_namespace, &name), body);
        }
    }
    Ok(())
}

/// `None` if Rancher has no such role in this scope. The built-in templates are in rancher/rancher,
/// pkg/data/management/role_data.go.
fn role_template<'a>(role: &'a str, scope: Scope<'_>) -> Option<&'a str> {
    match (role, scope) {
        ("owner", Scope::Cluster) => Some("cluster-owner"),
        ("member", Scope::Cluster) => Some("cluster-member"),
        ("read-only", Scope::Cluster) => None,
        ("owner", Scope::Project { .. }) => Some("project-owner"),
        ("member", Scope::Project { .. }) => Some("project-member"),
        (template, _) => Some(template),
    }
}
