//! What a file's name says: its key, or that it is no origin.

/// These endings, in any case, are no part of a key. Any other is, as in `prod.eu`.
pub(super) const EXTENSIONS: [&str; 8] = [
    ".yaml",
    ".yml",
    ".json",
    ".kubeconfig",
    ".conf",
    ".config",
    ".cfg",
    ".txt",
];
/// Notes and backups. No release has read these.
const NEVER_READ: [&str; 3] = [".md", ".bak", "~"];
/// What editors, merges, downloads and package managers leave beside a file.
const LEFTOVER_ENDINGS: &str = ".md .bak .backup .old .orig .rej .save .swp .swo .tmp .temp .part \
    .crdownload .lock .dpkg-old .dpkg-dist .rpmsave .rpmnew :zone.identifier #";
/// What people and systems put in a folder, without any of the [`EXTENSIONS`].
const SIDE_FILES: &str = "readme license licence changelog codeowners owners makefile kustomization \
    readme.rst desktop.ini thumbs.db ehthumbs.db icon\r";

/// A file's key. `None` for a file that is no origin.
pub(super) fn stem(name: &str) -> Option<&str> {
    let lowercase = name.to_ascii_lowercase();
    let extension = EXTENSIONS.iter().find(|it| lowercase.ends_with(**it));
    let stem_length = name.len() - extension.map_or(0, |it| it.len());
    // A dated or numbered copy, such as `prod.yaml.1`.
    let is_numbered_copy = EXTENSIONS.iter().any(|extension| {
        let after = lowercase.rsplit_once(&format!("{extension}."));
        after.is_some_and(|(_, ending)| ending.starts_with(|it: char| it.is_ascii_digit()))
    });
    let is_skipped = is_never_read(name)
        || name.starts_with("~$")
        || is_numbered_copy && extension.is_none()
        || LEFTOVER_ENDINGS
            .split(' ')
            .any(|it| lowercase.ends_with(it))
        || SIDE_FILES
            .split(' ')
            .any(|it| it == &lowercase[..stem_length]);
    (!is_skipped).then(|| &name[..stem_length])
}

/// The key that format 1 gave a file. It knew fewer leftovers, and endings only in lower case.
pub(super) fn stem_in_format_1(name: &str) -> Option<&str> {
    let without_extension = EXTENSIONS.iter().find_map(|it| name.strip_suffix(it));
    (!is_never_read(name)).then(|| without_extension.unwrap_or(name))
}

fn is_never_read(name: &str) -> bool {
    name.starts_with('.') || NEVER_READ.iter().any(|ending| name.ends_with(ending))
}
