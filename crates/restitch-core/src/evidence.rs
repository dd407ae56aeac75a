use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Check {
    #[serde(rename = "passed")]
    Passed,
    #[serde(rename = "failed")]
    Failed,
    #[default]
    #[serde(rename = "not run")]
    NotRun,
}

impl Check {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NotRun => "not run",
        }
    }
}

/// What the gates established about one patch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub analysis: Check,
    pub build: Check,
    pub tests: Check,
    /// Whether a test ran the patched lines; `None` if that was not measured.
    #[serde(default)]
    pub reached: Option<bool>,
    /// Whether a program showed the bug before the patch, and not after.
    #[serde(default)]
    pub witness: Check,
    /// That program as a test, which comes with the patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<RegressionTest>,
    /// Absent where speed was not measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed: Option<Speed>,
    /// Why a check did not run, and what a reviewer should know about those that did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A new file, which has passed with the patch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegressionTest {
    /// From the project's root.
    pub path: String,
    pub text: String,
}

impl Evidence {
    /// The checks with their names. A witness is among them only if there is one.
    pub fn checks(&self) -> impl Iterator<Item = (&'static str, Check)> {
        let witness = Some(("witness", self.witness)).filter(|it| it.1 != Check::NotRun);
        [("analysis", self.analysis), ("build", self.build), ("tests", self.tests)]
            .into_iter()
            .chain(witness)
    }

    /// "analysis passed, build passed, tests not run"
    pub fn summary(&self) -> String {
        let checks = self.checks().map(|(name, check)| format!("{name} {}", check.name()));
        Vec::from_iter(checks).join(", ")
    }
}

/// How a patch changed the time of the user's benchmark.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    /// Whether the gain clears the noise, with no other benchmark clearly slower.
    pub faster: bool,
    /// Time before over time after: 2 is twice as fast.
    pub ratio: f64,
    /// The ends of the ratio's confidence interval.
    pub low: f64,
    pub high: f64,
    pub confidence: f64,
    /// Measured runs of each tree.
    pub runs: usize,
    /// The deciding benchmark of a JMH or BenchmarkDotNet report; none if the process was timed.
    pub benchmark: Option<String>,
}

impl std::fmt::Display for Speed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { ratio, low, high, runs, .. } = self;
        let subject = self.benchmark.as_deref().unwrap_or("the benchmark command");
        let percent = self.confidence * 100.0;
        write!(f, "{subject} is {ratio:.2} times as fast ")?;
        write!(f, "({percent:.0}% interval {low:.2} to {high:.2}, {runs} runs of each tree)")
    }
}
