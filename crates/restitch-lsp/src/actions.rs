//! What the user can do about a finding: take its patch, or suppress it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use restitch_core::{Edit, Finding, Safety};
use restitch_pipeline::{Query, Repairer};
use serde_json::{Value, json};

use crate::diagnostics::without_builds;
use crate::protocol::{Abilities, Range, Suppress};
use crate::workspace::View;

pub(crate) const QUICK_FIX: &str = "quickfix";
pub(crate) const SUPPRESS: &str = "restitch.suppress";

/// Each patch costs an analysis, and a selection may hold a whole file.
const MAX_FINDINGS: usize = 8;

impl View<'_> {
    /// For the findings on the lines of `range`.
    pub(crate) fn actions(&self, range: Range, abilities: Abilities) -> Result<Vec<Value>> {
        let is_selected = |finding: &&Finding| {
            self.range(&finding.location).is_some_and(|own| {
                own.start.line <= range.end.line && range.start.line <= own.end.line
            })
        };
        let (findings, mut actions) = (self.collect(&self.query)?.findings, Vec::new());
        for finding in findings.iter().filter(is_selected).take(MAX_FINDINGS) {
            let both = self.repair(finding, abilities)?.into_iter().chain([self.offer(finding)]);
            for mut action in both {
                action["kind"] = json!(QUICK_FIX);
                action["diagnostics"] = json!([self.diagnostic(finding)]);
                actions.push(action);
            }
        }
        Ok(actions)
    }

    /// The edit that suppresses the finding of this fingerprint.
    pub(crate) fn suppression(
        &self,
        fingerprint: &str,
        reason: &str,
        abilities: Abilities,
    ) -> Result<Value> {
        let findings = self.collect(&self.only(fingerprint))?.findings;
        let finding = findings.first().context("the finding is gone")?;
        let file = self.session.engine.file(&finding.location.file);
        let edit = file.and_then(|file| restitch_suppress::ignoring(file, finding, reason));
        let edit = edit.context("its line starts inside a string or a comment")?;
        Ok(self.workspace_edit(&[edit], abilities))
    }

    /// The patch that passes the gates, or why there is none.
    fn repair(&self, finding: &Finding, abilities: Abilities) -> Result<Option<Value>> {
        let found = self.collect(&self.only(&finding.fingerprint))?;
        let (report, _) = Repairer::new(&self.session, without_builds())?.mend(found)?;
        let entry = report.entries.first().context("the finding is gone")?;
        let Some(fix) = entry.repair.as_ref().map(|repair| &repair.fix) else {
            let title = format!("Fix this {}", finding.rule);
            let refusal = json!({"title": title, "disabled": {"reason": entry.declined}});
            return Ok(abilities.shows_disabled_actions.then_some(refusal));
        };
        let grade = fix.why_review().map_or("safe".into(), |why| format!("needs review: {why}"));
        Ok(Some(json!({
            "title": format!("{} ({grade})", fix.title),
            // An editor may apply a preferred fix without showing it.
            "isPreferred": fix.safety == Safety::Safe,
            "edit": self.workspace_edit(fix.edits(), abilities),
        })))
    }

    fn offer(&self, finding: &Finding) -> Value {
        let title = format!("Suppress this {} with a reason", finding.rule);
        let (uri, fingerprint) = (self.uri.to_owned(), finding.fingerprint.clone());
        let arguments = [Suppress { uri, fingerprint, reason: None }];
        json!({"title": title, "command": {"title": title, "command": SUPPRESS, "arguments": arguments}})
    }

    fn only(&self, fingerprint: &str) -> Query {
        Query { fingerprints: vec![fingerprint.to_owned()], ..self.query.clone() }
    }

    /// With versions, the editor refuses it if the user has typed on.
    fn workspace_edit(&self, edits: &[Edit], abilities: Abilities) -> Value {
        let files = edits.chunk_by(|a, b| a.file == b.file).filter_map(|edits| {
            let source = self.session.engine.source(&edits[0].file)?;
            let text_edit =
                |it: &Edit| json!({"range": Range::of(source, it.range), "newText": it.text});
            Some((self.identify(source.path()), edits.iter().map(text_edit).collect::<Value>()))
        });
        if !abilities.checks_versions {
            let changes: BTreeMap<_, _> = files.map(|((uri, _), edits)| (uri, edits)).collect();
            return json!({"changes": changes});
        }
        let changes = files.map(|((uri, version), edits)| {
            json!({"textDocument": {"uri": uri, "version": version}, "edits": edits})
        });
        json!({"documentChanges": changes.collect::<Value>()})
    }
}
