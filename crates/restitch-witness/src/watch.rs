//! The two versions of the sources, with probes at each finding's site and in each patch.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::ops::RangeInclusive;
use std::sync::Arc;

use restitch_core::{Finding, Fix, Kind, Language, SourceFile, TextRange};
use restitch_ir::{
    ArgMode, BinaryOp, ExprId, ExprKind, File, Literal, Node, Parents, StmtKind, UnaryOp,
};
use restitch_validate::{FileChange, Wrap, apply_fixes, plant};

use crate::guide::outermost_member;
use crate::probes::probe_file;
use crate::{Case, Error};

/// How a run shows one finding.
#[derive(Debug, Clone)]
pub(crate) struct Watch {
    pub(crate) kind: Kind,
    /// The number of its probe. Those below the number of cases are the patches'.
    pub(crate) probe: usize,
    /// Whether each version has the probe. A site that is no value cannot, nor one that is gone.
    pub(crate) is_probed: [bool; 2],
    /// The site has never run without failing, so the runs that now come to it are new by intent.
    pub(crate) was_dead: bool,
    /// The statement around the site, before the patch.
    pub(crate) statement: Lines,
    /// Where the value is used at last, which may be in a callee.
    pub(crate) last_use: Lines,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Lines {
    file: String,
    lines: RangeInclusive<u32>,
}

impl Lines {
    fn of(file: &File, range: TextRange) -> Self {
        let lines = file.source.line_of(range.start)..=file.source.line_of(range.end);
        Self { file: file_name(file.path()).to_owned(), lines }
    }

    /// `frame` is `File.java:12`.
    pub(crate) fn hold(&self, frame: &str) -> bool {
        frame.rsplit_once(':').is_some_and(|(file, line)| {
            file == self.file && line.parse().is_ok_and(|line| self.lines.contains(&line))
        })
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) struct Versions {
    /// Before and after. Both hold the same files.
    pub(crate) files: [Vec<FileChange>; 2],
    /// For each finding of each case; none for one that can have no witness.
    pub(crate) watches: Vec<Vec<Option<Watch>>>,
    /// The cases whose patches have a probe.
    pub(crate) probed: BTreeSet<usize>,
    /// The names of the fields that the patches add, remove or declare otherwise.
    pub(crate) redeclared: BTreeSet<String>,
}

impl Versions {
    pub(crate) fn new(
        sources: &BTreeMap<&str, &Arc<File>>,
        cases: &[&Case],
    ) -> Result<Self, Error> {
        let mut versions = Self {
            files: Default::default(),
            watches: cases.iter().map(|case| vec![None; case.findings.len()]).collect(),
            probed: BTreeSet::new(),
            redeclared: BTreeSet::new(),
        };
        let paths: BTreeSet<_> = cases.iter().flat_map(|case| case.files()).collect();
        for (number, before) in paths.iter().filter_map(|path| sources.get(path)).enumerate() {
            versions.add(sources, cases, before, &format!("RestitchWatch{number}"))?;
        }
        Ok(versions)
    }

