//! Creates the files, and never touches one that exists.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rollcall_app::config::Config;

use super::draft::{Draft, SOURCE_FOLDER, TARGET_FOLDER};
use super::text::SCHEMA_FILE;
use crate::exit::{Failure, Result, failure, usage};

/// So that nobody waits for a cluster only to be told this.
pub(super) fn require_free(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(problem(path, &ErrorKind::AlreadyExists.into())),
        Err(_) => Ok(()),
    }
}

pub(super) fn write(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|error| failure(cannot(folder, &error)))?;
    }
    create(path, text).map_err(|error| problem(path, &error))
}

/// Creates what the command's config at `path` refers to, as far as it is not there. Returns that.
pub(super) fn write_beside(path: &Path, draft: &Draft) -> Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    let mut note = |path: PathBuf, result: io::Result<()>| match result {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(failure(cannot(&path, &error))),
        Ok(()) => {
            written.push(path);
            Ok(())
        }
    };
    let schema = path.with_file_name(SCHEMA_FILE);
    note(
        schema.clone(),
        create(&schema, &format!("{:#}\n", Config::schema())),
    )?;
    let folders = [
        Some(".rollcall"),
        draft.has_source("files").then_some(SOURCE_FOLDER),
        draft.has_target("directory").then_some(TARGET_FOLDER),
    ];
    for folder in folders
        .into_iter()
        .flatten()
        .map(|it| path.with_file_name(it))
    {
        note(folder.join(".gitignore"), create_ignored_folder(&folder))?;
    }
    Ok(written)
}

/// A folder that was there before is the user's, and Git may be meant to see it.
fn create_ignored_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.create(folder)?;
    create(
        &folder.join(".gitignore"),
        "# This folder holds credentials.\n*\n",
    )
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    let written = fs::File::create_new(path)?.write_all(text.as_bytes());
    // Half a file would be in the way of the next try.
    written.inspect_err(|_| drop(fs::remove_file(path)))
}

fn problem(path: &Path, error: &io::Error) -> Failure {
    if error.kind() != ErrorKind::AlreadyExists {
        return failure(cannot(path, error));
    }
    usage(format!(
        "{} exists, and `init` never writes over a file; name another with --config",
        path.display()
    ))
}

fn cannot(path: &Path, error: &io::Error) -> String {
    format!("{} cannot be created ({})", path.display(), error.kind())
}
