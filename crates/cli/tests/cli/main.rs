//! The built command, on a copy of the samples.
#![allow(clippy::unwrap_used)]

mod config;
mod init;
mod operator;
mod published;
mod replay;
mod sync;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A copy of the repository's `events` folder, which a test may change.
struct Samples(TempDir);

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

impl Samples {
    fn new() -> Self {
        let samples = Self(TempDir::new().unwrap());
        for folder in ["", "clusters"] {
            std::fs::create_dir_all(samples.path(folder)).unwrap();
            let files = std::fs::read_dir(repository().join("events").join(folder))
                .unwrap()
                .map(Result::unwrap);
            for file in files.filter(|file| file.path().is_file()) {
                std::fs::copy(file.path(), samples.path(folder).join(file.file_name())).unwrap();
            }
        }
        samples
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "{name} lacks {from}");
        self.write(name, self.read(name).replace(from, to));
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rollcall"));
        command
            .args(args.split(' '))
            .current_dir(self.path(""))
            .env_clear()
            .envs([
                ("ROLLCALL_CONFIG", "rollcall.yaml"),
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("AWS_ACCESS_KEY_ID", "testing"),
                ("AWS_SECRET_ACCESS_KEY", "testing"),
                ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
                ("CHECKPOINT_DISABLE", "1"),
            ]);
        command
    }

    /// Checks the exit code and that no token was printed. Gives stdout, then stderr.
    #[track_caller]
    fn run(&self, args: &str, code: i32) -> String {
        let output = self.command(args).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        assert!(
            args.starts_with("kubeconfig") || !text.contains("sample-token"),
            "{text}"
        );
        text
    }

    #[track_caller]
    fn json(&self, args: &str, code: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{args} -o json"), code)).unwrap()
    }
}
