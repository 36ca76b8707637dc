//! Paths in the config, which people write as they would for a shell.

use std::path::{Path, PathBuf};

/// Where `path` leads from the config's folder, with `~` and `$NAME` filled in.
///
/// Format 1 took both for the names of folders. One that it has made stays in use, since records and
/// entries are in it. The error is worded to follow the setting's name.
pub fn resolve_path(base: &Path, path: &Path) -> Result<PathBuf, String> {
    let literal = base.join(path);
    let Some(text) = path.to_str().filter(|text| has_placeholder(text)) else {
        return Ok(literal);
    };
    if literal.exists() {
        tracing::warn!(
            "{} is used as it is written, because it exists; move it to where `{text}` leads in a shell",
            literal.display()
        );
        return Ok(literal);
    }
    let variable = |name: &str| match std::env::var(name) {
        Ok(value) if !value.is_empty() => Ok(Some(value)),
        _ => Err(()),
    };
    let home = || variable("HOME").ok().flatten();
    match shellexpand::full_with_context(text, home, variable) {
        Ok(expanded) if !has_placeholder(&expanded) => Ok(base.join(&*expanded)),
        Ok(_) => Err("has a placeholder other than ~/ and $NAME, or HOME is not set".into()),
        Err(error) => Err(format!(
            "names the variable {}, which is not set",
            error.var_name
        )),
    }
}

fn has_placeholder(path: &str) -> bool {
    let is_windows_variable = |part: &str| part.starts_with('%') && part.ends_with('%');
    path.starts_with('~') || path.contains('$') || path.split(['/', '\\']).any(is_windows_variable)
}
