//! Serves the page. It has no login, so it answers only under the names that it was given.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use http::uri::Authority;
use http::{HeaderMap, StatusCode, header};
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use url::Host;

use super::readings::{Reading, Readings};
use super::{ASSETS, Notice, html};
use crate::args::Cli;
use crate::commands::{Invocation, daemon};
use crate::exit::{Exit, Result, failure, usage};
use crate::loopback::is_loopback;
use crate::signal::stop_on_signal;

/// How long a browser's tab stays blank before it is told that the fleet is being read.
const PATIENCE: Duration = Duration::from_secs(3);

/// `rollcall ui`.
pub(in crate::commands) async fn ui(
    call: &Invocation,
    cli: &Arc<Cli>,
    address: SocketAddr,
) -> Result {
    if !address.ip().is_loopback() {
        return Err(usage(
            "the page has no login, so `ui` listens only on loopback, such as 127.0.0.1:8082. \
             To share it, see `rollcall serve --ui-listen`, or save it with `rollcall status -o html`",
        ));
    }
    let stop = stop_on_signal()?;
    let listener = daemon::listen(address, "--listen").await?;
    let bound = listener.local_addr();
    let url = format!("http://{}/", bound.map_err(|it| failure(it.to_string()))?);
    call.show(&serde_json::json!({"url": url}), || {
        format!("The fleet is at {url} until you press Ctrl-C.\n")
    });
    let serving = serve(cli.clone(), listener, Vec::new());
    stop.run_until_cancelled(serving).await;
    Ok(Exit::Success)
}

/// Runs until it is dropped. `hosts` are the page's names, beside those of loopback and the
/// listener's own address.
pub(in crate::commands) async fn serve(cli: Arc<Cli>, listener: TcpListener, mut hosts: Vec<Host>) {
    hosts.extend(listener.local_addr().ok().map(|own| match own.ip() {
        IpAddr::V4(ip) => Host::Ipv4(ip),
        IpAddr::V6(ip) => Host::Ipv6(ip),
    }));
    let routes = Router::new()
        .route("/", get(current))
        .route("/previous", get(previous))
        .with_state(Readings::new(cli))
        .layer(middleware::from_fn_with_state(Arc::from(hosts), guard));
    rollcall_app::serve_http(listener, routes, CancellationToken::new()).await;
}

/// Another site can point its own name at this address, and then read the page through the browser
/// of whoever visits that site. The browser names that site in `Host`.
async fn guard(State(hosts): State<Arc<[Host]>>, request: Request, next: Next) -> Response {
    let mut given = request.headers().get_all(header::HOST).iter();
    let is_known = match (given.next(), given.next()) {
        (Some(only), None) => {
            Authority::try_from(only.as_bytes()).is_ok_and(|it| is_own(&it, &hosts))
        }
        _ => false,
    };
    if !is_known
        || !request
            .uri()
            .authority()
            .is_none_or(|it| is_own(it, &hosts))
    {
        let why = "This page does not answer under that name. Use localhost, or give the name to \
                   `rollcall serve --ui-host`.\n";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    let policy = format!("{}; frame-ancestors 'none'", ASSETS.policy);
    let headers = [
        ("content-security-policy", policy.as_str()),
        ("cache-control", "no-store"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ];
    (headers, next.run(request).await).into_response()
}

/// The port is not compared, since a port-forward or a proxy changes it.
fn is_own(authority: &Authority, hosts: &[Host]) -> bool {
    Host::parse(authority.host()).is_ok_and(|host| is_loopback(&host) || hosts.contains(&host))
}

async fn current(State(readings): State<Readings>, headers: HeaderMap) -> Response {
    let accepted = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok());
    // A program such as curl would not come again, so it waits for as long as it takes.
    if !accepted.is_some_and(|types| types.contains("text/html")) {
        return show(readings.current().await);
    }
    if let Ok(reading) = tokio::time::timeout(PATIENCE, readings.current()).await {
        return show(reading);
    }
    let previous = readings.last().filter(|it| it.page.is_ok()).map(|it| it.at);
    let text = "rollcall is asking the sources and targets. This page loads by itself when they have answered.";
    let waiting = notice("Reading the fleet…", text, previous);
    ([("refresh", "1"), ("retry-after", "1")], waiting).into_response()
}

async fn previous(State(readings): State<Readings>) -> Response {
    show(readings.last())
}

fn show(reading: Option<Reading>) -> Response {
    match reading.map(|reading| reading.page) {
        Some(Ok(page)) => Html(page).into_response(),
        Some(Err(why)) => {
            let text = format!("{why}\n\nA reload tries again, at most once a minute.");
            notice("The fleet could not be read", &text, None)
        }
        None => notice("The fleet has not been read yet", "", None),
    }
}

fn notice(title: &str, text: &str, previous: Option<Timestamp>) -> Response {
    let page = html(&Notice {
        assets: &ASSETS,
        title,
        text,
        previous,
    });
    let page = Html(page.unwrap_or_default());
    (StatusCode::SERVICE_UNAVAILABLE, page).into_response()
}
