//! RAPGen's prompt, and the three that it is compared with.

use restitch_knowledge::Entry;
use restitch_knowledge::speed::Instruction;

use super::augmented::{Budget, FOCAL_METHODS, focal_methods, level, other_findings, report};
use super::outline::Outline;
use super::{Draft, Form, Hints, Part, PromptOptions, Style};
use crate::text::{abridge, fenced, tidy};
use crate::{Task, estimate_tokens};

pub(super) fn draft(task: &Task, options: &PromptOptions, hints: &Hints) -> Draft {
    let example = hints.fixes.first().filter(|_| options.style == Style::OneShot);
    let message = match options.style {
        Style::Rapgen => hints.instruction.to_string(),
        Style::Reasoning => {
            let call = hints.hot_call.clone().unwrap_or_else(|| hot_line(task));
            format!("{call} is on the hot-path in the above method. We can do better by")
        }
        _ => Instruction::default().to_string(),
    };
    match options.form {
        Form::Chat => Draft { text: chat(task, options, example, &message), stem: String::new() },
        Form::Completion => completion(task, options.style, example, &message),
    }
}

fn completion(task: &Task, style: Style, example: Option<&Entry>, message: &str) -> Draft {
    let (method, stem) = (commented(&task.method()), task.stem(Form::Completion));
    match example {
        Some(Entry { before, after, .. }) => {
            Draft { text: format!("{}{}\n\n{method}", commented(&tidy(before)), tidy(after)), stem }
        }
        // The model ends the comment with its reasoning, and goes on to the method.
        None if style == Style::Reasoning => {
            Draft { text: format!("{method}/* PERF: {}", inert(message)), stem: String::new() }
        }
        None => Draft { text: format!("{method}/* PERF: {message} */\n"), stem },
    }
}

/// A chat model is also told what the papers' templates have no place for.
fn chat(task: &Task, options: &PromptOptions, example: Option<&Entry>, message: &str) -> String {
    let code = |code: &str| fenced(task.file.language(), code);
    let mut parts = Vec::from_iter(example.map(|Entry { before, after, .. }| {
        format!(
            "This method:\n{}\nwas made faster as:\n{}",
            code(&tidy(before)),
            code(&tidy(after))
        )
    }));
    let has = |part| !options.without.contains(&part);
    let is_rapgen = options.style == Style::Rapgen;
    if is_rapgen {
        parts.extend(
            surroundings(task, options).map(|(title, it)| format!("{title}:\n{}", code(&it))),
        );
    }
    parts.push(code(&task.method()));
    let facts = [
        (is_rapgen && has(Part::Markers)).then(|| format!("Hot line: `{}`", hot_line(task))),
        (is_rapgen && has(Part::BugType)).then(|| report(task)),
        other_findings(task).filter(|_| is_rapgen && has(Part::BugType)),
        level(task).filter(|_| has(Part::Level)),
        Some(format!("PERF: {message}")),
    ];
    parts.push(facts.into_iter().flatten().collect::<Vec<_>>().join("\n"));
    let close = if options.style == Style::Reasoning {
        "... (finish this sentence, then give the method)"
    } else {
        ""
    };
    parts.join("\n\n") + close
}

/// The fields that the method names, and what its hot line calls. Their types decide what is slow.
fn surroundings(
    task: &Task,
    options: &PromptOptions,
) -> impl Iterator<Item = (&'static str, String)> {
    const FRAME_TOKENS: usize = 250;
    let has = |part| !options.without.contains(&part);
    let fixed = estimate_tokens(&task.method()) + FRAME_TOKENS;
    let mut budget = Budget(options.tokens.saturating_sub(fixed));
    let mut outline = has(Part::Outline).then(|| Outline::of(task, has(Part::Focal)));
    outline.iter_mut().for_each(|outline| outline.add_essentials(&mut budget));
    let callees = focal_methods(task).filter(|method| has(Part::Focal) && budget.take(method));
    let callees = callees.take(FOCAL_METHODS).collect::<Vec<_>>().join("\n\n");
    let outline = outline.map(|outline| outline.to_string()).unwrap_or_default();
    [("Its class", outline), ("It calls", callees)].into_iter().filter(|(_, code)| !code.is_empty())
}

fn hot_line(task: &Task) -> String {
    abridge(task.file.source.slice(task.buggy_lines), 200)
}

fn commented(method: &str) -> String {
    format!("/*\n{}\n*/\n", inert(method))
}

/// Text that cannot end the comment around it.
fn inert(text: &str) -> String {
    text.replace("*/", "* /")
}
