//! The C# compiler's warnings that a declared type does not allow a null. The code is often right,
//! and the declaration wants a `?`, as do those that the null goes on to.

mod declaration;
mod flow;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use restitch_analysis::{Analysis, FileId, Project};
use restitch_core::{
    Declined, Edit, Finding, Fix, Generator, LanguageLevel, Safety, Unproven, count,
};

use self::declaration::Declaration;
use self::flow::{Flow, Reader, Sink};

/// How the ids start of Roslyn's nullable warnings, and of those of Infer's Eradicate.
const FAMILIES: [&str; 4] = ["CS86", "CS876", "CS877", "ERADICATE_"];
/// Those among them that report a use which throws on null.
const DEREFERENCES: [&str; 7] = [
    "CS8602",
    "CS8605",
    "CS8629",
    "CS8670",
    "ERADICATE_NULLABLE_DEREFERENCE",
    "ERADICATE_NULL_FIELD_ACCESS",
    "ERADICATE_NULL_METHOD_CALL",
];

/// Whether `finding` says no more than that a declared type does not allow null. A guard could break
/// such code, though it works.
pub fn is_about_declaration(finding: &Finding) -> bool {
    let rule = finding.rule.as_str();
    FAMILIES.iter().any(|start| rule.starts_with(start)) && !DEREFERENCES.contains(&rule)
}

/// A patch that brings warnings to light must end this many for each.
const LEAST_GAIN: usize = 2;

/// Where a `?` goes.
type Mark = (FileId, u32);

/// For each of `findings` its patch. Those whose nulls meet get the same one.
pub fn annotations(
    analysis: &Analysis,
    findings: &[&Finding],
    level_of: &dyn Fn(&str) -> LanguageLevel,
) -> Vec<Result<Fix, Declined>> {
    let mut search = Search { reader: Reader { analysis, level_of }, flows: HashMap::new() };
    let plans: Vec<_> = findings.iter().map(|finding| search.plan_for(finding)).collect();
    let weigh = |plan: &Result<Plan, Declined>| {
        let plan = plan.as_ref().map_err(Declined::clone)?;
        let is_alike =
            |other: &&Plan| !other.warnings.is_empty() && other.warnings.is_subset(&plan.warnings);
        match plan.warnings.first() {
            Some(first)
                if plan.marks.is_empty()
                    || plans.iter().flatten().filter(is_alike).count()
                        < plan.warnings.len() * LEAST_GAIN =>
            {
                Err(Declined(format!("a `?` would only move the warning: {first}")))
            }
            _ if plan.marks.is_empty() => {
                Err(Declined::because("it is about no declaration that a `?` could be added to"))
            }
            _ => Ok(plan.clone()),
        }
    };
    let plans: Vec<_> = plans.iter().map(weigh).collect();
    let mut groups: Vec<Plan> = Vec::new();
    for plan in plans.iter().flatten() {
        let mut joined = plan.clone();
        for group in groups.extract_if(.., |group| !group.marks.is_disjoint(&plan.marks)) {
            joined.marks.extend(group.marks);
            joined.warnings.extend(group.warnings);
        }
        groups.push(joined);
    }
    let patch = |plan: Plan| {
        let group = groups.iter().find(|group| group.marks.is_superset(&plan.marks));
        group.unwrap_or(&plan).patch(analysis.project())
    };
    plans.into_iter().map(|plan| patch(plan?)).collect()
}

#[derive(Clone, Default)]
struct Plan {
    marks: BTreeSet<Mark>,
    /// Where the compiler will then see the null used.
    warnings: BTreeSet<String>,
}

impl Plan {
    fn patch(&self, project: &Project) -> Result<Fix, Declined> {
        let edits =
            self.marks.iter().map(|&(file, at)| Edit::insert(&project.file(file).source, at, "?"));
        let title =
            format!("Declare null where it is meant, in {}", count(self.marks.len(), "type"));
        let mut doubt =
            "the code runs as before, but validation and object mappers may read a `?` as optional"
                .to_owned();
        if let Some(first) = self.warnings.first() {
            doubt += &format!(
                "; it may bring {} to light: {first}",
                count(self.warnings.len(), "warning")
            );
        }
        let fix = Fix::new(title, Safety::Review, Generator::Rewrite, edits.collect())?;
        Ok(fix.requiring(Err(Unproven(doubt))))
    }
}

struct Search<'a> {
    reader: Reader<'a>,
    flows: HashMap<Declaration, Rc<[Flow]>>,
}

impl Search<'_> {
    /// Follows the null to every declaration that it can reach.
    fn plan_for(&mut self, finding: &Finding) -> Result<Plan, Declined> {
        let (mut reached, mut warnings) = (BTreeSet::new(), BTreeSet::new());
        let mut waiting = vec![Flow { from: None, into: self.reader.sink_of(finding)? }];
        while let Some(ready) = waiting.iter().position(|flow| flow.carries_null(&reached)) {
            match waiting.swap_remove(ready).into {
                Sink::Nothing => {}
                Sink::Warning(warning) => _ = warnings.insert(warning),
                Sink::Obstacle(reason) => return Err(Declined(reason)),
                Sink::Declarations(all) => {
                    for it in all.into_iter().filter(|&it| reached.insert(it)) {
                        let flows = self
                            .flows
                            .entry(it)
                            .or_insert_with(|| self.reader.flows_from(it).into());
                        waiting.extend(flows.iter().cloned());
                    }
                }
            }
        }
        Ok(Plan {
            marks: reached.iter().filter_map(|&it| self.reader.mark_of(it)).collect(),
            warnings,
        })
    }
}
