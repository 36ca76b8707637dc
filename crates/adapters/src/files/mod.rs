//! A folder as a source. Each file is one origin, and its content decides how it is read.

mod content;
mod file_name;
mod folder;
mod source;

pub use source::FilesConfig;
