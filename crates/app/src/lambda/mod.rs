//! The functions' handlers, and their shared way of running under Lambda.

mod check;
mod reconcile;
mod sweep;
mod webhook;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
pub use reconcile::reconcile;
use rollcall_core::{Problem, Reason, Result};
use serde_json::Value;
pub use sweep::sweep;
use tokio::time::{Instant, timeout_at};
pub use webhook::webhook;

use crate::logging::{self, LevelFilter};
use crate::telemetry::Embedded;
use crate::{App, Setup};

/// Of an invocation's time, this much is kept back for the reply.
const REPLY_MARGIN: Duration = Duration::from_millis(250);
/// For an emulator that gives no deadline. It is the longest that Lambda allows.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(900);
const ONE_DAY: Duration = Duration::from_secs(86_400);

/// Serves invocations until the process is ended.
pub fn run(handler: impl AsyncFn(Arc<App>, Value, Instant) -> Result<Value>) -> ExitCode {
    logging::start(LevelFilter::INFO);
    let metrics = Arc::new(Embedded::default());
    let location = std::env::var("ROLLCALL_CONFIG").ok();
    let function = Function {
        setup: location.map(|location| Setup::reporting_to(&location, metrics.clone())),
        metrics,
        handler,
    };
    match function.serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// A handler, with what lasts from one invocation to the next.
struct Function<H> {
    /// `None` if `ROLLCALL_CONFIG` is not set. The function can then only check a config.
    setup: Option<Setup>,
    metrics: Arc<Embedded>,
    handler: H,
}

impl<H: AsyncFn(Arc<App>, Value, Instant) -> Result<Value>> Function<H> {
    fn serve(&self) -> Result<(), lambda_runtime::Error> {
        if std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
            return Err("this program runs under Lambda or `cargo lambda watch`".into());
        }
        // One thread is enough: below 1,769 MB a function has less than one core.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let service =
            service_fn(|event| async move { self.invoke(event).await.map_err(diagnostic) });
        runtime.block_on(lambda_runtime::run(service))
    }

    async fn invoke(&self, event: LambdaEvent<Value>) -> Result<Value> {
        let deadline = Instant::now() + time_left(&event.context).saturating_sub(REPLY_MARGIN);
        let Some(setup) = &self.setup else {
            let unset = || Reason::SettingUnavailable.because("ROLLCALL_CONFIG is not set");
            return check::check_config(&event.payload).ok_or_else(unset);
        };
        let out_of_time = |_| Reason::OutOfTime.because("the deadline came first");
        let app = timeout_at(deadline, Box::pin(setup.app()))
            .await
            .map_err(out_of_time)??;
        // The handler watches the deadline itself. It is cut off a little later, so that it can
        // still report what it left undone.
        let handling = Box::pin((self.handler)(app.clone(), event.payload, deadline));
        let handled = timeout_at(deadline + REPLY_MARGIN / 2, handling).await;
        self.metrics.flush(&app.config.instance);
        handled.map_err(out_of_time)?
    }
}

/// Lambda gives the deadline as a time. Local emulators give a duration there, or nothing.
fn time_left(context: &lambda_runtime::Context) -> Duration {
    let as_duration = Duration::from_millis(context.deadline);
    if as_duration.is_zero() {
        return DEFAULT_TIMEOUT;
    }
    if as_duration < ONE_DAY {
        return as_duration;
    }
    let left = context.deadline().duration_since(SystemTime::now());
    left.unwrap_or(Duration::ZERO).min(ONE_DAY)
}

/// Logs a failed invocation, and gives it the reason code as its error type.
fn diagnostic(problem: Problem) -> Diagnostic {
    tracing::error!(origin = "-", target = "-", reason = %problem.reason, "{}", problem.cause());
    Diagnostic {
        error_type: problem.reason.code().into(),
        error_message: problem.to_string(),
    }
}
