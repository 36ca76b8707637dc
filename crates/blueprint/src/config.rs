//! The config's `blueprints` section.

use rollcall_clients::kubernetes::Connection;
use rollcall_core::document::Fault;
use rollcall_core::names::{dns_label, is_dns_label};
use rollcall_core::{Duration, Selector};
use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_INTERVAL: std::time::Duration = std::time::Duration::from_secs(600);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct BlueprintsConfig {
    /// To the cluster that holds the Blueprints.
    #[serde(flatten)]
    pub(crate) connection: Connection,
    /// Only Blueprints whose labels match.
    #[serde(default)]
    pub(crate) selector: Selector,
    /// The longest time between two passes. A change starts one at once. Default: 10m.
    interval: Option<Duration>,
    /// Where replicas elect one of them, in the cluster that holds the Blueprints. Default: beside a `kubernetes` store.
    #[serde(rename = "leaseNamespace")]
    lease_namespace: Option<String>,
}

impl BlueprintsConfig {
    /// Checks what the schema cannot.
    pub fn validate(&self) -> Result<(), Fault> {
        self.connection.validate()?;
        if self.interval().is_zero() {
            Err(Fault::new(&["interval"], "must be more than 0s"))
        } else if !self.lease_namespace.as_deref().is_none_or(is_dns_label) {
            Err(Fault::new(&["leaseNamespace"], "is no namespace's name"))
        } else {
            Ok(())
        }
    }

    /// The cluster and the namespace of the Lease, if this section names them.
    pub fn lease_place(&self) -> Option<(&Connection, &str)> {
        Some((&self.connection, self.lease_namespace.as_deref()?))
    }

    /// Controllers with different selectors have different work, and so do not share a Lease.
    pub fn lease_name(&self, instance: &str) -> String {
        let selector = self.selector.to_string();
        dns_label(format!("rollcall-{instance}-blueprints-{selector}").trim_end_matches('-'))
    }

    pub(crate) fn interval(&self) -> std::time::Duration {
        self.interval
            .as_ref()
            .map_or(DEFAULT_INTERVAL, |interval| interval.0)
    }
}
