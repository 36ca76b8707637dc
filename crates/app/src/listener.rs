//! The HTTP side of the long-running commands.

mod connections;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use futures::StreamExt;
use http::{Request, StatusCode};
use rollcall_engine::queue::Queues;

use self::connections::Connection;
pub use self::server::serve;
use crate::telemetry::Prometheus;
use crate::webhook::{Delivery, MAX_BODY_BYTES, Reply, SIGNATURE_HEADER};
use crate::{App, Setup};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What the routes share with the rest of the process.
pub(crate) struct Process {
    pub setup: Setup,
    /// Takes the events of a config that has no queue.
    pub in_memory: Queues,
    pub metrics: Arc<Prometheus>,
    /// False while it waits for the Lease.
    pub is_active: Arc<AtomicBool>,
}

impl Process {
    /// The config's queues, or else the one in memory.
    pub(crate) fn queues(&self, app: &App) -> Queues {
        app.queues().unwrap_or_else(|| self.in_memory.clone())
    }
}

/// With webhooks, every path but the three fixed ones is taken for a delivery.
pub(crate) fn routes(process: Arc<Process>, with_webhooks: bool) -> Router {
    let metrics = process.metrics.clone();
    let mut router = status_routes(process.is_active.clone(), move || metrics.text());
    if with_webhooks {
        router = router.fallback(webhook);
    }
    router.with_state(process)
}

/// `/healthz`, `/readyz` and `/metrics`, which every long-running command has.
pub(crate) fn status_routes<S: Clone + Send + Sync + 'static>(
    is_active: Arc<AtomicBool>,
    metrics: impl Fn() -> String + Clone + Send + Sync + 'static,
) -> Router<S> {
    let readiness = move || async move {
        if is_active.load(Ordering::Relaxed) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "standing by\n")
        }
    };
    let metrics = move || async move { ([("content-type", OPEN_METRICS)], metrics()) };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
}

async fn webhook(State(process): State<Arc<Process>>, request: Request<Body>) -> impl IntoResponse {
    let reply = receive(&process, request).await;
    reply.count(&*process.metrics);
    (reply.status, Json(reply.body()))
}

async fn receive(process: &Process, request: Request<Body>) -> Reply {
    let (head, body) = request.into_parts();
    let connection = head.extensions.get::<Arc<Connection>>().map(Arc::as_ref);
    let body = tokio::time::timeout(BODY_TIMEOUT, read_body(body, connection)).await;
    // Nothing works on the queue in memory of a replica that waits for the Lease.
    if !process.is_active.load(Ordering::Relaxed) {
        return Reply::new(StatusCode::SERVICE_UNAVAILABLE, "standing by");
    }
    let Ok(body) = body else {
        return Reply::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body did not arrive in time",
        );
    };
    let Some(body) = body else {
        let why = "the body is cut short, or larger than 256 KiB";
        return Reply::new(StatusCode::PAYLOAD_TOO_LARGE, why);
    };
    if let Some(connection) = connection {
        connection.has_whole_request();
    }
    let app = match process.setup.app().await {
        Ok(app) => app,
        Err(error) => return Reply::unavailable(error.into()),
    };
    let signature = head.headers.get(SIGNATURE_HEADER);
    let signature = signature.and_then(|header| header.to_str().ok());
    let delivery = Delivery::new(head.method.as_str(), head.uri.path(), signature, body);
    delivery.enqueue(&app, &process.queues(&app)).await
}

/// `None` if the body is cut short or too large.
///
/// `axum`'s own reader keeps every chunk as it came, so a body that is sent a byte at a time would
/// take many times its size.
async fn read_body(body: Body, connection: Option<&Connection>) -> Option<Vec<u8>> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.ok()?;
        if bytes.len() + chunk.len() > MAX_BODY_BYTES {
            return None;
        }
        let capacity = bytes.capacity();
        bytes.extend_from_slice(&chunk);
        if bytes.capacity() > capacity
            && let Some(connection) = connection
        {
            connection.holds(bytes.capacity());
        }
    }
    Some(bytes)
}
