//! Errors and warnings, in the form in which Terraform shows them.

use rollcall_core::Problem;

use crate::wire::AttributePath;
pub(crate) use crate::wire::Diagnostic;

pub(crate) type Result<T = ()> = std::result::Result<T, Diagnostic>;

// The values of the protocol's `Diagnostic.Severity`.
const ERROR: i32 = 1;
const WARNING: i32 = 2;

impl Diagnostic {
    pub(crate) fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: ERROR,
            summary: summary.into(),
            detail: detail.into(),
            attribute: None,
        }
    }

    pub(crate) fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: WARNING,
            ..Self::error(summary, detail)
        }
    }

    /// An error in the value of one attribute.
    pub(crate) fn invalid(attribute: &str, detail: impl Into<String>) -> Self {
        Self::error(format!("Invalid {attribute}"), detail).on(attribute)
    }

    /// Makes Terraform quote the line that sets this attribute.
    pub(crate) fn on(self, attribute: &str) -> Self {
        Self {
            attribute: Some(AttributePath::of(attribute)),
            ..self
        }
    }
}

impl From<Problem> for Diagnostic {
    fn from(problem: Problem) -> Self {
        Self::error(
            problem.reason.code(),
            format!("{}. {}", problem.cause(), problem.remedy()),
        )
    }
}
