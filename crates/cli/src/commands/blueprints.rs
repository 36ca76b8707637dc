//! `blueprints`.

use std::time::Duration;

use rollcall_blueprint::{Controller, Sites};

use super::daemon::stop_on_signal;
use super::invocation::Invocation;
use crate::exit::{Exit, Failure, Result, usage};

pub(super) async fn run(call: &Invocation, once: bool) -> Result {
    let (config, context) = (&call.app.config, &call.app.context);
    let settings = config.blueprints.as_ref().ok_or_else(|| usage("the config has no `blueprints`"))?;
    let sites = Sites::new(&config.sources, &config.targets, context);
    let controller = Controller::new(settings, &config.instance, sites, call.app.engine().clone(), context);
    if once {
        let problems = controller.pass().await?;
        return if problems.is_empty() { Ok(Exit::Well) } else { Err(Failure(Exit::Failed, problems.join("\n"))) };
    }
    let stop =
        stop_on_signal().map_err(|error| Failure(Exit::Failed, format!("cannot listen for signals: {error}")))?;
    let interval = settings.interval.as_ref().map_or(Duration::from_secs(30), |it| it.0);
    let forever = async {
        loop {
            for problem in controller.pass().await.unwrap_or_else(|problem| vec![problem.to_string()]) {
                tracing::error!("{problem}");
            }
            tokio::time::sleep(interval).await;
        }
    };
    stop.run_until_cancelled(forever).await;
    Ok(Exit::Well)
}
