//! Text in the config with placeholders, such as `{namespace}-{name}` or `{region|unknown}`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::labels::glob;
use crate::text_setting::text_setting;
use crate::{Labels, Problem, Reason, facts};

/// The placeholders that a template may have, beside those for labels.
const NAMES: [&str; 12] = [
    "name",
    "namespace",
    "source",
    "key",
    "cluster",
    "account",
    "workspace",
    "project",
    "cloud",
    "region",
    "version",
    "clusterClass",
];
const LABEL_PREFIX: &str = "labels.";
/// The value under this name fills every placeholder that has no other. No template can name it.
const FALLBACK: &str = "*";
/// Under this name are the keys of the labels that the cluster asks to have copied. No template can name it.
const TAKEN_ALONG: &str = "*taken along";
/// Under this name is a line for each value that could not be read: its placeholder, a space, and
/// the cause. No template can name it.
const UNREAD: &str = "*unread";

/// What a template can refer to: its own names, and `labels.<key>`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variables {
    /// The values of placeholders such as `name`. Each source has only some of them.
    pub names: BTreeMap<&'static str, String>,
    /// Every label at the source, whether or not it is copied. Selectors match these too.
    pub labels: Labels,
}

impl Variables {
    /// Gives every placeholder some value. This is for rendering an entry of which only the
    /// connection is used, when the cluster's real values are not at hand.
    pub fn any() -> Self {
        Self {
            names: [(FALLBACK, "any".into())].into(),
            labels: Labels::new(),
        }
    }

    /// Notes the labels that the cluster itself asks to have copied.
    pub fn set_taken_along(&mut self, labels: &Labels) {
        if !labels.is_empty() {
            let keys = Vec::from_iter(labels.keys().map(String::as_str));
            self.names.insert(TAKEN_ALONG, keys.join(" "));
        }
    }

    /// See [`Self::set_taken_along`].
    pub fn is_taken_along(&self, key: &str) -> bool {
        let keys = self.names.get(TAKEN_ALONG);
        keys.is_some_and(|keys| keys.split(' ').any(|it| it == key))
    }

    /// Notes that the source could not read a value, which is not the same as the cluster having
    /// none. `placeholder` is a fact, `labels.KEY` or `annotations.KEY`, and `*` in it matches any
    /// text. `cause` is one line.
    pub fn set_unread(&mut self, placeholder: &str, cause: &str) {
        *self.names.entry(UNREAD).or_default() += &format!("{placeholder} {cause}\n");
    }

    /// Each placeholder that was [set as unread](Self::set_unread), with its cause.
    pub fn unread(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.names.get(UNREAD).into_iter().flat_map(|it| it.lines());
        lines.filter_map(|line| line.split_once(' '))
    }

    /// Why it is not known whether the cluster has this label. `None` if that is known.
    pub(crate) fn why_label_is_unread(&self, key: &str) -> Option<&str> {
        self.why_unread(&format!("{LABEL_PREFIX}{key}"))
    }

    /// The same for an annotation.
    pub(crate) fn why_annotation_is_unread(&self, key: &str) -> Option<&str> {
        self.why_unread(&format!("annotations.{key}"))
    }

    /// The same, with [some value](Self::any) for each placeholder that has none.
    pub(crate) fn or_any(&self) -> Self {
        let mut filled = self.clone();
        filled.names.extend(Self::any().names);
        filled
    }

    fn why_unread(&self, placeholder: &str) -> Option<&str> {
        let (_, cause) = (self.unread()).find(|(pattern, _)| glob(pattern, placeholder))?;
        self.value_of(placeholder).is_none().then_some(cause)
    }

    fn value_of(&self, placeholder: &str) -> Option<&String> {
        let value = match placeholder.strip_prefix(LABEL_PREFIX) {
            Some(key) => self.labels.get(key),
            None => self.names.get(placeholder),
        };
        value.or_else(|| self.names.get(FALLBACK))
    }

    /// A default stands for a value that the cluster does not have, and never for one that could
    /// not be read: an outage would then change every label and name that is made from it.
    fn fill<'a>(&'a self, placeholder: &str, default: Option<&'a str>) -> crate::Result<&'a str> {
        if let Some(cause) = self.why_unread(placeholder) {
            let why = format!("{{{placeholder}}} could not be read: {cause}");
            return Err(Reason::FactUnread.because(why));
        }
        match (self.value_of(placeholder), default) {
            (Some(value), Some(default)) if value.is_empty() => Ok(default),
            (Some(value), _) => Ok(value),
            (None, Some(default)) => Ok(default),
            (None, None) => Err(no_value(placeholder)),
        }
    }
}

