//! Checks requests against a Swagger 2 or OpenAPI 3 description.

use std::path::Path;

use serde_json::{Value, json};

use crate::proxy::Call;

/// The description of one API.
pub struct Contract(Value);

impl Contract {
    pub fn read(path: &Path) -> Self {
        Self(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
    }

    /// Says how the call departs from the description, if it does.
    pub(crate) fn breach(&self, call: &Call) -> Option<String> {
        // Karpor's description leaves out its Kubernetes-style API.
        if call.path.starts_with("/apis/cluster.karpor.io/") {
            return None;
        }
        let Some(operation) = self.operation(call) else {
            return Some("no such operation".into());
        };
        let declared = operation["parameters"].as_array().into_iter().flatten();
        let parameters: Vec<&Value> = declared.map(|parameter| self.resolve(parameter)).collect();

        missing_header(call, &parameters)
            .or_else(|| unknown_query_parameter(call, &parameters))
            .or_else(|| self.invalid_body(call, body_schema(operation, &parameters)?))
    }

    fn operation(&self, call: &Call) -> Option<&Value> {
        let segments = call.segments();
        let method = call.method.as_str().to_lowercase();
        let paths = self.0["paths"].as_object().unwrap();
        paths
            .iter()
            .filter(|(template, _)| fits_template(template, &segments))
            .filter_map(|(_, operations)| operations.get(&method))
            .next_back()
    }

    /// Follows a `$ref`, if the value is one.
    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        match value["$ref"].as_str() {
            Some(reference) => self.0.pointer(reference.trim_start_matches('#')).unwrap(),
            None => value,
        }
    }

    fn invalid_body(&self, call: &Call, schema: &Value) -> Option<String> {
        let body = call.json();

        // The schemas allow further fields, which would hide one that is misspelt.
        if let Some(known) = self.resolve(schema)["properties"].as_object()
            && let Some(fields) = body.as_object()
            && let Some(unknown) = fields.keys().find(|key| !known.contains_key(*key))
        {
            return Some(format!("unknown field {unknown}"));
        }

        let whole = json!({
            "allOf": [schema],
            "definitions": self.0.get("definitions").unwrap_or(&json!({})),
            "components": self.0["components"],
        });
        let validator = jsonschema::draft4::new(&whole).unwrap();
        let error = validator.validate(&body).err()?;
        Some(format!("at {}", error.instance_path()))
    }
}

/// Whether a path fits a template such as `/clusters/{name}`.
fn fits_template(template: &str, segments: &[String]) -> bool {
    let parts: Vec<&str> = template.split('/').skip(1).collect();
    parts.len() == segments.len()
        && parts
            .iter()
            .zip(segments)
            .all(|(part, segment)| part.starts_with('{') || part == segment)
}

fn missing_header(call: &Call, parameters: &[&Value]) -> Option<String> {
    let missing = parameters
        .iter()
        .filter(|parameter| parameter["in"] == "header" && parameter["required"] == true)
        .find(|header| call.header(header["name"].as_str().unwrap()).is_empty())?;
    Some(format!("no header {}", missing["name"]))
}

fn unknown_query_parameter(call: &Call, parameters: &[&Value]) -> Option<String> {
    let is_declared = |name: &str| {
        parameters
            .iter()
            .any(|parameter| parameter["in"] == "query" && parameter["name"] == name)
    };
    let (_, query) = call.path.split_once('?')?;
    let (unknown, _) =
        url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| !is_declared(name))?;
    Some(format!("unknown parameter {unknown}"))
}

/// Swagger 2 has the body among the parameters. OpenAPI 3 has a field for it.
fn body_schema<'a>(operation: &'a Value, parameters: &[&'a Value]) -> Option<&'a Value> {
    match parameters
        .iter()
        .find(|parameter| parameter["in"] == "body")
    {
        Some(parameter) => Some(&parameter["schema"]),
        None => operation.pointer("/requestBody/content/application~1json/schema"),
    }
}