    fn add(
        &mut self,
        sources: &BTreeMap<&str, &Arc<File>>,
        cases: &[&Case],
        before: &Arc<File>,
        relay: &str,
    ) -> Result<(), Error> {
        let fixes: Vec<(usize, &Fix)> =
            cases.iter().enumerate().filter_map(|(at, case)| Some((at, case.fix?))).collect();
        let (patched, changes) = apply_fixes(&before.source, &fixes)?;
        let after = restitch_syntax::lower(Arc::new(patched.clone()))
            .unwrap_or_else(|_| File::empty(Arc::new(patched)));
        let in_patches = probe_file(&after, &changes, &mut |site| {
            self.probed.insert(site.patch);
            format!("{relay}.see({}, true)", site.patch)
        });
        let mut wraps = [Vec::new(), in_patches];
        let findings = cases.iter().enumerate().flat_map(|(at, case)| {
            case.findings.iter().enumerate().map(move |(index, finding)| (at, index, *finding))
        });
        for (number, (case, index, finding)) in findings.enumerate() {
            let is_wanted = matches!(finding.kind, Kind::Null | Kind::Leak)
                && finding.location.file == before.path();
            let Some(site) = before.expr_at(finding.location.range).filter(|_| is_wanted) else {
                continue;
            };
            let probe = cases.len() + number;
            let sites = [(&**before, Some(site)), (&after, counterpart(before, site, &after))];
            let probes = sites.map(|(file, site)| wrap(file, site?, relay, probe));
            let is_probed = probes.each_ref().map(Option::is_some);
            wraps.iter_mut().zip(probes).for_each(|(wraps, probe)| wraps.extend(probe));
            let statement = statement_lines(before, site);
            let last_use = last_use(sources, finding).unwrap_or_else(|| statement.clone());
            self.watches[case][index] = Some(Watch {
                kind: finding.kind,
                probe,
                is_probed,
                was_dead: is_behind_own_test(before, site),
                statement,
                last_use,
            });
        }
        self.redeclared.extend(redeclared(before, &after));
        let sources: [&SourceFile; 2] = [&before.source, &after.source];
        for ((files, source), wraps) in self.files.iter_mut().zip(sources).zip(wraps) {
            files.push(FileChange::of(&plant(
                source,
                &wraps,
                &relay_type(source.language(), relay),
            ))?);
        }
        Ok(())
    }
}

/// The type through which probes report to the harness.
fn relay_type(language: Language, name: &str) -> String {
    match language {
        Language::Java => format!(
            "final class {name} {{ @SuppressWarnings(\"unchecked\") static <T> T see(int probe, T value) {{ \
             ((java.util.function.BiConsumer<Integer, Object>) {name}.class.getClassLoader()).accept(probe, value); \
             return value; }} }}\n"
        ),
        Language::CSharp => format!(
            "internal static class {name} {{ internal static T see<T>(int probe, T value) {{ \
             ((global::System.Action<int, object>)global::System.AppDomain.CurrentDomain.GetData(\"restitch\"))(probe, value); \
             return value; }} }}\n"
        ),
    }
}

/// Passes the value of `site` through a probe. None where it is assigned to, or may have no value.
fn wrap(file: &File, site: ExprId, relay: &str, probe: usize) -> Option<Wrap> {
    let is_call = matches!(file[site].kind, ExprKind::Call(_) | ExprKind::Invoke { .. });
    let mut type_argument = String::new();
    let is_value = match Parents::new(file).of(site)? {
        Node::Stmt(stmt) => match &file[stmt].kind {
            StmtKind::Declare { variables, .. } => {
                let declared = variables.first().and_then(|it| file[it.local].ty.as_ref());
                if let Some(ty) = declared.filter(|_| has_no_type(file, site)) {
                    type_argument = format!("<{}>", file.source.slice(ty.range));
                }
                true
            }
            StmtKind::Expr(_) => matches!(file[site].kind, ExprKind::New(_)),
            // The body of a lambda may be a call that returns nothing.
            _ => !is_call || file[stmt].range != file[site].range,
        },
        Node::Expr(parent) => match &file[parent].kind {
            ExprKind::Assign { target, .. } => *target != site,
            ExprKind::Unary { op, .. } => {
                matches!(op, UnaryOp::Not | UnaryOp::Negate | UnaryOp::AssertNotNull)
            }
            ExprKind::Await(_) => false,
            ExprKind::Call(call) => {
                call.args.iter().all(|it| it.value != site || it.mode == ArgMode::Value)
            }
            _ => true,
        },
    };
    // A probe would end the chain that `?.` cuts short.
    let is_in_chain = file.text(site).contains("?.") && !file.text(site).ends_with(')');
    let is_typed = !has_no_type(file, site) || !type_argument.is_empty();
    (is_value && is_typed && !is_in_chain)
        .then(|| Wrap::new(file[site].range, format!("{relay}.see{type_argument}({probe}, "), ")"))
}

/// `null`, `default` and `new()` take their type from where they stand.
fn has_no_type(file: &File, expr: ExprId) -> bool {
    match &file[expr].kind {
        ExprKind::Literal(_) => true,
        ExprKind::New(new) => new.ty.is_none(),
        _ => false,
    }
}

/// The expression that `site` has become: the one with its text and its use, in its member.
fn counterpart(before: &File, site: ExprId, after: &File) -> Option<ExprId> {
    let key = |file: &File, expr: ExprId| {
        let member = outermost_member(file, file[expr].range).map(|it| &file[it]);
        let used_as = match Parents::new(file).of(expr) {
            Some(Node::Expr(parent)) => match &file[parent].kind {
                ExprKind::Member { name, conditional: false, .. } => Some(*name),
                ExprKind::Call(call) if !call.conditional => Some(call.name),
                _ => None,
            },
            _ => None,
        };
        (member.map(|it| (it.name, it.params.len(), file[it.owner].name)), used_as)
    };
    let ((member, used_as), kind) = (key(before, site), discriminant(&before[site].kind));
    let is_variable = matches!(before[site].kind, ExprKind::Local(_) | ExprKind::Name(_));
    [words, callee].into_iter().find_map(|spelling| {
        let wanted = spelling(before, site)?;
        let [old, new] = [before, after].map(|file| {
            let alike = file.exprs.iter().filter(|(_, it)| discriminant(&it.kind) == kind);
            let mut twins: Vec<_> = alike.map(|(id, _)| id).collect();
            twins.retain(|&id| spelling(file, id).as_ref() == Some(&wanted));
            twins.retain(|&id| {
                key(file, id).0 == member && (!is_variable || key(file, id).1 == used_as)
            });
            twins.sort_by_key(|&id| file[id].range);
            twins
        });
        let position = old.iter().position(|&id| id == site)?;
        new.get(position).copied().filter(|_| old.len() == new.len())
    })
}

fn words(file: &File, expr: ExprId) -> Option<String> {
    Some(file.text(expr).split_whitespace().collect())
}

/// What stays of a call whose arguments a patch has changed.
fn callee(file: &File, expr: ExprId) -> Option<String> {
    match &file[expr].kind {
        ExprKind::Call(call) => Some(call.name.to_string()),
        ExprKind::New(new) => Some(new.ty.as_ref()?.name.to_string()),
        _ => None,
    }
}

/// Whether `site` stands where only a null can come, as the second `x` of `x == null && x.isEmpty()`.
fn is_behind_own_test(file: &File, site: ExprId) -> bool {
    let is_null = |expr: ExprId| matches!(file[expr].kind, ExprKind::Literal(Literal::Null));
    Parents::new(file).ancestors(site).any(|node| {
        let Node::Expr(expr) = node else { return false };
        let ExprKind::Binary { op: joint, left: test, right } = file[expr].kind else {
            return false;
        };
        let ExprKind::Binary { op, left: a, right: b } = file[file.peel(test)].kind else {
            return false;
        };
        matches!((op, joint), (BinaryOp::Eq, BinaryOp::And) | (BinaryOp::Ne, BinaryOp::Or))
            && file[right].range.contains(file[site].range)
            && [(a, b), (b, a)].iter().any(|&(a, b)| file.text(a) == file.text(site) && is_null(b))
    })
}

fn statement_lines(file: &File, site: ExprId) -> Lines {
    let statement = Parents::new(file).statement_of(site);
    Lines::of(file, statement.map_or(file[site].range, |stmt| file[stmt].range))
}

fn last_use(sources: &BTreeMap<&str, &Arc<File>>, finding: &Finding) -> Option<Lines> {
    let location = &finding.trace.last()?.location;
    let file = sources.get(location.file.as_str())?;
    Some(statement_lines(file, file.expr_at(location.range)?))
}

fn redeclared(before: &File, after: &File) -> Vec<String> {
    let [old, new] = [before, after].map(|file| {
        let fields = file.fields.iter().map(|(_, it)| (it.name, file.source.slice(it.ty.range)));
        BTreeSet::from_iter(fields)
    });
    old.symmetric_difference(&new).map(|(name, _)| name.to_string()).collect()
}
