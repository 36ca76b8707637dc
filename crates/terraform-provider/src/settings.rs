//! The provider block, and the targets and the KKP connection that it describes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rollcall_clients::kkp::{Kkp, KkpConfig, KkpSettings};
use rollcall_clients::{
    Cloud, Context, EksCluster, NoCloud, SecretRef, ServiceConfig, TlsSettings,
};
use rollcall_core::{Access, Secret, ServiceUrl, TargetId, document};
use rollcall_engine::Target;
use rollcall_engine::targets::TargetConfig;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::diagnostic::{Diagnostic, Result};
use crate::field::Field;
use crate::schema::Role::{Optional, Sensitive};
use crate::schema::{Attribute, Type};

pub(crate) const ATTRIBUTES: &[Attribute] = &[
    Attribute::new(
        "config",
        Type::String,
        Optional,
        "The path of a rollcall config, of which `instance` and `targets` are read.",
    ),
    Attribute::new("instance", Type::String, Optional, "The owner mark."),
    Attribute::new(
        "targets",
        Type::Dynamic,
        Sensitive,
        "As in a rollcall config. A secret setting may be its value.",
    ),
    Attribute::new(
        "karpor_url",
        Type::String,
        Optional,
        "Makes the target `karpor`.",
    ),
    Attribute::new(
        "karpor_token",
        Type::String,
        Sensitive,
        "For a Karpor with RBAC.",
    ),
    Attribute::new(
        "karpor_ca",
        Type::String,
        Optional,
        "PEM certificates to trust.",
    ),
    Attribute::new("kkp_url", Type::String, Optional, "KKP's address."),
    Attribute::new(
        "kkp_token",
        Type::String,
        Sensitive,
        "A service account's token.",
    ),
    Attribute::new(
        "kkp_ca",
        Type::String,
        Optional,
        "PEM certificates to trust.",
    ),
    Attribute::new(
        "kkp_tls_server_name",
        Type::String,
        Optional,
        "The name that KKP's certificate must have.",
    ),
    Attribute::new(
        "kkp_insecure",
        Type::Bool,
        Optional,
        "Accept any certificate from KKP.",
    ),
];

