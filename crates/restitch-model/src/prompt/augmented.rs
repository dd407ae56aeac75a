//! InferFix's prompt: similar fixes, the bug's type, the file's outline, focal methods, and the
//! buggy method with markers. The trace, the language level, the doc comment, the callers and the
//! fields' writers are added.

use restitch_core::diff::changed_lines;
use restitch_core::{Kind, Language, TextRange};
use restitch_knowledge::Entry;

use super::outline::Outline;
use super::{Draft, END_BUG, Form, Part, PromptOptions, START_BUG, SYSTEM};
use crate::listing::{Listing, Section};
use crate::member::{doc_words, documented};
use crate::text::{abridge, excerpt, fenced, file_name, outdent, prefix_lines, tidy};
use crate::{Task, estimate_tokens};

const TRACE_STEPS: usize = 10;
const HINT_LINES: usize = 24;
pub(super) const FOCAL_METHODS: usize = 4;
const DOC_CHARACTERS: usize = 1000;
const OTHER_FINDINGS: usize = 6;
/// For the callers, and for each field's writers.
const SECTION_TOKENS: usize = 300;
/// For the headings and fences around the parts.
const FRAME_TOKENS: usize = 70;

/// The tokens that context may still take.
pub(super) struct Budget(pub(super) usize);

impl Budget {
    /// Whether `text` fits; if so, it is paid for.
    pub(super) fn take(&mut self, text: &str) -> bool {
        self.0.checked_sub(estimate_tokens(text) + 1).map(|left| self.0 = left).is_some()
    }
}

pub(super) fn draft(task: &Task, options: &PromptOptions, hints: &[Entry]) -> Draft {
    let has = |part| !options.without.contains(&part);
    let stem = task.stem(options.form);
    let method = if has(Part::Markers) { marked_method(task) } else { task.method() };
    let mut facts: Vec<String> = has(Part::BugType).then(|| bug_type(task)).into_iter().collect();
    facts.extend(other_findings(task).filter(|_| has(Part::BugType)));
    facts.extend(level(task).filter(|_| has(Part::Level)));
    let frame = if options.form == Form::Chat { SYSTEM } else { &stem };
    let fixed = estimate_tokens(&[frame, &method, &facts.join("\n")].join("\n")) + FRAME_TOKENS;
    let mut budget = Budget(options.tokens.saturating_sub(fixed));

    // The parts claim the budget in this order, which is not the order in which they are shown.
    facts.extend(trace(task).filter(|trace| has(Part::Trace) && budget.take(trace)));
    facts.extend(doc_comment(task).filter(|doc| has(Part::Doc) && budget.take(doc)));
    let mut outline = has(Part::Outline).then(|| Outline::of(task, has(Part::Focal)));
    outline.iter_mut().for_each(|outline| outline.add_essentials(&mut budget));
    let focal = focal_methods(task).filter(|method| has(Part::Focal) && budget.take(method));
    let focal: Vec<String> = focal.take(FOCAL_METHODS).collect();
    let callers = [&task.callers].into_iter().filter(|_| has(Part::Callers));
    let writers = task.writers.iter().filter(|_| has(Part::Writers));
    let elsewhere = listed(task, writers.chain(callers), &mut budget);
    let hints = hints.iter().map(hint).filter(|hint| has(Part::Hints) && budget.take(hint));
    let hints: Vec<String> = hints.collect();
    outline.iter_mut().for_each(|outline| outline.add_rest(&mut budget));

    let code = |heading: &str, code: &str| match options.form {
        _ if code.is_empty() => String::new(),
        Form::Chat => format!("{heading}:\n{}\n\n", fenced(task.file.language(), code)),
        Form::Completion => format!("// {heading}\n{code}\n\n"),
    };
    let facts = match options.form {
        _ if facts.is_empty() => String::new(),
        Form::Chat => facts.join("\n") + "\n\n",
        Form::Completion => prefix_lines("// ", &facts.join("\n")) + "\n\n",
    };
    let mut text: String =
        hints.iter().map(|hint| code("Structurally similar fix", hint)).collect();
    text += &facts;
    let outline = outline.map(|outline| outline.to_string()).unwrap_or_default();
    text += &code(&format!("Outline of {}", file_name(task.file.path())), &outline);
    text += &code("Focal methods", &focal.join("\n\n"));
    text += &match options.form {
        Form::Completion => code("Elsewhere", &prefix_lines("// ", &elsewhere)),
        Form::Chat => code("Elsewhere, with line numbers and not to be changed", &elsewhere),
    };
    text += &code("Buggy method", &method);
    match options.form {
        Form::Chat => text.truncate(text.trim_end().len()),
        Form::Completion => text += "// Fixed method\n",
    }
    Draft { text, stem }
}

