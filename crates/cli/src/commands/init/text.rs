//! Writes a draft as a config, as the chart's values, or as a call of the module.

use askama::Template;
use rollcall_core::names::escaped;
use serde_json::Value;

use super::draft::{Draft, Part};
use crate::args::Form;

pub(super) const SCHEMA_FILE: &str = "rollcall.schema.json";

#[derive(Template)]
#[template(path = "init/config.yaml", escape = "none")]
struct Config<'a> {
    instance: &'a str,
    draft: &'a Draft,
    /// The chart adds the version and the history itself.
    is_for_chart: bool,
}

#[derive(Template)]
#[template(path = "init/values.yaml", escape = "none")]
struct Values<'a> {
    config: &'a str,
}

#[derive(Template)]
#[template(path = "init/module.tf", escape = "none")]
struct Module<'a> {
    instance: &'a str,
    draft: &'a Draft,
}

/// Every value is written as JSON, which YAML reads too. So no name can break out of its place.
pub(super) fn file(form: Form, instance: &str, draft: &Draft) -> askama::Result<String> {
    let text = match form {
        Form::Cli => config(instance, draft, false)?,
        Form::Helm => Values {
            config: &config(instance, draft, true)?,
        }
        .render()?,
        Form::Terraform => Module { instance, draft }.render()?,
    };
    Ok(format!("{}\n", text.trim_end()))
}

pub(super) fn config(instance: &str, draft: &Draft, is_for_chart: bool) -> askama::Result<String> {
    Config {
        instance,
        draft,
        is_for_chart,
    }
    .render()
}

/// A part's lines, each indented by two spaces.
fn yaml(part: &Part) -> String {
    let settings = part.settings.iter();
    let settings = settings.map(|(key, value)| format!("  {key}: {}", yaml_value(value)));
    let lines = std::iter::once(format!("{}:", part.kind)).chain(settings);
    commented(part, "  ", lines)
}

/// A part on one line, under its comments. `terraform fmt` then has nothing to align.
fn hcl(part: &Part) -> String {
    let settings = part.settings.iter().map(|(key, value)| (*key, value));
    let line = format!("{} = {}", part.kind, hcl_object(settings));
    commented(part, "      ", std::iter::once(line))
}

fn commented(part: &Part, indent: &str, lines: impl Iterator<Item = String>) -> String {
    let comments = part.comments.iter().map(|it| format!("# {}", escaped(it)));
    let mark = if part.is_on { "" } else { "# " };
    let all = comments.chain(lines.map(|line| format!("{mark}{line}")));
    Vec::from_iter(all.map(|line| format!("{indent}{line}"))).join("\n")
}

fn yaml_value(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(yaml_value))),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, it)| format!("{key}: {}", yaml_value(it)));
            format!("{{{}}}", join(fields))
        }
        scalar => escaped(&scalar.to_string()),
    }
}

fn hcl_value(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(hcl_value))),
        Value::Object(fields) => hcl_object(fields.iter().map(|(key, it)| (key.as_str(), it))),
        scalar => escaped(&scalar.to_string())
            .replace("${", "$${")
            .replace("%{", "%%{"),
    }
}

fn hcl_object<'a>(fields: impl Iterator<Item = (&'a str, &'a Value)>) -> String {
    let fields = fields.map(|(key, value)| format!("{key} = {}", hcl_value(value)));
    format!("{{ {} }}", join(fields))
}

fn join(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}
