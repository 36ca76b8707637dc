//! One line of the table.

use std::fmt;
use std::time::Duration;

pub(crate) struct Row {
    figure: String,
    measured: String,
}

impl Row {
    pub(crate) const HEADER: &str = "| Figure | Measured |\n|---|---|";

    pub(crate) fn new(figure: impl Into<String>, measured: String) -> Self {
        Self {
            figure: figure.into(),
            measured,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "| {} | {} |", self.figure, self.measured)
    }
}

/// In milliseconds.
pub(crate) fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    sorted[(sorted.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
}

pub(crate) fn percentiles(times: &[Duration]) -> String {
    format!(
        "p50 {:.1} ms, p99 {:.1} ms",
        percentile(times, 50),
        percentile(times, 99)
    )
}