/// Text with `{variable}` and `{variable|default}` placeholders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Piece {
    Text(String),
    Placeholder {
        name: String,
        default: Option<String>,
    },
}

impl Template {
    /// Fills in the placeholders. One that has neither a value nor a default is an error, and never
    /// an empty string.
    pub fn render(&self, variables: &Variables) -> crate::Result<String> {
        let mut rendered = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => rendered.push_str(text),
                Piece::Placeholder { name, default } => {
                    rendered.push_str(variables.fill(name, default.as_deref())?);
                }
            }
        }
        Ok(rendered)
    }
}

/// As the config has it.
impl fmt::Display for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => formatter.write_str(text),
            Piece::Placeholder { name, default } => match default {
                Some(default) => write!(formatter, "{{{name}|{default}}}"),
                None => write!(formatter, "{{{name}}}"),
            },
        })
    }
}

fn no_value(placeholder: &str) -> Problem {
    let remedy = match (placeholder.strip_prefix(LABEL_PREFIX), placeholder) {
        (Some(key), _) => format!("Give the cluster the label `{key}`, or the template a default, as in {{{placeholder}|unknown}}."),
        (None, fact) if facts::ALL.contains(&fact) => format!("Its source shows none for this cluster, so give the template a default, as in {{{fact}|unknown}}."),
        (None, "account") => "The sources `eks`, `gke` and `aks` know it. Elsewhere only an EKS cluster's ARN gives it, as an output or as the kubeconfig's cluster name. Supply that, or use {labels.KEY}.".into(),
        (None, _) => format!("This type of source does not have it, so change the template, or give it a default, as in {{{placeholder}|unknown}}."),
    };
    Reason::TemplateFailed
        .because(format!("the cluster has no value for {{{placeholder}}}"))
        .with_remedy(remedy)
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((before, opened)) = rest.split_once('{') {
            let (inside, after) = opened.split_once('}').ok_or("has a { with no }")?;
            let (name, default) = match inside.split_once('|') {
                Some((name, default)) => (name.trim_end(), Some(default.trim())),
                None => (inside, None),
            };
            if default.is_some_and(|default| default.contains(['{', '|'])) {
                return Err("has a default with { or | in it; a default is plain text, as in {region|unknown}".into());
            }
            if !is_known_placeholder(name) {
                let known = NAMES.map(|name| format!("{{{name}}}")).join(", ");
                return Err(format!(
                    "has an unknown placeholder; use {known} or {{labels.KEY}}, and for a default {{region|unknown}}"
                ));
            }
            pieces.push(Piece::Text(before.into()));
            pieces.push(Piece::Placeholder {
                name: name.into(),
                default: default.map(str::to_owned),
            });
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));

        let has_stray_brace =
            |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains('}'));
        if pieces.iter().any(has_stray_brace) {
            return Err("has a } with no {".into());
        }
        Ok(Self(pieces))
    }
}

fn is_known_placeholder(name: &str) -> bool {
    match name.strip_prefix(LABEL_PREFIX) {
        Some(key) => !key.is_empty(),
        None => NAMES.contains(&name),
    }
}

text_setting!(Template, "rollcall-template");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_names_and_labels_and_never_guesses_a_missing_one() {
        let variables = Variables {
            names: [("name", "prod".into())].into(),
            labels: [("example.com/team".into(), "web".into())].into(),
        };
        let render = |text: &str| text.parse::<Template>().unwrap().render(&variables);
        assert_eq!(
            render("{labels.example.com/team}-{name}!").unwrap(),
            "web-prod!"
        );
        assert_eq!(
            render("{namespace}").unwrap_err().reason,
            Reason::TemplateFailed
        );
    }

    #[test]
    fn refuses_bad_placeholders() {
        for text in ["{nmae}", "{name", "name}", "{}", "{labels.}", "{{name}}"] {
            assert!(text.parse::<Template>().is_err(), "{text}");
        }
    }
}
