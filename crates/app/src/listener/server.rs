//! Serves HTTP/1 to anybody. `axum::serve` would wait for headers for ever, on any number of
//! connections.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use axum::serve::Listener;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::connections::{Connection, Connections};

/// It also ends a connection that is idle between two requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// The size of each connection's buffer, into which the headers must fit.
const MAX_HEADER_BYTES: usize = 32 << 10;

/// Runs until `stop`, and then until the open requests are answered.
pub async fn serve(mut listener: TcpListener, routes: Router, stop: CancellationToken) {
    let connections = Connections::new();
    let mut tasks = JoinSet::new();
    let accept = async {
        loop {
            // Unlike the listener's own method, this one waits out errors such as too many open files.
            let (stream, _) = Listener::accept(&mut listener).await;
            let connection = Arc::new(connections.admit().await);
            while tasks.try_join_next().is_some() {}
            tasks.spawn(converse(stream, connection, routes.clone(), stop.clone()));
        }
    };
    stop.run_until_cancelled(accept).await;
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

/// Answers the requests on one connection. How it ends is the peer's affair, and is not logged.
async fn converse(
    stream: TcpStream,
    connection: Arc<Connection>,
    routes: Router,
    stop: CancellationToken,
) {
    let service = service_fn({
        let connection = connection.clone();
        move |request| answer(request, connection.clone(), routes.clone())
    });
    let http = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut http = pin!(http);
    tokio::select! {
        _ = &mut http => {}
        () = connection.must_close() => {}
        () = stop.cancelled() => {
            http.as_mut().graceful_shutdown();
            http.await.ok();
        }
    }
}

async fn answer(
    mut request: Request<Incoming>,
    connection: Arc<Connection>,
    routes: Router,
) -> Result<Response, Infallible> {
    request.extensions_mut().insert(connection.clone());
    let response = routes.oneshot(request).await;
    connection.awaits_request();
    response
}
