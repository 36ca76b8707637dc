//! Which files of a folder are origins, and under which keys.

use std::char::REPLACEMENT_CHARACTER;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rollcall_clients::files;
use rollcall_core::{Problem, Reason, Result};

use super::file_name::{EXTENSIONS, stem, stem_in_format_1};

/// The folder of a source. If it is missing, every method fails: an unmounted volume must not look
/// like the deletion of every cluster.
pub(super) struct Folder(pub PathBuf);

/// What a folder holds under one key.
pub(super) enum Lookup {
    /// The content of the one file that has the key.
    File(Vec<u8>),
    Nothing,
    /// There is a file, or several, but their names cannot be accepted.
    Refused(Problem),
}

impl Folder {
    /// The key of every origin.
    pub(super) fn keys(&self) -> Result<BTreeSet<String>> {
        let keys = self
            .children()?
            .into_iter()
            .filter(|(_, path)| !path.is_dir())
            .filter_map(|(name, _)| self.listed_key(&name))
            .collect();
        Ok(keys)
    }

    pub(super) fn look_up(&self, key: &str) -> Result<Lookup> {
        // Most files can be found without listing the folder.
        let mut paths = self.usual_paths(key);
        paths.retain(|(name, _)| self.listed_key(name).as_deref() == Some(key));
        if paths.is_empty() {
            paths = self.children()?;
            paths
                .retain(|(name, it)| self.listed_key(name).as_deref() == Some(key) && !it.is_dir());
        }
        match paths.as_slice() {
            [] => Ok(Lookup::Nothing),
            [(name, _)] if key.contains(REPLACEMENT_CHARACTER) && !self.is_named_plainly(name) => {
                let why =
                    format!("the name of file `{name}` holds a control character, or is not UTF-8");
                let problem = Reason::NameInvalid.because(why);
                Ok(Lookup::Refused(problem.with_remedy("Rename the file.")))
            }
            [(_, path)] => read_regular_file(path).map(Lookup::File),
            _ => {
                let problem = Reason::NameTaken.because("several files have this stem");
                Ok(Lookup::Refused(
                    problem.with_remedy("Keep one of them, or rename the others."),
                ))
            }
        }
    }

    /// The name and the content of the file that had this key in format 1, and now has another or none.
    pub(super) fn look_up_as_format_1(&self, key: &str) -> Result<Option<(String, Vec<u8>)>> {
        match self.usual_paths(key).as_slice() {
            [(name, path)] => Ok(Some((name.clone(), read_regular_file(path)?))),
            _ => Ok(None),
        }
    }

    /// The files whose name is the key, with or without one of the extensions in lower case.
    fn usual_paths(&self, key: &str) -> Vec<(String, PathBuf)> {
        let with_extension = EXTENSIONS.map(|extension| format!("{key}{extension}"));
        with_extension
            .into_iter()
            .chain([key.to_owned()])
            .filter(|name| stem_in_format_1(name) == Some(key))
            .map(|name| (name.clone(), self.0.join(name)))
            .filter(|(_, path)| !path.is_dir() && !is_certainly_absent(path))
            .collect()
    }

    /// The key that a file is listed under. An event's key can hold no control character, so each one
    /// is replaced, as bytes that are not UTF-8 already are. The file can then be refused by name, and
    /// is not silently left out.
    fn listed_key(&self, name: &str) -> Option<String> {
        let mut key = stem(name)?;
        // `prod.YAML` keeps its whole name beside `prod.yaml`, so that neither hides the other.
        if stem_in_format_1(name) != Some(key) && self.has_other_file(key, name) {
            key = name;
        }
        Some(key.replace(char::is_control, &REPLACEMENT_CHARACTER.to_string()))
    }

    /// On a file system that ignores case, the file itself is found under the usual name too.
    fn has_other_file(&self, key: &str, name: &str) -> bool {
        let is_listed = |other: &String| {
            let children = self.children().unwrap_or_default();
            children.iter().any(|(listed, _)| listed == other)
        };
        let mut others = self.usual_paths(key).into_iter();
        others.any(|(other, _)| !other.eq_ignore_ascii_case(name) || is_listed(&other))
    }

    /// Whether the name, as it is listed, is the file's own.
    fn is_named_plainly(&self, name: &str) -> bool {
        !name.contains(char::is_control) && !is_certainly_absent(&self.0.join(name))
    }

    fn children(&self) -> Result<Vec<(String, PathBuf)>> {
        files::visible(&self.0)?.ok_or_else(|| self.missing())
    }

    fn missing(&self) -> Problem {
        Reason::Io.because(format!("{} is no folder", self.0.display()))
    }
}

/// A broken link, or a file that may not be looked at, is not a file that was deleted.
fn is_certainly_absent(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Anything but a regular file is refused unopened, since reading a pipe could block for ever.
fn read_regular_file(path: &Path) -> Result<Vec<u8>> {
    if path.is_file()
        && let Some(bytes) = files::read(path)?
    {
        return Ok(bytes);
    }
    Err(Reason::Io.because(format!("{} is no readable file", path.display())))
}
