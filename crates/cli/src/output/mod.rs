//! Results go to stdout, and all else to stderr.

mod details;
mod report;
mod status;
mod table;

use std::io::{IsTerminal, Write};
use std::time::Duration;

pub(crate) use details::{Consequences, Details};
use indicatif::{ProgressBar, ProgressStyle};
pub(crate) use report::{Tense, called, current_state, pending, report};
use rollcall_app::LocalRun;
use rollcall_core::names::{escaped, escaped_lines};
use rollcall_core::plan::ClusterDetails;
use rollcall_core::{Finding, Outcome, Verdict};
pub(crate) use status::{Status, check_of, check_text, fails_check, is_settled};
pub(crate) use table::table;

use crate::exit::{Result, failure, usage};

/// The escape codes of our own styles: reset, bold, dim, red, green, yellow and cyan.
const STYLES: [&str; 7] = [
    "\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m", "\x1b[32m", "\x1b[33m", "\x1b[36m",
];

/// Prints a result. A closed pipe, as after `| head`, is no reason to fail.
pub(crate) fn print(text: &str) {
    let text = escape_controls(text, console::colors_enabled());
    std::io::stdout().write_all(text.as_bytes()).ok();
}

/// Prints a line that is not part of the result.
pub(crate) fn note(line: &str) {
    let is_coloured = console::colors_enabled() || console::colors_enabled_stderr();
    writeln!(std::io::stderr(), "{}", escape_controls(line, is_coloured)).ok();
}

/// Shows what is about to be done, and fails unless the operator agrees.
pub(crate) fn confirm(plan: &str, question: &str) -> Result<()> {
    note(plan);
    if !std::io::stdin().is_terminal() {
        return Err(usage("there is no terminal to ask on; pass --yes"));
    }
    note(&format!("{question} [y/N]"));
    let mut answer = String::new();
    let was_read = std::io::stdin().read_line(&mut answer).is_ok();
    if was_read && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        Ok(())
    } else {
        Err(failure("nothing was changed"))
    }
}

/// Spells out every control character but line breaks, tabs and our own styles. Output can hold
/// names that others wrote, and those must not be able to steer the operator's terminal.
fn escape_controls(text: &str, is_coloured: bool) -> String {
    let mut shown = String::new();
    let mut rest = text;
    while is_coloured && let Some(start) = rest.find('\x1b') {
        let (before, code) = rest.split_at(start);
        shown += &escaped_lines(before);
        match STYLES.into_iter().find(|style| code.starts_with(style)) {
            Some(style) => {
                shown += style;
                rest = &code[style.len()..];
            }
            None => {
                shown += "\\u001b";
                rest = &code[1..];
            }
        }
    }
    shown + &escaped_lines(rest)
}

/// "1 cluster", or "2 clusters".
pub(crate) fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// A time for people to read, such as `2026-01-01 12:00Z`.
pub(crate) fn minute(at: &jiff::Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%MZ").to_string()
}

/// An enum's value as JSON spells it.
pub(crate) fn word(value: &impl serde::Serialize) -> String {
    match serde_json::json!(value) {
        serde_json::Value::String(word) => word,
        other => other.to_string(),
    }
}

/// An outcome as JSON, with the cluster's labels and each entry's own name and check.
pub(crate) fn detailed(outcome: &Outcome, details: &ClusterDetails) -> serde_json::Value {
    let mut value = serde_json::json!(outcome);
    value["labels"] = serde_json::json!(details.shown_labels());
    for (index, target) in outcome.targets.iter().enumerate() {
        let object = details.objects.get(target.target.as_str());
        value["targets"][index]["object"] = serde_json::json!(object);
        value["targets"][index]["check"] = serde_json::json!(check_of(details, &target.target));
    }
    value
}

/// The table that `doctor` and `explain` print.
pub(crate) fn findings(findings: &[Finding]) -> String {
    let row = |finding: &Finding| {
        let verdict = console::style(word(&finding.verdict));
        let verdict = match finding.verdict {
            Verdict::Ok => verdict.green(),
            Verdict::Failed => verdict.red(),
            Verdict::Warning | Verdict::Unknown => verdict.yellow(),
        };
        vec![
            escaped(&finding.subject),
            escaped(&finding.check),
            verdict.to_string(),
            escaped(&finding.detail),
        ]
    };
    table(
        ["where", "check", "result", "detail"],
        findings.iter().map(row).collect(),
    )
}

/// Shows a bar on a terminal, once the work has turned out to be long.
pub(crate) async fn with_progress(run: &LocalRun, work: impl Future<Output = ()>) {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed}");
    let bar =
        ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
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

#[cfg(test)]
mod tests {
    use super::escape_controls;

    #[test]
    fn only_our_own_styles_reach_a_terminal() {
        let text = "\x1b[31mred\x1b[0m \x1b[2J\u{9b}\u{202e}\n";
        assert_eq!(
            escape_controls(text, true),
            "\x1b[31mred\x1b[0m \\u001b[2J\\u009b\\u202e\n"
        );
        assert!(!escape_controls(text, false).contains('\x1b'));
    }
}
