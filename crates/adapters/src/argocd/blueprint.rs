//! A Blueprint in Argo CD: an AppProject for each project, and an Application for each add-on.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::DynamicObject;
use rollcall_core::{Reason, Result};
use serde_json::{Value, json};

use crate::blueprint::{
    AddonSource, Cluster, Installation, Member, ObjectKind, Project, Renderer, Rendering, Request,
};

const API_VERSION: &str = "argoproj.io/v1alpha1";
const APPLICATION: ObjectKind = ObjectKind::new(API_VERSION, "Application", "applications");
const APP_PROJECT: ObjectKind = ObjectKind::new(API_VERSION, "AppProject", "appprojects");
pub(crate) const KINDS: &[ObjectKind] = &[APPLICATION, APP_PROJECT];

/// Argo CD retries the revision that failed, and starts no other sync meanwhile. So a newer commit
/// waits for these retries to run out. See `autoSync` in argoproj/argo-cd,
/// controller/appcontroller.go.
const RETRIES: u32 = 10;

pub(crate) struct ArgoCdRenderer;

impl Renderer for ArgoCdRenderer {
    fn engine(&self) -> Option<&'static str> {
        Some("argocd")
    }

    /// The Application gets no finalizer, since its deletion would hang once the cluster is gone.
    fn render_addon(&self, addon: &Installation<'_>, rendering: &mut Rendering) -> Result<()> {
        let spec = json!({
            "project": "default",
            "source": application_source(addon),
            "destination": {"server": server(&addon.cluster)?, "namespace": addon.namespace()},
            "syncPolicy": {
                "automated": {"selfHeal": true},
                "syncOptions": ["CreateNamespace=true"],
                "retry": {"limit": RETRIES},
            },
        });
        rendering.add(addon.object(&APPLICATION), json!({"spec": spec}));
        Ok(())
    }

    fn render_projects(
        &self,
        request: &Request<'_>,
        _existing: &[&DynamicObject],
        rendering: &mut Rendering,
    ) -> Result<()> {
        if !request.members.is_empty() {
            rendering.report_unsupported("it has no members of a whole cluster");
        }
        for project in request.projects {
            render_project(request, project, rendering)?;
        }
        Ok(())
    }
}

/// Applications and AppProjects name their destination by its server.
fn server<'a>(cluster: &Cluster<'a>) -> Result<&'a str> {
    cluster
        .server
        .ok_or_else(|| Reason::NotReady.because("its entry shows no server"))
}

fn application_source(addon: &Installation<'_>) -> Value {
    match addon.source {
        AddonSource::Helm(helm) => json!({
            "repoURL": helm.oci_registry().unwrap_or(&helm.repository),
            "chart": helm.chart,
            "targetRevision": helm.version,
            "helm": {"releaseName": addon.name, "valuesObject": addon.values},
        }),
        AddonSource::Git(git) => json!({
            "repoURL": git.repository,
            "path": addon.path,
            "targetRevision": git.branch,
            "helm": addon.values.as_ref().map(|values| json!({"valuesObject": values})),
        }),
    }
}

/// Argo CD refuses a project that repeats a destination, a repository or a role's group, so those
/// are collected into sets. See `ValidateProject` in argoproj/argo-cd,
/// pkg/apis/application/v1alpha1/app_project_types.go.
fn render_project(
    request: &Request<'_>,
    project: &Project,
    rendering: &mut Rendering,
) -> Result<()> {
    if project.quota.is_some() {
        rendering.report_unsupported("it has no quotas");
    }
    let name = request.cluster.object_name(&project.name);

    let mut groups_by_role: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for member in project.members.iter().flatten() {
        let groups = groups_by_role.entry(&member.role).or_default();
        groups.insert(group_name(member)?);
    }
    let mut roles = Vec::new();
    for (role, groups) in groups_by_role {
        if let Some(policies) = policies(&name, role) {
            roles.push(json!({"name": role, "groups": groups, "policies": policies}));
        } else {
            rendering.report_unsupported(format!("it has no role `{role}`"));
        }
    }

    let namespaces: BTreeSet<&String> = project.namespaces.iter().flatten().collect();
    let mut destinations = Vec::new();
    for namespace in namespaces {
        destinations.push(json!({"server": server(&request.cluster)?, "namespace": namespace}));
    }
    let repositories = project.repositories.as_ref().map(BTreeSet::from_iter);

    let spec = json!({"destinations": destinations, "sourceRepos": repositories, "roles": roles});
    rendering.add(
        APP_PROJECT.object(request.namespace, &name),
        json!({"spec": spec}),
    );
    Ok(())
}

/// A member as a role's `groups` names it, whether it is a user or a group.
fn group_name(member: &Member) -> Result<String> {
    let mut name = member.subject()?.name;
    // The same Blueprint may serve Rancher, where a member can be a whole principal.
    if let Some((_provider, id)) = name.split_once("://") {
        name = id;
    }
    // Argo CD pastes the name into a comma-separated line. See `ProjectPoliciesString` in
    // argoproj/argo-cd, pkg/apis/application/v1alpha1/app_project_types.go.
    if name.contains(',') {
        Ok(format!("\"{name}\""))
    } else {
        Ok(name.into())
    }
}

/// `None` for a role that has no counterpart in Argo CD.
fn policies(project: &str, role: &str) -> Option<Vec<String>> {
    let actions: &[&str] = match role {
        "owner" => &["*"],
        "member" => &["get", "create", "update", "sync"],
        "read-only" => &["get"],
        _ => return None,
    };
    let allow = |resource: &str, action: &str| {
        format!("p, proj:{project}:{role}, {resource}, {action}, {project}/*, allow")
    };
    let mut policies: Vec<String> = actions
        .iter()
        .map(|action| allow("applications", action))
        .collect();
    policies.push(allow("logs", "get"));
    Some(policies)
}
