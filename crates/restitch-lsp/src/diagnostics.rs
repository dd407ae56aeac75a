//! Findings, as an editor shows them.

use anyhow::Result;
use restitch_core::{Finding, Kind, Location};
use restitch_pipeline::{Found, Query, Report, collect};
use restitch_validate::{Level, Options};
use serde_json::{Value, json};

use crate::protocol::Range;
use crate::workspace::View;

const WARNING: u8 = 2;
const INFORMATION: u8 = 3;
const HINT: u8 = 4;
/// The tag of code that an editor fades out.
const UNNECESSARY: u8 = 1;

/// The gates that run nothing, whatever the project's settings ask of `fix`.
pub(crate) fn without_builds() -> Options {
    Options { level: Level::Analysis, ..Options::default() }
}

impl View<'_> {
    pub(crate) fn collect(&self, query: &Query) -> Result<Found> {
        collect(&self.session, query, &without_builds())
    }

    pub(crate) fn diagnostics(&self) -> Result<Vec<Value>> {
        let report = Report::new(&self.session, self.collect(&self.query)?);
        let findings = report.entries.iter().map(|entry| self.diagnostic(&entry.finding));
        let stale = report.stale.iter().map(|stale| {
            json!({
                "range": self.range(&stale.location),
                "severity": HINT,
                "tags": [UNNECESSARY],
                "source": "restitch",
                "message": stale.message,
            })
        });
        Ok(findings.chain(stale).collect())
    }

    pub(crate) fn diagnostic(&self, finding: &Finding) -> Value {
        let steps = finding.trace.iter().filter_map(|step| {
            let (uri, _) = self.identify(&step.location.file);
            let location = json!({"uri": uri, "range": self.range(&step.location)?});
            Some(json!({"location": location, "message": step.message}))
        });
        let severity = match finding.kind {
            _ if !finding.is_likely() => HINT,
            Kind::Perf => INFORMATION,
            Kind::Null | Kind::Leak | Kind::Race | Kind::Other => WARNING,
        };
        json!({
            "range": self.range(&finding.location),
            "severity": severity,
            "source": "restitch",
            "code": finding.rule,
            "message": finding.message,
            "relatedInformation": steps.collect::<Vec<_>>(),
            "data": {"fingerprint": finding.fingerprint, "confidence": finding.confidence},
        })
    }

    pub(crate) fn range(&self, location: &Location) -> Option<Range> {
        Some(Range::of(self.session.engine.source(&location.file)?, location.range))
    }
}
