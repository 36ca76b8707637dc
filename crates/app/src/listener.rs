//! The HTTP side of the long-running commands.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::response::IntoResponse;
use axum::{Json, Router};
use http::{Request, StatusCode};
use rollcall_core::Reason;
use rollcall_engine::queue::Queues;

use crate::Setup;
use crate::webhook::{Delivery, MAX_BODY_BYTES, Reply, SIGNATURE};

const SLOWEST_BODY: std::time::Duration = std::time::Duration::from_secs(30);

/// `in_process` takes the events of a config that has no queue.
pub(crate) fn webhook_routes(setup: Arc<Setup>, in_process: Queues) -> Router {
    Router::new().fallback(deliver).with_state((setup, in_process))
}

async fn deliver(State((setup, in_process)): State<(Arc<Setup>, Queues)>, request: Request<Body>) -> impl IntoResponse {
    let (head, body) = request.into_parts();
    let reply = match (tokio::time::timeout(SLOWEST_BODY, to_bytes(body, MAX_BODY_BYTES)).await, setup.app().await) {
        (Err(_), _) => Reply(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into()),
        (Ok(Err(_)), _) => Reply(StatusCode::PAYLOAD_TOO_LARGE, "the body is cut short, or larger than 256 KiB".into()),
        (_, Err(error)) => Reply::unavailable(Reason::SettingUnavailable.because(error.to_string())),
        (Ok(Ok(body)), Ok(app)) => {
            let signature = head.headers.get(SIGNATURE).and_then(|it| it.to_str().ok()).unwrap_or_default().into();
            let delivery = Delivery {
                method: head.method.to_string(),
                path: head.uri.path().into(),
                signature,
                body: body.into(),
            };
            delivery.enqueue(&app, &app.queues().unwrap_or(in_process)).await
        }
    };
    (reply.0, Json(reply.body()))
}
