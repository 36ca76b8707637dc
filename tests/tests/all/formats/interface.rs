//! Every name that a user's files or scripts can hold. Later versions only add to them.

use std::collections::BTreeSet;

use rollcall_app::config::Config;
use rollcall_clients::kubernetes::Object;
use rollcall_core::{Reason, document};
use rollcall_tests::terraform::Terraform;
use rollcall_tests::{Finished, Install, binary, repository};
use serde_json::{Value, json};

use super::{Release, files};

/// The keys of a JSON Schema, and the words that they take.
fn keys(schema: &Value, at: &str, names: &mut BTreeSet<String>) {
    let at = &match schema["properties"]["type"]["const"].as_str() {
        Some(kind) => format!("{at}({kind})"),
        None => at.to_owned(),
    };
    let words = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("const"))
        .filter_map(Value::as_str);
    names.extend(words.map(|word| format!("{at}={word}")));
    // What a secret setting holds is the same everywhere, and the frozen configs have it.
    if schema["required"] == json!(["env"])
        || schema["required"] == json!(["file"])
        || schema["required"] == json!(["secret"])
    {
        return;
    }
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        names.insert(format!("{at}.{key}"));
        keys(field, &format!("{at}.{key}"), names);
    }
    let choices = ["oneOf", "anyOf"]
        .iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    let contents = ["items", "additionalProperties"]
        .iter()
        .filter_map(|key| schema.get(key));
    for child in choices.chain(contents) {
        keys(child, at, names);
    }
}

/// A program's commands and flags, as its help lists them.
async fn flags(program: &str, names: &mut BTreeSet<String>) {
    let install = Install::default();
    let mut commands = vec![program.to_owned()];
    while let Some(command) = commands.pop() {
        let args: Vec<&str> = command.split(' ').skip(1).chain(["--help"]).collect();
        let help = Finished::run(install.command(binary(program), &args))
            .await
            .expect(0)
            .stdout;
        let listed = help
            .split_once("Commands:\n")
            .unwrap_or_default()
            .1
            .lines()
            .map_while(|line| line.split_whitespace().next());
        commands.extend(
            listed
                .filter(|subcommand| *subcommand != "help")
                .map(|subcommand| format!("{command} {subcommand}")),
        );
        let options = help
            .lines()
            .filter(|line| line.trim_start().starts_with('-'))
            .flat_map(|line| {
                line.split_whitespace()
                    .take_while(|word| word.starts_with('-') && word.len() > 1)
            });
        let own = options
            .map(|flag| flag.trim_end_matches([',', '.']))
            .filter(|flag| !names.contains(&format!("command {program} {flag}")));
        let own: Vec<String> = own
            .map(|flag| format!("command {command} {flag}"))
            .collect();
        names.extend(own.into_iter().chain([format!("command {command}")]));
    }
}

/// The fields of every CRD.
fn kinds(names: &mut BTreeSet<String>) {
    for file in [
        "infra/helm/rollcall/crds/rollcall.yaml",
        "infra/clusterctl/infrastructure-components.yaml",
    ] {
        for crd in document::all(&std::fs::read(repository().join(file)).unwrap()).unwrap() {
            for version in crd["spec"]["versions"].as_array().into_iter().flatten() {
                let at = format!(
                    "kind {}/{} ",
                    crd.text("/spec/names/kind"),
                    version.text("/name")
                );
                keys(&version["schema"]["openAPIV3Schema"], &at, names);
            }
        }
    }
}

/// The variables and outputs of the Terraform module.
fn module_interface(names: &mut BTreeSet<String>) {
    let children = std::fs::read_dir(repository().join("infra/terraform")).unwrap();
    let paths = children.map(|child| child.unwrap().path());
    for file in paths.filter(|path| path.extension().is_some_and(|ending| ending == "tf")) {
        let text = std::fs::read_to_string(file).unwrap();
        let blocks = text
            .lines()
            .filter(|line| line.starts_with("variable ") || line.starts_with("output "));
        names.extend(
            blocks.map(|line| format!("module {}", line.trim_end_matches(" {").replace('"', ""))),
        );
    }
}

/// The metrics, as the code names them. `/metrics` shows most of them only once they have a value.
fn metrics(names: &mut BTreeSet<String>) {
    for file in files(&repository().join("crates/app/src/telemetry")) {
        let text = std::fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap();
        let code: String = code.split_whitespace().collect();
        let texts_after = |start: &'static str| {
            let rests = code.split(start).skip(1);
            rests.map(|rest| rest.split('"').next().unwrap())
        };
        match texts_after("with_prefix(\"").next() {
            Some(prefix) => names
                .extend(texts_after(".register(\"").map(|name| format!("metric {prefix}_{name}"))),
            None => names
                .extend(texts_after("\"rollcall_").map(|name| format!("metric rollcall_{name}"))),
        }
    }
}

/// The attributes of the Terraform provider, its resources and its data sources.
async fn provider_attributes(names: &mut BTreeSet<String>) {
    let schemas = Terraform::with("tofu")
        .run("providers schema -json")
        .await
        .expect(0)
        .json();
    let provider = schemas["provider_schemas"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap();
    let blocks = [
        ("resource", "resource_schemas"),
        ("data", "data_source_schemas"),
    ]
    .into_iter()
    .flat_map(|(sort, key)| {
        provider[key]
            .as_object()
            .unwrap()
            .iter()
            .map(move |(name, schema)| (format!("{sort} {name}"), schema))
    });
    for (block, schema) in blocks.chain([("provider rollcall".into(), &provider["provider"])]) {
        names.extend(
            schema["block"]["attributes"]
                .as_object()
                .unwrap()
                .keys()
                .map(|key| format!("{block}.{key}")),
        );
    }
}

async fn present_names() -> BTreeSet<String> {
    let mut names: BTreeSet<String> = Reason::ALL
        .iter()
        .map(|reason| format!("reason {reason}"))
        .collect();
    keys(&Config::schema(), "config ", &mut names);
    let chart_schema = super::read(repository().join("infra/helm/rollcall/values.schema.json"));
    // This follows no `$ref`, so the config's keys are not listed again under the chart's `config`.
    keys(&chart_schema, "chart ", &mut names);
    kinds(&mut names);
    module_interface(&mut names);
    metrics(&mut names);
    for program in ["rollcall", "rollcall-capi-provider"] {
        flags(program, &mut names).await;
    }
    provider_attributes(&mut names).await;
    names
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn no_name_is_gone() {
    let names = present_names().await;
    for release in Release::having("interface.txt") {
        let released = std::fs::read_to_string(release.path("interface.txt")).unwrap();
        let gone: Vec<&str> = released
            .lines()
            .filter(|name| !names.contains(*name))
            .collect();
        assert_eq!(gone, [""; 0], "{release:?}");
    }
}