/// The settings of a target that refer to a secret. The provider block may hold the value instead.
const SECRET_SETTINGS: [&str; 4] = ["token", "ca", "kubeconfig", "issuerCa"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ProviderBlock {
    config: Field<String>,
    instance: Field<String>,
    /// It stays JSON until the config's validator, with its helpful messages, has read it.
    targets: Value,
    karpor_url: Field<String>,
    karpor_token: Field<String>,
    karpor_ca: Field<String>,
    kkp_url: Field<String>,
    kkp_token: Field<String>,
    kkp_ca: Field<String>,
    kkp_tls_server_name: Field<String>,
    kkp_insecure: Field<bool>,
}

impl ProviderBlock {
    /// Checks what can be checked while other values may be unknown.
    pub(crate) fn validate(&self) -> Result {
        parse_url("karpor_url", &self.karpor_url)?;
        parse_url("kkp_url", &self.kkp_url)?;
        self.kkp_tls()?;
        Ok(())
    }

    fn kkp_tls(&self) -> Result<TlsSettings> {
        let name = self.kkp_tls_server_name.given();
        let is_insecure = self.kkp_insecure.known() == Some(&true);
        let tls = TlsSettings::new(name.map(str::to_owned), is_insecure);
        match tls.validate(self.kkp_ca.given().is_some()) {
            Ok(()) => Ok(tls),
            Err(_) if is_insecure => Err(Diagnostic::invalid(
                "kkp_insecure",
                "It cannot go with `kkp_ca` or `kkp_tls_server_name`.",
            )),
            Err(_) => Err(Diagnostic::invalid(
                "kkp_tls_server_name",
                "It must be a DNS name or an IP address, with no scheme or port.",
            )),
        }
    }

    fn fill_from_environment(&mut self) {
        for (field, variable) in [
            (&mut self.config, "ROLLCALL_CONFIG"),
            (&mut self.instance, "ROLLCALL_INSTANCE"),
            (&mut self.karpor_url, "KARPOR_API_ENDPOINT"),
            (&mut self.karpor_token, "KARPOR_API_KEY"),
            (&mut self.kkp_url, "KUBERMATIC_HOST"),
            (&mut self.kkp_token, "KUBERMATIC_TOKEN"),
        ] {
            // A shell that is set up for rollcall's CLI may name a config in Secrets Manager. The
            // provider cannot read that, and should not fail because of it.
            if field.given().is_none()
                && let Ok(value) = std::env::var(variable)
                && !value.starts_with("secretsmanager:")
            {
                *field = Field::Known(value);
            }
        }
    }

    /// The block's own targets, with the one that the `karpor_` attributes are short for.
    fn own_targets(&self) -> Result<Map<String, Value>> {
        let mut targets = match &self.targets {
            Value::Null => Map::new(),
            Value::Object(targets) => targets.clone(),
            _ => {
                let detail = "It must be a map of id to settings.";
                return Err(Diagnostic::invalid("targets", detail));
            }
        };
        if let Some(url) = parse_url("karpor_url", &self.karpor_url)? {
            targets.entry("karpor").or_insert(json!({
                "type": "karpor",
                "url": url.to_string(),
                "token": self.karpor_token.given(),
                "ca": self.karpor_ca.given(),
            }));
        }
        Ok(targets)
    }

    fn kkp(&self) -> Result<Option<ServiceConfig>> {
        let secret = |field: &Field<String>| Some(SecretRef::Given(field.given()?.into()));
        let url = parse_url("kkp_url", &self.kkp_url)?;
        Ok(url.map(|url| ServiceConfig {
            url,
            token: secret(&self.kkp_token),
            ca: secret(&self.kkp_ca),
        }))
    }
}

fn parse_url(attribute: &str, field: &Field<String>) -> Result<Option<ServiceUrl>> {
    let parsed = field.given().map(str::parse::<ServiceUrl>).transpose();
    parsed.map_err(|why| Diagnostic::invalid(attribute, format!("It {why}.")))
}

/// The parts of a rollcall config file that the provider uses, not yet validated.
#[derive(Default)]
struct ConfigFile {
    instance: Option<Value>,
    targets: Map<String, Value>,
    /// What the paths in it are relative to.
    directory: PathBuf,
}

impl ConfigFile {
    fn read(path: &str) -> Result<Self> {
        let unreadable = |why: String| Diagnostic::invalid("config", format!("{path} {why}."));
        let bytes = std::fs::read(path)
            .map_err(|error| unreadable(format!("cannot be read ({})", error.kind())))?;
        let file = document::first(&bytes).map_err(|why| unreadable(why.to_string()))?;
        let targets = file.get("targets").and_then(Value::as_object);
        Ok(Self {
            instance: file.get("instance").cloned(),
            targets: targets.cloned().unwrap_or_default(),
            directory: Path::new(path).parent().unwrap_or(Path::new("")).into(),
        })
    }
}

// The file and the provider block, merged and validated.
#[derive(Deserialize, JsonSchema)]
struct Config {
    #[schemars(extend("format" = "rollcall-id"))]
    instance: String,
    #[serde(default)]
    targets: BTreeMap<String, TargetConfig>,
}

impl Config {
    /// What the provider block says wins over the file.
    fn merge(
        file: &ConfigFile,
        own_instance: Option<&str>,
        own_targets: &Map<String, Value>,
    ) -> Result<Self> {
        let mut targets = file.targets.clone();
        targets.extend(own_targets.clone());
        let instance = match (own_instance, &file.instance) {
            (Some(instance), _) => json!(instance),
            (None, Some(instance)) => instance.clone(),
            (None, None) => json!("default"),
        };

        // A fault is shown at the attribute from which the faulty value came.
        let invalid = |fault: document::Fault| {
            let attribute = match fault.path.get(1) {
                Some(id) if own_targets.contains_key(id) => "targets",
                None if own_instance.is_some() => "instance",
                _ => "config",
            };
            Diagnostic::invalid(attribute, format!("{fault}."))
        };
        let merged = json!({"instance": instance, "targets": targets});
        let config: Self = document::checked(&merged.to_string()).map_err(invalid)?;
        for (id, target) in &config.targets {
            target
                .validate()
                .map_err(|fault| invalid(fault.under(&["targets", id])))?;
        }
        Ok(config)
    }
}

/// The secrets that the provider block gave by value, served as if from a secret store.
struct InlineSecrets(BTreeMap<String, Secret>);

impl InlineSecrets {
    /// Takes each secret's value out of `targets`, and leaves a reference to it.
    fn extract(targets: &mut Map<String, Value>) -> Self {
        let mut secrets = BTreeMap::new();
        for (id, target) in targets {
            for key in SECRET_SETTINGS {
                if let Some(setting) = target.get_mut(key)
                    && let Some(secret) = setting.as_str()
                {
                    let name = format!("{id}.{key}");
                    secrets.insert(name.clone(), secret.into());
                    *setting = json!({"secret": name});
                }
            }
        }
        Self(secrets)
    }
}

#[async_trait]
impl Cloud for InlineSecrets {
    async fn secret(&self, name: &str) -> rollcall_core::Result<Secret> {
        match self.0.get(name) {
            Some(value) => Ok(value.clone()),
            None => NoCloud.secret(name).await,
        }
    }

    async fn eks_access(
        &self,
        cluster: &EksCluster,
        claimed_server: Option<&str>,
    ) -> rollcall_core::Result<Access> {
        NoCloud.eks_access(cluster, claimed_server).await
    }
}

/// One of the provider's targets, ready for use.
pub(crate) struct ConfiguredTarget {
    pub id: TargetId,
    pub config: TargetConfig,
    pub client: Arc<dyn Target>,
    /// The limit of one attempt to register or deregister.
    pub timeout: Duration,
}

pub(crate) struct Settings {
    /// The instance that the marks name. It ends in `.terraform`, and no config's instance may hold
    /// a dot, so no sweep takes the provider's entries for its own.
    pub instance: String,
    targets: Vec<ConfiguredTarget>,
    kkp: Option<ServiceConfig>,
    kkp_tls: TlsSettings,
    context: Context,
}

impl Settings {
    pub(crate) fn new(mut block: ProviderBlock) -> Result<Self> {
        block.fill_from_environment();
        let file = match block.config.given() {
            Some(path) => ConfigFile::read(path)?,
            None => ConfigFile::default(),
        };
        let mut own_targets = block.own_targets()?;
        let secrets = InlineSecrets::extract(&mut own_targets);
        let config = Config::merge(&file, block.instance.given(), &own_targets)?;

        let context = Context {
            base: file.directory,
            cloud: Arc::new(secrets),
        };
        let mut targets = Vec::new();
        for (id, config) in config.targets {
            // The target's timeout is meant for one call that other clusters may be waiting behind.
            // An attempt here makes several calls and holds up nobody, so it gets longer.
            let timeout = config.policy().timeout.0 * 3;
            targets.push(ConfiguredTarget {
                id: id.into(),
                client: config.build_with_timeout(&context, timeout),
                timeout,
                config,
            });
        }
        Ok(Self {
            instance: format!("{}.terraform", config.instance),
            targets,
            kkp: block.kkp()?,
            kkp_tls: block.kkp_tls()?,
            context,
        })
    }

    pub(crate) fn target(&self, id: &str) -> Result<&ConfiguredTarget> {
        if let Some(target) = self.targets.iter().find(|target| *target.id == *id) {
            return Ok(target);
        }
        let ids: Vec<&str> = self.targets.iter().map(|target| &*target.id).collect();
        let known = if ids.is_empty() {
            "none; set `targets` or `config`".to_owned()
        } else {
            ids.join(", ")
        };
        Err(Diagnostic::invalid(
            "target",
            format!("The provider has no target `{id}`; it has: {known}."),
        ))
    }

    /// A client for one KKP project.
    pub(crate) fn kkp(&self, project: &str) -> Result<Kkp> {
        let Some(service) = self.kkp.as_ref().filter(|service| service.token.is_some()) else {
            return Err(Diagnostic::error(
                "KKP is not set up",
                "Give the provider `kkp_url` and `kkp_token`.",
            ));
        };
        let config = KkpConfig {
            service: service.clone(),
            project: project.into(),
        };
        Ok(KkpSettings::new(config, self.kkp_tls.clone()).client(&self.context))
    }
}
