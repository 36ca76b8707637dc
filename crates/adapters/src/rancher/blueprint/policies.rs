//! Role templates and global role bindings, which exist once in a Rancher.
//!
//! Their CRDs are in rancher/rancher, pkg/crds/yaml/generated/. Neither kind has a `spec`.

use kube::core::DynamicObject;
use rollcall_clients::kubernetes::Kube;
use rollcall_core::{Reason, Result};
use serde_json::{Value, json};

use super::principal::Principal;
use super::{GLOBAL_BINDING, ROLE_TEMPLATE};
use crate::blueprint::{Declaration, Rendering, RoleTemplate};
use crate::rancher::SETTING;

const NO_NAMESPACE: &str = "";

pub(super) fn render(declaration: &Declaration<'_>, rendering: &mut Rendering) -> Result<()> {
    let Some(policies) = declaration.policies else {
        return Ok(());
    };
    for template in policies.role_templates.iter().flatten() {
        let object = ROLE_TEMPLATE.object(NO_NAMESPACE, &template.name);
        rendering.add(object, role_template(template));
    }
    for member in policies.global_role_bindings.iter().flatten() {
        let principal = Principal::of(member, declaration.identity_provider)?;
        principal.report_doubt(rendering);
        let name = principal.binding_name("global", &member.role);
        let body = json!({"globalRoleName": member.role, principal.field(): principal.id});
        rendering.add(GLOBAL_BINDING.object(NO_NAMESPACE, &name), body);
    }
    Ok(())
}

/// Both lists are always given, so that a right which somebody adds to an empty one is taken back.
fn role_template(template: &RoleTemplate) -> Value {
    json!({
        "displayName": template.display_name.as_ref().unwrap_or(&template.name),
        "context": template.context,
        "roleTemplateNames": template.inherits.as_deref().unwrap_or_default(),
        "rules": template.rules.as_deref().unwrap_or_default(),
    })
}

/// The uid of an object that every Rancher has, and that its sources and targets may both read.
pub(super) async fn rancher_id(kube: &Kube) -> Result<String> {
    let settings = kube.dynamic::<DynamicObject>(SETTING.dynamic(), None);
    let setting = settings.get("server-url").await?;
    setting
        .and_then(|setting| setting.metadata.uid)
        .ok_or_else(|| Reason::SettingUnavailable.because("Rancher has no setting `server-url`"))
}
