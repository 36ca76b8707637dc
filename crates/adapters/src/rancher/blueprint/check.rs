//! Finds the mistakes in a Blueprint that Rancher would take without a word.

use rollcall_core::names::{near, printable};

use super::principal::Principal;
use crate::blueprint::{Declaration, Member, Quota};

/// The API server drops any other key, and the project would have no such limit. These are the
/// quantities of `ResourceQuotaLimit` in rancher/rancher, pkg/apis/management.cattle.io/v3/.
const QUOTA_KEYS: [&str; 13] = [
    "configMaps",
    "limitsCpu",
    "limitsMemory",
    "persistentVolumeClaims",
    "pods",
    "replicationControllers",
    "requestsCpu",
    "requestsMemory",
    "requestsStorage",
    "secrets",
    "services",
    "servicesLoadBalancers",
    "servicesNodePorts",
];
/// A member's `role` means something else by these.
const RESERVED_ROLES: [&str; 3] = ["owner", "member", "read-only"];

pub(super) fn check(declaration: &Declaration<'_>) -> Result<(), String> {
    let check_members = |field: &str, members: &[Member]| -> Result<(), String> {
        for member in members {
            Principal::of(member, declaration.identity_provider)
                .map_err(|problem| format!("{field}: {}", problem.cause()))?;
        }
        Ok(())
    };
    check_members("members", declaration.members)?;
    for project in declaration.projects {
        let field = format!("projects[{}]", project.name);
        let members = project.members.as_deref().unwrap_or_default();
        check_members(&format!("{field}.members"), members)?;
        if let Some(quota) = &project.quota {
            check_quota(quota).map_err(|mistake| format!("{field}.quota: {mistake}"))?;
        }
    }
    let Some(policies) = declaration.policies else {
        return Ok(());
    };
    for template in policies.role_templates.iter().flatten() {
        let name = template.name.as_str();
        if RESERVED_ROLES.contains(&name) {
            return Err(format!(
                "policies.roleTemplates: `{name}` is a built-in role; choose another name"
            ));
        }
    }
    let bindings = policies.global_role_bindings.as_deref();
    check_members("policies.globalRoleBindings", bindings.unwrap_or_default())
}

fn check_quota(quota: &Quota) -> Result<(), String> {
    let mut keys = quota.total.keys().chain(quota.per_namespace.keys());
    if let Some(key) = keys.find(|key| !QUOTA_KEYS.contains(&key.as_str())) {
        let advice = match near(key, QUOTA_KEYS) {
            Some(known) => format!("the nearest is `{known}`"),
            None => format!("it has {}", QUOTA_KEYS.join(", ")),
        };
        return Err(format!("Rancher has no key `{}`; {advice}", printable(key)));
    }
    if !quota.total.keys().eq(quota.per_namespace.keys()) {
        return Err("`total` and `perNamespace` need the same keys".into());
    }
    Ok(())
}
