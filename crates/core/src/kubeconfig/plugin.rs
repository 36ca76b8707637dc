//! The command line of an exec plugin, which is read and never run.

use serde_json::Value;

use super::fields::{Field, Mapping};
use super::wire::Exec;
use crate::Result;

/// What Windows adds to a program's name.
const WINDOWS_ENDINGS: [&str; 4] = [".exe", ".cmd", ".bat", ".ps1"];
/// Programs that run another, each with the argument after which that other's command line begins.
const LAUNCHERS: [(&str, &[&str]); 4] = [
    ("cmd", &["/c"]),
    ("powershell", &["-command", "-c"]),
    ("pwsh", &["-command", "-c"]),
    ("aws-vault", &["--"]),
];

pub(super) struct CommandLine<'a> {
    program: String,
    args: Vec<&'a str>,
    variables: Vec<(&'a str, &'a str)>,
}

impl<'a> CommandLine<'a> {
    /// The program that `exec` would run in the end, behind any launcher.
    pub(super) fn of(exec: &'a Value) -> Result<Self> {
        let exec: Mapping<Exec<'a>> = Mapping::of(exec);
        let mut program = program_name(exec.command.text("command")?.unwrap_or(""));
        let args = exec.args.items("args")?.iter();
        let mut args: Vec<&str> = args.filter_map(Field::as_str).collect();
        for _ in LAUNCHERS {
            if let Some([launched, rest @ ..]) = launched_by(&program, &args).as_deref() {
                program = program_name(launched);
                args = rest.to_vec();
            }
        }
        let variables = exec.env.items("env")?.iter();
        let variables = variables.filter_map(|it| Some((it.name.as_str()?, it.value.as_str()?)));
        Ok(Self {
            program,
            args,
            variables: variables.collect(),
        })
    }

    /// In lower case, without its folder and its ending.
    pub(super) fn program(&self) -> &str {
        &self.program
    }

    /// Whether these words come in this order. Options may stand between them.
    pub(super) fn has_words(&self, words: &[&str]) -> bool {
        let mut args = self.args.iter();
        words.iter().all(|word| args.any(|arg| arg == word))
    }

    /// The value of a flag with one of these names, as `--flag value` or `--flag=value`. As in the
    /// plugins themselves, the last one wins.
    pub(super) fn flag(&self, names: &[&str]) -> Option<&'a str> {
        let mut args = self.args.iter().enumerate().rev();
        args.find_map(|(index, arg)| match arg.split_once('=') {
            Some((name, value)) if names.contains(&name) => Some(value),
            _ if names.contains(arg) => self.args.get(index + 1).copied(),
            _ => None,
        })
    }

    pub(super) fn variable(&self, name: &str) -> Option<&'a str> {
        let found = self.variables.iter().find(|(own, _)| *own == name);
        found.map(|(_, value)| *value)
    }
}

/// The command line that `program` runs, if it is a launcher.
fn launched_by<'a>(program: &str, args: &[&'a str]) -> Option<Vec<&'a str>> {
    let (_, markers) = LAUNCHERS.iter().find(|(name, _)| *name == program)?;
    let is_marker = |arg: &&str| markers.iter().any(|it| arg.eq_ignore_ascii_case(it));
    match &args[args.iter().position(is_marker)? + 1..] {
        // What a shell would expand or unquote is not guessed at.
        [line] if line.contains(['"', '\'', '$', '%', '|', '&', ';']) => None,
        [line] => Some(line.split_whitespace().collect()),
        words => Some(words.to_vec()),
    }
}

fn program_name(command: &str) -> String {
    let file = command.rsplit(['/', '\\']).next().unwrap_or(command);
    let file = file.to_ascii_lowercase();
    let stem = WINDOWS_ENDINGS.iter().find_map(|it| file.strip_suffix(it));
    stem.unwrap_or(&file).to_owned()
}
