//! Why Argo CD refused a call: whose fault it is, and Argo CD's own words for it.
//!
//! Those words can hold what a cluster, a proxy, a login plugin or an admission webhook said, and
//! any of them may repeat a credential. So only plain words and addresses are passed on.

use std::net::{IpAddr, SocketAddr};

use http::StatusCode;
use rollcall_clients::Reply;
use rollcall_core::names::printable;
use rollcall_core::{Credential, Problem, Reason, Registration};

use super::wire::Failure;

const HIDDEN: &str = "[hidden]";
const LONGEST_WORD: usize = 16;
/// Words of common failures that are not made of letters alone.
const KNOWN_WORDS: [&str; 6] = ["x509", "i/o", "K8s", "http2", "$PATH", "argocd-k8s-auth"];

/// How `Create` and `Update` begin a failure to call the cluster (argoproj/argo-cd,
/// `server/cluster/cluster.go`). Its status is the cluster's own (`kubeErrToGRPC` in
/// `util/grpc/errors.go`), so a 401 is told from Argo CD's only by these words.
const CALL_FAILED: [&str; 2] = [
    "error getting server version: ",
    "failed to get server version: ",
];
/// How they begin a failure to set that call up, as with a key that Go cannot read.
const SETUP_FAILED: [&str; 2] = [
    "error getting REST config: ",
    "failed to get REST config for cluster: ",
];

/// The problem of a call in which Argo CD does not call the cluster.
pub(super) fn of(reply: &Reply) -> Problem {
    Quoter::default().argo_cds_problem(reply)
}

/// The problem of a create or an update. `written` is `None` where the entry's credential is not
/// known.
pub(super) fn of_save(reply: &Reply, written: Option<&Registration>) -> Problem {
    let quoter = written.map(Quoter::new);
    let message = message_of(reply).unwrap_or_default();
    let blame_cluster = |what: &str, cause: &str| {
        let why = match &quoter {
            Some(quoter) => format!("{what}: {}", quoter.quote(cause)),
            // The cluster was shown a credential that we could not find in its answer.
            None => what.to_owned(),
        };
        reply.refusal(Reason::ClusterUnreachable, &why)
    };
    if let Some(cause) = after(&message, &SETUP_FAILED) {
        return blame_cluster("Argo CD cannot use the cluster's connection", cause);
    }
    match (reply.status, after(&message, &CALL_FAILED)) {
        (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(cause)) => {
            blame_cluster("the cluster refuses Argo CD", cause).with_remedy(
                "Renew the cluster's credential or, for a cloud login, admit Argo CD's identity \
                 to the cluster.",
            )
        }
        (_, Some(cause)) => blame_cluster("Argo CD cannot get the cluster's version", cause),
        // Argo CD answers 400 where one would expect 409.
        (StatusCode::BAD_REQUEST, None) if message.contains("existing cluster") => {
            reply.refusal(Reason::Conflict, "the server is registered already")
        }
        _ => quoter.unwrap_or_default().argo_cds_problem(reply),
    }
}

fn message_of(reply: &Reply) -> Option<String> {
    let failure: Failure = serde_json::from_slice(&reply.body).ok()?;
    Some(failure.message).filter(|message| !message.is_empty())
}

/// What follows the beginnings, if the message has any. Argo CD may stack them.
fn after<'a>(message: &'a str, beginnings: &[&str]) -> Option<&'a str> {
    let strip = |text: &'a str| beginnings.iter().find_map(|start| text.strip_prefix(start));
    std::iter::successors(strip(message), |rest| strip(rest)).last()
}

#[derive(Default)]
struct Quoter<'a> {
    server: Option<&'a str>,
    /// The secrets that might pass for plain words.
    secrets: Vec<&'a str>,
}

impl<'a> Quoter<'a> {
    fn new(registration: &'a Registration) -> Self {
        let mut secrets = Vec::new();
        if let Some(Credential::Token(token)) = &registration.credential {
            secrets.push(token.expose());
        }
        let proxy = registration.endpoint.proxy_url.as_deref();
        if let Some((login, _)) = proxy.and_then(|url| url.split_once("://")?.1.rsplit_once('@')) {
            secrets.extend(login.split(':'));
        }
        secrets.retain(|secret| !secret.is_empty());
        Self {
            server: Some(&registration.content.server),
            secrets,
        }
    }

    fn argo_cds_problem(&self, reply: &Reply) -> Problem {
        let mut problem = reply.problem();
        if let Some(message) = message_of(reply) {
            problem.message += &format!(": {}", self.quote(&message));
        }
        problem
    }

    fn quote(&self, message: &str) -> String {
        let mut words: Vec<&str> = Vec::new();
        let mut follows_plain_word = false;
        for word in message.split_whitespace() {
            let bare = word.trim_matches(|c| "\"'`()[],;:.".contains(c));
            let is_plain = is_plain_word(bare);
            // Go prints bytes as a row of numbers, so a number must follow a word.
            let is_status = follows_plain_word && bare.len() <= 3 && bare.parse::<u16>().is_ok();
            let is_secret = self.secrets.iter().any(|secret| word.contains(secret));
            if !is_secret && (is_plain || is_status || self.is_address(bare)) {
                words.push(word);
            } else if words.last() != Some(&HIDDEN) {
                words.push(HIDDEN);
            }
            follows_plain_word = is_plain;
        }
        printable(&words.join(" "))
    }

    /// An IP address, the cluster's own host, or the URL that Argo CD calls.
    fn is_address(&self, word: &str) -> bool {
        let is_the_clusters = |server: &str| {
            let host_and_port = server.split('/').nth(2).unwrap_or_default();
            word == host_and_port
                || host_and_port.split(':').next() == Some(word)
                || matches!(
                    word.strip_prefix(server),
                    Some("" | "/version" | "/version?timeout=32s")
                )
        };
        word.parse::<IpAddr>().is_ok()
            || word.parse::<SocketAddr>().is_ok()
            || self.server.is_some_and(is_the_clusters)
    }
}

/// Short, and spelled as in prose: `refused`, `Get`, `TLS`, `in-cluster`, `doesn't`.
fn is_plain_word(word: &str) -> bool {
    let is_prose = |part: &str| {
        let mut letters = part.chars();
        letters.next().is_some_and(|c| c.is_ascii_alphabetic())
            && (letters.clone().all(|c| c.is_ascii_lowercase())
                || part.len() <= 5 && letters.all(|c| c.is_ascii_uppercase()))
    };
    KNOWN_WORDS.contains(&word)
        || word.len() <= LONGEST_WORD && word.split(['-', '\'']).all(is_prose)
}
