//! The three prompts that InferFix is compared with.

use restitch_core::TextRange;
use restitch_knowledge::Entry;

use super::{Draft, Form, PromptOptions};
use crate::text::{excerpt, fenced, tidy};
use crate::{Task, estimate_tokens};

pub(super) fn demonstration(task: &Task, form: Form, examples: &[Entry]) -> Draft {
    let solved = examples.iter().map(|example| {
        let (before, after) = (tidy(&example.before), tidy(&example.after));
        format!("// Buggy method\n{before}\n// Fixed method\n{after}\n\n")
    });
    let text = format!(
        "{}// Buggy method\n{}\n// Fixed method\n",
        solved.collect::<String>(),
        task.method()
    );
    Draft { text, stem: task.stem(form) }
}

pub(super) fn completion(task: &Task, options: &PromptOptions) -> Draft {
    let (source, start) = (&task.file.source, task.target.range.start);
    let stem = excerpt(source, TextRange::new(start, task.buggy_lines.start));
    let mut room = options.tokens.saturating_sub(estimate_tokens(&stem));
    let above = source.slice(TextRange::new(0, source.line_start(start))).lines().rev();
    let mut above: Vec<&str> = above
        .take_while(|line| {
            room.checked_sub(estimate_tokens(line) + 1).map(|left| room = left).is_some()
        })
        .collect();
    above.reverse();
    let mut text = above.join("\n") + "\n";
    if options.form == Form::Chat {
        let code = fenced(task.file.language(), &(text + &stem));
        text =
            format!("Finish the last method without a bug, and answer with all of it.\n\n{code}");
    }
    Draft { text, stem }
}

pub(super) fn instruction(task: &Task, form: Form) -> Draft {
    let language = task.file.language();
    let text = format!(
        "This {} method has a bug. Write the fixed method, and nothing but its code.\n\n{}\n\n",
        language.name(),
        fenced(language, &task.method())
    );
    Draft { text, stem: task.stem(form) }
}
