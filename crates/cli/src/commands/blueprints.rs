//! `blueprints`.

use rollcall_blueprint::{Change, Pass};
use rollcall_core::names::escaped;
use serde_json::{Value, json};

use super::Invocation;
use super::daemon::listen;
use crate::args::Blueprints;
use crate::exit::{Exit, Result, usage};
use crate::output;
use crate::signal::stop_on_signal;

pub(super) async fn run(call: &Invocation, args: &Blueprints) -> Result {
    if call.is_narrowed() {
        return Err(usage(
            "--source and --target cannot narrow this command; a Blueprint's `platforms` does that",
        ));
    }
    let Some(controller) = call.app.blueprints() else {
        return Err(usage("the config has no `blueprints`"));
    };
    if args.dry_run {
        return Ok(show_dry_run(call, &controller.dry_run().await?));
    }
    if !args.once {
        let stop = stop_on_signal()?;
        let listener = match args.listen {
            Some(address) => Some(listen(address, "--listen").await?),
            None => None,
        };
        call.app
            .run_blueprints(&controller, listener, &stop)
            .await?;
        return Ok(Exit::Success);
    }
    let problems = controller.pass().await?;
    call.show(&json!({"problems": problems}), || {
        let lines: String = problems
            .iter()
            .map(|problem| format!("{problem}\n"))
            .collect();
        let count = output::count(problems.len(), "problem");
        format!("{lines}{count}. Each Blueprint's status has the rest.\n")
    });
    Ok(Exit::failed_if(!problems.is_empty()))
}

fn show_dry_run(call: &Invocation, pass: &Pass) -> Exit {
    let problems = pass.problems();
    let blueprints = pass.blueprints.iter();
    let changes: Vec<(&str, &Change)> = blueprints
        .flat_map(|it| it.changes.iter().map(|change| (it.name.as_str(), change)))
        .collect();
    let as_json = changes.iter().map(|(blueprint, change)| {
        let mut change = json!(change);
        change["blueprint"] = json!(blueprint);
        change
    });
    call.show(
        &json!({"changes": Value::from_iter(as_json), "problems": problems}),
        || {
            let mut lines: Vec<String> = changes
                .iter()
                .flat_map(|(name, it)| lines_of(name, it))
                .collect();
            lines.extend(problems.iter().cloned());
            let changes = output::count(changes.len(), "change");
            let problems = output::count(problems.len(), "problem");
            lines.push(format!("{changes}, {problems}. Nothing was written."));
            lines.iter().map(|line| escaped(line) + "\n").collect()
        },
    );
    // `check` stands for an object that could not be read, which no pass would change.
    if problems.is_empty() && changes.iter().any(|(_, it)| it.action != "check") {
        return Exit::ChangesFound;
    }
    Exit::failed_if(!problems.is_empty())
}

fn lines_of(blueprint: &str, change: &Change) -> Vec<String> {
    let Change {
        platform,
        cluster,
        action,
        object,
        ..
    } = change;
    let held = change.held.as_ref().map(|why| format!(" (not yet: {why})"));
    let head = format!(
        "{blueprint}: {platform}: {cluster}: {action} {object}{}",
        held.unwrap_or_default()
    );
    let text = |value: &Value| {
        if value.is_null() {
            "none".into()
        } else {
            value.to_string()
        }
    };
    let fields = change.fields.iter();
    let fields = fields.map(|it| format!("  {}: {} -> {}", it.path, text(&it.old), text(&it.new)));
    std::iter::once(head).chain(fields).collect()
}
