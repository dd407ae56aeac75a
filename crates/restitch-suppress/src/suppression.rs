//! What a file's comments, annotations and pragmas ask not to be told.

use std::collections::HashMap;

use restitch_core::{Finding, Kind, Location, TextRange};
use restitch_ir::{Annotation, File, Node, StmtKind};

pub(crate) const MARKER: &str = "restitch-ignore";
const ANNOTATIONS: [&str; 5] = [
    "SuppressWarnings",
    "SuppressFBWarnings",
    "SuppressLint",
    "SuppressMessage",
    "UnconditionalSuppressMessage",
];

/// Other tools' names for our kinds: whoever silenced those has already judged the code.
const ALIASES: [(Kind, &[&str]); 3] = [
    (
        Kind::Null,
        &[
            "NullAway",
            "ConstantConditions",
            "DataFlowIssue",
            "java:S2259",
            "squid:S2259",
            "CS8602",
            "CS8629",
        ],
    ),
    (
        Kind::Leak,
        &["resource", "StreamResourceLeak", "java:S2095", "squid:S2095", "CA2000", "CA2213"],
    ),
    (Kind::Race, &["GuardedBy", "IS2_INCONSISTENT_SYNC", "THREAD_SAFETY_VIOLATION"]),
];

#[derive(Debug, Clone)]
pub struct Suppression {
    name: String,
    pub(crate) covers: TextRange,
    /// Our own comment, if it is one. Only those can be stale: the rest also serve other tools.
    comment: Option<TextRange>,
}

/// A suppression comment that does nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StaleSuppression {
    pub location: Location,
    pub message: String,
}

