//! What leaving takes beside the event `release`: finding every cluster, saying which credentials
//! will lapse, and `purge`.

use rollcall_app::Report;
use rollcall_core::names::{escaped, printable};
use rollcall_core::{Action, Outcome};
use rollcall_engine::Scope;
use serde_json::json;

use super::Invocation;
use super::invocation::require_known;
use crate::args::Confirmation;
use crate::exit::{Exit, Result, failure, usage};
use crate::output::{self, Details, called, confirm, count};

/// Every cluster with a record or an entry, as an outcome of which nothing else is known yet.
/// `sources` are those of `--source`, and may have left the config.
pub(super) async fn registered(call: &Invocation, sources: &[String]) -> Result<Report> {
    let mut scope: Scope = call.scope.clone();
    scope.sources.extend(sources.iter().cloned());
    let engine = call.app.engine();
    let mut found = engine.registrations(&scope, call.deadline()).await;
    let is_wanted = |source: &String| sources.is_empty() || sources.contains(source);
    found.clusters.retain(|id| is_wanted(&id.origin.source));
    let has_cluster =
        |source: &&String| found.clusters.iter().any(|it| it.origin.source == **source);
    let unused = Vec::from_iter(sources.iter().filter(|it| !has_cluster(it)).cloned());
    if found.problems.is_empty() {
        require_known("source", &unused, &call.app.config.sources)?;
    }
    Ok(Report {
        dry_run: true,
        clusters: found.clusters.into_iter().map(Outcome::new).collect(),
        problems: found.problems,
    })
}

/// Says when each released entry will stop working, the earliest first.
pub(super) fn add_lapses(call: &Invocation, plan: &Report, details: &mut Details) {
    let mut lapses = Vec::new();
    for outcome in &plan.clusters {
        let entries = call.app.engine().details(&outcome.id).entries;
        for target in outcome
            .targets
            .iter()
            .filter(|it| it.action == Action::Release)
        {
            let entry = entries.get(target.target.as_str());
            if let Some(mark) = entry.and_then(|entry| entry.mark.as_ref())
                && let Some(expires) = mark.expires
            {
                lapses.push((expires, outcome, &target.target, mark.renew.is_some()));
            }
        }
    }
    lapses.sort_by_key(|(expires, ..)| *expires);
    let mut as_json = Vec::new();
    let mut text = String::new();
    for (expires, outcome, target, is_issued) in lapses {
        as_json.push(json!({
            "cluster": outcome.name,
            "origin": outcome.id.to_string(),
            "target": target,
            "expires": expires,
            "issued": is_issued,
        }));
        let what = if is_issued {
            "the token that rollcall issued"
        } else {
            "the source's credential"
        };
        let time = output::minute(&expires);
        text += &format!("  {} in {target}: {what} lapses {time}\n", called(outcome));
    }
    if !text.is_empty() {
        text.insert_str(
            0,
            "Nothing renews a released entry. Replace these in time:\n",
        );
    }
    details.add("lapsing", as_json.into(), text);
}

pub(super) async fn purge(call: &Invocation, flags: &Confirmation) -> Result {
    if call.is_narrowed() {
        return Err(usage(
            "--source and --target cannot narrow this command: it empties the store",
        ));
    }
    require_no_entries(call).await?;
    let holdings = call.app.holdings().await?;
    let list = |names: &[String]| -> String {
        let lines = names.iter().map(|name| format!("  {}\n", escaped(name)));
        lines.collect()
    };
    let mut left = String::new();
    if !holdings.others.is_empty() {
        left = format!(
            "These may be others', and stay:\n{}",
            list(&holdings.others)
        );
    }
    let all = count(holdings.own.len(), "item");
    let plan = format!(
        "{left}{all} to delete from the store.\n{}",
        list(&holdings.own)
    );
    let mut problems = Vec::new();
    if !flags.dry_run && !holdings.own.is_empty() {
        if !flags.yes {
            confirm(
                &plan,
                "Is rollcall stopped, and shall these be deleted for good?",
            )?;
        }
        problems = call.app.purge(&holdings.own).await;
    }

    let purged = holdings.own.len() - problems.len();
    let summary = json!({
        "dryRun": flags.dry_run,
        "purged": purged,
        "names": holdings.own,
        "left": holdings.others,
        "problems": problems,
    });
    call.show(&summary, || {
        if flags.dry_run {
            return plan;
        }
        let failures: String = problems.iter().map(|it| format!("{it}\n")).collect();
        let purged = output::count(purged, "item");
        format!("{left}{failures}{purged} deleted from the store.\n")
    });
    Ok(if flags.dry_run && purged > 0 {
        Exit::ChangesFound
    } else {
        Exit::failed_if(!problems.is_empty())
    })
}

/// The records of a living install hold the tokens that its entries use.
async fn require_no_entries(call: &Invocation) -> Result<()> {
    let engine = call.app.engine();
    let found = engine.registrations(&call.scope, call.deadline()).await;
    if let Some(failed) = found.problems.first() {
        let Some(target) = &failed.target else {
            return Err(failed.problem.clone().into());
        };
        return Err(failure(format!(
            "target `{target}` may still have entries: {} If it is gone, take it out of the config",
            failed.problem
        )));
    }
    if !found.with_entries.is_empty() {
        return Err(failure(format!(
            "rollcall still manages entries of {}; run `rollcall release --all` first",
            count(found.with_entries.len(), "cluster")
        )));
    }
    // With a mistyped target or `instance`, the listings above show nothing of a living install.
    let records = engine.records_of(&Vec::from_iter(found.clusters)).await;
    let instance = &call.app.config.instance;
    let own = Vec::from_iter(records.iter().filter(|it| it.instance == *instance));
    if let Some(target) = own.iter().find_map(|record| record.targets.first()) {
        return Err(failure(format!(
            "a record says that target `{}` may have an entry; check that target's settings, and run `rollcall release --all` first",
            printable(target)
        )));
    }
    match found.other_instances.first() {
        Some(other) if own.is_empty() => Err(failure(format!(
            "the store has no record of instance `{instance}`, but some of `{}`; check `instance`",
            printable(other)
        ))),
        _ => Ok(()),
    }
}