/// The sections that show anything but the buggy method.
fn listed<'a>(
    task: &Task,
    sections: impl Iterator<Item = &'a Section>,
    budget: &mut Budget,
) -> String {
    let (source, range, mut listing) = (&task.file.source, task.target.range, Listing::default());
    (source.line_of(range.start)..=source.line_of(range.end))
        .for_each(|it| listing.note(source.path(), it));
    let shown = sections.filter(|section| !section.is_empty()).filter_map(|section| {
        let text = listing.show(section, SECTION_TOKENS.min(budget.0.saturating_sub(40)));
        (text.contains("\n# ") && budget.take(&text)).then_some(text)
    });
    shown.collect::<String>().trim_end().to_owned()
}

fn doc_comment(task: &Task) -> Option<String> {
    let words = doc_words(&task.file, task.target.range, DOC_CHARACTERS)?;
    Some(format!("The method's doc comment: {words}"))
}

pub(super) fn other_findings(task: &Task) -> Option<String> {
    let others = task.others.iter().take(OTHER_FINDINGS);
    let list: String = others
        .map(|(message, code)| format!("\n- `{}`: {}", abridge(code, 100), abridge(message, 300)))
        .collect();
    (!list.is_empty()).then(|| format!("Also reported here; mend those that are real too:{list}"))
}

fn marked_method(task: &Task) -> String {
    let (source, whole, lines) = (&task.file.source, task.target.range, task.buggy_lines);
    let indent = source.indent_at(lines.start);
    let text = format!(
        "{}{START_BUG}\n{indent}{}\n{indent}{END_BUG}{}",
        source.slice(TextRange::new(whole.start, lines.start)),
        source.slice(lines),
        source.slice(TextRange::new(lines.end, whole.end)),
    );
    outdent(&text, source.indent_at(whole.start))
}

fn bug_type(task: &Task) -> String {
    let finding = &task.finding;
    let name = match finding.kind {
        Kind::Null => "NULL_DEREFERENCE",
        Kind::Leak => "RESOURCE_LEAK",
        Kind::Race => "THREAD_SAFETY_VIOLATION",
        Kind::Perf => "PERFORMANCE",
        Kind::Other => &finding.rule,
    };
    format!("Bug type: {}\n{}", abridge(name, 100), report(task))
}

pub(super) fn report(task: &Task) -> String {
    format!("Report: {}", abridge(&task.finding.message, 600))
}

pub(super) fn level(task: &Task) -> Option<String> {
    let (language, level) = (task.file.language(), task.level);
    let mut facts =
        Vec::from_iter(level.version.map(|version| format!("{} {version}", language.name())));
    if language == Language::CSharp {
        facts.extend(level.runtime.map(|runtime| match runtime {
            0 => ".NET Framework or .NET Standard 2.0".to_owned(),
            3 => ".NET Standard 2.1".to_owned(),
            _ => format!(".NET {runtime}"),
        }));
        facts.extend(level.nullable.then(|| "nullable reference types on".to_owned()));
    }
    (!facts.is_empty()).then(|| format!("Language level: {}", facts.join(", ")))
}

/// A long trace keeps its two ends: the cause and the fault.
fn trace(task: &Task) -> Option<String> {
    let steps = task.finding.trace.iter().zip(&task.traced_lines).map(|(step, code)| {
        let place = format!("{}:{}", file_name(&step.location.file), step.location.line);
        let code = code.as_deref().map(|code| format!(" `{}`", abridge(code, 100)));
        format!("- {place}: {}{}", abridge(&step.message, 150), code.unwrap_or_default())
    });
    let mut steps: Vec<String> = steps.collect();
    steps.dedup();
    if steps.len() > TRACE_STEPS {
        steps.splice(TRACE_STEPS / 2..steps.len() - TRACE_STEPS / 2, ["- ...".to_owned()]);
    }
    (!steps.is_empty()).then(|| format!("Trace:\n{}", steps.join("\n")))
}

pub(super) fn focal_methods(task: &Task) -> impl Iterator<Item = String> {
    task.focal.iter().map(|(file, member)| {
        let code = excerpt(&file.source, documented(file, member.range));
        format!("// In {}\n{code}", file[member.owner].name)
    })
}

/// The fixed method; of a long one, the part from just before its first change.
fn hint(entry: &Entry) -> String {
    let after = tidy(&entry.after);
    let lines: Vec<&str> = after.lines().collect();
    if lines.len() <= HINT_LINES {
        return after;
    }
    let flat = |method: &str| {
        tidy(method).lines().map(|line| line.trim().to_owned() + "\n").collect::<String>()
    };
    let changes = changed_lines(&flat(&entry.before), &flat(&entry.after));
    let first = changes.first().map_or(0, |change| change.new.start.saturating_sub(3));
    let first = first.min(lines.len() - HINT_LINES);
    lines[first..first + HINT_LINES].join("\n")
}