impl Suppression {
    pub fn all_in(file: &File) -> Vec<Self> {
        let mut found = Vec::new();
        if file.source.text().contains(MARKER) {
            let extents = extents(file);
            for (comment, next) in comments_and_what_follows(file) {
                found.extend(of_comment(file, comment, || {
                    covered_by(file, comment, next, &extents)
                }));
            }
        }
        if file.source.text().contains("Suppress") {
            found.extend(of_annotations(file));
        }
        found.extend(of_pragmas(file));
        found
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it is written, or where what it annotates starts.
    pub fn start(&self) -> u32 {
        self.comment.unwrap_or(self.covers).start
    }

    pub fn hides(&self, finding: &Finding) -> bool {
        self.covers.contains_offset(finding.location.range.start)
            && self.names(finding.kind, &finding.rule)
    }

    /// Whether it is meant for restitch, or names one of its rules in another tool's words.
    pub fn may_hide(&self) -> bool {
        self.comment.is_some() || restitch_rules::all().any(|rule| self.names(rule.kind, rule.id))
    }

    pub(crate) fn names(&self, kind: Kind, rule: &str) -> bool {
        names_rule(&self.name, kind, rule) || is_alias(&self.name, kind)
    }

    /// What is wrong with it, given that it hides no built-in candidate.
    pub(crate) fn staleness(&self, file: &File) -> Option<StaleSuppression> {
        let (comment, name) = (self.comment?, self.name.as_str());
        let rule = restitch_rules::all().find(|rule| rule.id == name);
        let message = match rule.map(|rule| rule.kind).or(Kind::from_name(name)) {
            None if name.is_empty() => format!("`{MARKER}` names no rule, so it does nothing"),
            None if name.chars().all(|c| c.is_ascii_lowercase() || c == '-') && name != "all" => {
                format!("`{name}` is no rule; `restitch rules` lists them")
            }
            // These may be meant for the findings of a report or a profile.
            None | Some(Kind::Perf | Kind::Other) => return None,
            Some(_) => format!("no `{name}` finding is left here; remove the suppression"),
        };
        Some(StaleSuppression { location: Location::new(&file.source, comment), message })
    }
}

/// Whether `name` is that of the rule itself, of its kind, or of all.
pub fn names_rule(name: &str, kind: Kind, rule: &str) -> bool {
    let name = name.trim_start_matches("restitch:");
    ["all", "restitch", kind.name()].contains(&name)
        // An identifier of .NET cannot hold a hyphen, and has no case.
        || [rule, kind.code()].iter().any(|it| it.eq_ignore_ascii_case(&name.replace('_', "-")))
        || name == rule
}

/// Whether `name` is another tool's for a bug of this kind.
pub fn is_alias(name: &str, kind: Kind) -> bool {
    ALIASES.iter().any(|(of, names)| *of == kind && names.contains(&name))
}

/// `// restitch-ignore RULE, RULE: reason`, or `restitch-ignore-file`.
fn of_comment(
    file: &File,
    comment: TextRange,
    covered: impl FnOnce() -> TextRange,
) -> Vec<Suppression> {
    let text = file.source.slice(comment).trim_start_matches(['/', '*', ' ', '\t']);
    let Some(rest) = text.trim_end_matches("*/").strip_prefix(MARKER) else { return Vec::new() };
    let (rest, covers) = match rest.strip_prefix("-file") {
        Some(rest) => (rest, TextRange::new(0, u32::MAX)),
        None => (rest, covered()),
    };
    let mut names = Vec::new();
    for part in rest.trim_start_matches(':').split(',') {
        let mut words = part.split_whitespace();
        let word = words.next().unwrap_or_default();
        names.push(word.trim_end_matches(':').to_owned());
        if word.ends_with(':') || words.next().is_some() {
            break;
        }
    }
    names.into_iter().map(|name| Suppression { name, covers, comment: Some(comment) }).collect()
}

/// After code, a comment covers its own line; alone, the declaration or statement that follows.
/// Of a statement with a body it covers the first line only.
fn covered_by(file: &File, comment: TextRange, next: u32, extents: &Extents) -> TextRange {
    let source = &file.source;
    let line_at = |offset| source.line_range(source.line_of(offset)).unwrap_or(comment);
    let before = source.slice(TextRange::new(source.line_start(comment.start), comment.start));
    if !before.trim_end().is_empty() {
        return line_at(comment.start);
    }
    extents.get(&next).map_or(line_at(next), |extent| extent.cover(line_at(next)))
}

/// Each comment, and where the first code after it starts.
fn comments_and_what_follows(file: &File) -> Vec<(TextRange, u32)> {
    let (text, mut found) = (file.source.text(), Vec::<(TextRange, u32)>::new());
    for &comment in file.comments.iter().rev() {
        let next = (text.len() - text[comment.end as usize..].trim_start().len()) as u32;
        let further = found.last().filter(|(further, _)| further.start == next);
        found.push((comment, further.map_or(next, |&(_, code)| code)));
    }
    found.reverse();
    found
}

/// By its start, each declaration, and each statement without a body.
type Extents = HashMap<u32, TextRange>;

fn extents(file: &File) -> Extents {
    let simple = file.stmts.iter().filter(|&(id, _)| {
        let mut has_body = false;
        file.for_each_child(id, &mut |child| has_body |= matches!(child, Node::Stmt(_)));
        !has_body
    });
    let mut extents = Extents::new();
    for range in declarations(file).map(|(range, _)| range).chain(simple.map(|(_, it)| it.range)) {
        extents.entry(range.start).and_modify(|it| *it = it.cover(range)).or_insert(range);
    }
    extents
}

fn declarations(file: &File) -> impl Iterator<Item = (TextRange, &[Annotation])> {
    let types = file.types.iter().map(|(_, it)| (it.range, &*it.annotations));
    let fields = file.fields.iter().map(|(_, it)| (it.range, &*it.annotations));
    types.chain(fields).chain(file.methods.iter().map(|(_, it)| (it.range, &*it.annotations)))
}

fn of_annotations(file: &File) -> Vec<Suppression> {
    let mut marked = Vec::new();
    for (range, annotations) in declarations(file) {
        let marks = annotations.iter().filter(|mark| ANNOTATIONS.contains(&mark.name.as_str()));
        marked.extend(marks.map(|mark| (range, file.source.slice(mark.arguments))));
    }
    // A local variable's annotations are only in its text.
    for (_, stmt) in file.stmts.iter() {
        let StmtKind::Declare { variables, .. } = &stmt.kind else { continue };
        let Some(first) = variables.first() else { continue };
        let head = stmt.range.start as usize..file[first.local].name_range.start as usize;
        let head = file.source.text().get(head).unwrap_or_default();
        marked.extend(head.split_once("@SuppressWarnings").map(|(_, rest)| (stmt.range, rest)));
    }
    let mut found = Vec::new();
    for (covers, arguments) in marked {
        for quoted in arguments.split('"').skip(1).step_by(2) {
            // `SuppressMessage` writes `CA2000:Dispose objects before losing scope`.
            let titled = quoted.split_once(':').filter(|(id, _)| id.ends_with(char::is_numeric));
            let name = titled.map_or(quoted, |(id, _)| id).to_owned();
            found.push(Suppression { name, covers, comment: None });
        }
    }
    found
}

fn of_pragmas(file: &File) -> Vec<Suppression> {
    let (mut found, mut open) = (Vec::new(), HashMap::<String, Vec<usize>>::new());
    for &directive in &file.directives {
        let code = file.source.slice(directive).split("//").next().unwrap_or_default();
        let words: Vec<_> = code.split([' ', '\t', ',', '#']).filter(|w| !w.is_empty()).collect();
        let ["pragma", "warning", action, ids @ ..] = words.as_slice() else { continue };
        let full =
            |id: &&str| if id.parse::<u32>().is_ok() { format!("CS{id}") } else { (*id).into() };
        let names: Vec<String> = ids.iter().map(full).collect();
        if *action == "disable" {
            for name in if names.is_empty() { vec!["all".to_owned()] } else { names } {
                open.entry(name.clone()).or_default().push(found.len());
                let covers = TextRange::new(directive.end, u32::MAX);
                found.push(Suppression { name, covers, comment: None });
            }
        } else {
            let names = if names.is_empty() { open.keys().cloned().collect() } else { names };
            for index in names.iter().filter_map(|name| open.remove(name)).flatten() {
                found[index].covers.end = directive.start;
            }
        }
    }
    found
}
