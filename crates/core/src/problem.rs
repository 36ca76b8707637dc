//! The one error type. Its reason decides what happens next, and its message is for people.

use std::time::Duration;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::names::escaped;
use crate::{Class, ClusterId, Reason};

/// In a remedy, these words stand for the cluster and the target that the problem is about.
const CLUSTER: &str = "CLUSTER";
const TARGET: &str = "TARGET";

/// A result whose error is a [`Problem`], unless another is named.
pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why something did not happen. The message is logged and printed, so it never quotes a
/// credential, a reply's body or a parser's own error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {}. {}", self.cause(), self.remedy())]
pub struct Problem {
    /// The stable code. Programs decide by this, and never by the message.
    pub reason: Reason,
    /// What happened in this case. If the reason's own remedy would not help, another follows on a
    /// second line, since released programs build this struct and a further field would break them.
    /// Read it through [`Self::cause`] and [`Self::remedy`].
    pub message: String,
    /// The wait that the other side asked for.
    pub retry_after: Option<Duration>,
}

impl Reason {
    /// A problem with this reason.
    ///
    /// A message can name things that others wrote, so its control characters are spelled out.
    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem {
            reason: self,
            message: escaped(&message.into()),
            retry_after: None,
        }
    }
}

impl Problem {
    /// What happened, without the remedy.
    pub fn cause(&self) -> &str {
        let lines = self.message.split_once('\n');
        lines.map_or(&self.message, |(cause, _)| cause)
    }

    /// What the operator can do about it, in full sentences.
    pub fn remedy(&self) -> &str {
        let lines = self.message.split_once('\n');
        lines.map_or(self.reason.remedy(), |(_, remedy)| remedy)
    }

    /// For a cause that the reason's own remedy would not mend.
    pub fn with_remedy(self, remedy: impl AsRef<str>) -> Self {
        Self {
            message: format!("{}\n{}", self.cause(), escaped(remedy.as_ref())),
            ..self
        }
    }

    /// The same cause and remedy under another reason.
    pub fn as_reason(&self, reason: Reason) -> Self {
        reason.because(self.cause()).with_remedy(self.remedy())
    }

    /// Fills in the commands in the remedy, so that they can be run as they are printed.
    pub(crate) fn complete_commands(&mut self, cluster: &ClusterId, target: Option<&str>) {
        let argument = cluster.shell_argument();
        let complete = |word: &str| match (word.trim_end_matches(['`', ',', '.']), target) {
            (CLUSTER, _) => word.replacen(CLUSTER, &argument, 1),
            (TARGET, Some(target)) => word.replacen(TARGET, target, 1),
            _ => word.to_owned(),
        };
        let words: Vec<String> = self.remedy().split(' ').map(complete).collect();
        let remedy = words.join(" ");
        if remedy != self.remedy() {
            *self = self.clone().with_remedy(remedy);
        }
    }

    /// What happens after this problem.
    pub fn class(&self) -> Class {
        self.reason.class()
    }

    /// Whether something went wrong, as opposed to a notice or a wait.
    pub fn is_failure(&self) -> bool {
        matches!(self.class(), Class::Rejected | Class::Retry)
    }

    /// Puts where the problem arose in front of the message.
    pub fn at(self, location: impl std::fmt::Display) -> Self {
        Self {
            message: format!("{}: {}", escaped(&location.to_string()), self.message),
            ..self
        }
    }
}

impl Serialize for Problem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Problem", 4)?;
        fields.serialize_field("reason", &self.reason)?;
        fields.serialize_field("class", &self.class())?;
        fields.serialize_field("message", self.cause())?;
        fields.serialize_field("remedy", self.remedy())?;
        fields.end()
    }
}
