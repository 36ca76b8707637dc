//! Results go to stdout, and all else to stderr.

mod report;
mod table;

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
pub(crate) use report::{Tense, pending, report};
use rollcall_app::LocalRun;
use rollcall_core::{Finding, Verdict};
pub(crate) use table::table;

/// A closed pipe, as after `| head`, is no reason to fail.
pub(crate) fn print(text: &str) {
    std::io::stdout().write_all(text.as_bytes()).ok();
}

pub(crate) fn note(line: &str) {
    writeln!(std::io::stderr(), "{line}").ok();
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An enum's value as JSON spells it.
pub(crate) fn word(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

pub(crate) fn findings(findings: &[Finding]) -> String {
    let row = |finding: &Finding| {
        let verdict = console::style(word(&finding.verdict));
        let verdict = match finding.verdict {
            Verdict::Ok => verdict.green(),
            Verdict::Failed => verdict.red(),
            Verdict::Warning | Verdict::Unknown => verdict.yellow(),
        };
        vec![finding.subject.clone(), finding.check.clone(), verdict.to_string(), finding.detail.clone()]
    };
    table(["where", "check", "result", "detail"], findings.iter().map(row).collect())
}

/// Shows a bar on a terminal, once the work has turned out to be long.
pub(crate) async fn with_progress(run: &LocalRun, work: impl Future<Output = ()>) {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed}");
    let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let show = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        loop {
            let (done, known) = run.progress().await;
            bar.set_length(known);
            bar.set_position(done);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        () = work => bar.finish_and_clear(),
        never = show => never,
    }
}
