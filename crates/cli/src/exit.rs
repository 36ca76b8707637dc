//! Exit codes, which scripts rely on.

use std::process::ExitCode;

use rollcall_app::Report;
use rollcall_app::config::ConfigError;
use rollcall_core::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Well = 0,
    Failed = 1,
    Usage = 2,
    ChangesFound = 3,
}

impl Exit {
    pub(crate) fn of(report: &Report) -> Self {
        match () {
            () if report.has_failure() => Self::Failed,
            () if report.dry_run && report.has_change() => Self::ChangesFound,
            () => Self::Well,
        }
    }

    pub(crate) fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Well }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Why a command could not do its work.
pub(crate) struct Failure(pub Exit, pub String);

pub(crate) type Result<T = Exit> = std::result::Result<T, Failure>;

pub(crate) fn usage(message: impl Into<String>) -> Failure {
    Failure(Exit::Usage, message.into())
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        usage(error.to_string())
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self(Exit::Failed, problem.to_string())
    }
}
