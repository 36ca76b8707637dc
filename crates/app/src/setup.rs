//! Finds the config, and follows its changes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rollcall_aws::Aws;
use rollcall_clients::retry::retrying;
use rollcall_clients::{Cached, lock};
use rollcall_core::document;

use crate::App;
use crate::config::{Config, ConfigError};
use crate::telemetry::{Prometheus, Sink};

/// Loads the config, and reads it again every few minutes.
pub struct Setup {
    /// A path, or `secretsmanager:<name>`.
    location: String,
    aws: Arc<Aws>,
    metrics: Arc<dyn Sink>,
    current: Cached<Arc<App>>,
    last_good: Mutex<Option<Loaded>>,
}

/// A valid config's text, and the app that was built from it.
#[derive(Clone)]
struct Loaded {
    text: String,
    app: Arc<App>,
}

impl Setup {
    /// `location` is a path, or `secretsmanager:<name>`. Nothing is read yet.
    pub fn new(location: &str) -> Self {
        Self::reporting_to(location, Arc::new(Prometheus::default()))
    }

    pub(crate) fn reporting_to(location: &str, metrics: Arc<dyn Sink>) -> Self {
        Self {
            location: location.into(),
            aws: Arc::default(),
            metrics,
            current: Cached::default(),
            last_good: Mutex::default(),
        }
    }

    /// The same app for as long as the config's text is the same, so that its connections and
    /// breakers last.
    pub async fn app(&self) -> Result<Arc<App>, ConfigError> {
        self.current.get(Box::pin(self.reload())).await
    }

    /// A config that has become unreadable or invalid does not stop a process that is running.
    async fn reload(&self) -> Result<Arc<App>, ConfigError> {
        let last_good = lock(&self.last_good).clone();
        match self.load(last_good.as_ref()).await {
            Ok(loaded) => {
                let app = loaded.app.clone();
                *lock(&self.last_good) = Some(loaded);
                Ok(app)
            }
            Err(error) => {
                let Some(last_good) = last_good else {
                    return Err(error);
                };
                tracing::error!("the last good config stays in use: {error}");
                Ok(last_good.app)
            }
        }
    }

    async fn load(&self, last_good: Option<&Loaded>) -> Result<Loaded, ConfigError> {
        let (text, base) = self.read().await?;
        let app = match last_good {
            Some(unchanged) if unchanged.text == text => unchanged.app.clone(),
            _ => {
                let config = Config::parse_in(&base, &self.location, &text)?;
                Arc::new(App::new(
                    config,
                    base,
                    self.aws.clone(),
                    self.metrics.clone(),
                ))
            }
        };
        Ok(Loaded { text, app })
    }

    /// The text, and the folder that its paths start from.
    async fn read(&self) -> Result<(String, PathBuf), ConfigError> {
        let failed = |why: &dyn std::fmt::Display| {
            ConfigError(format!("{}: the config {why}", self.location))
        };
        if let Some(name) = self.location.strip_prefix("secretsmanager:") {
            let text = retrying(|| self.aws.secret(name)).await;
            let text =
                text.map_err(|problem| failed(&format!("cannot be read: {}", problem.cause())))?;
            return Ok((text.expose().into(), PathBuf::new()));
        }
        let path = Path::new(&self.location);
        let bytes = std::fs::read(path)
            .map_err(|error| failed(&format!("cannot be read ({})", error.kind())))?;
        let text = document::text(&bytes).map_err(|why| failed(&why))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        Ok((text, folder.to_owned()))
    }
}
