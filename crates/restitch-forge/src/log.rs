//! The job's own log and summary page, which take what a read-only token cannot post.

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs, process};

use crate::summary::{Shown, summary};
use crate::{Introduced, Review, Runner};

/// Runners obey these wherever they stand in a line of the log.
const COMMANDS: [&str; 2] = ["##[", "##vso["];

/// Writes a warning for each introduced finding to `log`, and the patches to the job's summary.
pub fn annotate(runner: &Runner, review: &Review, log: &mut dyn Write) -> io::Result<()> {
    for finding in &review.introduced {
        writeln!(log, "{}", annotation(runner, finding))?;
    }
    let shown = vec![Shown::default(); review.introduced.len()];
    let page = summary(review, &shown).map_err(io::Error::other)?;
    match runner {
        Runner::GitHubActions { summary_file: Some(file) } => append(file, &page),
        Runner::AzurePipelines { temporary_folder } => {
            let folder = temporary_folder.clone().unwrap_or_else(env::temp_dir);
            let file = folder.join(format!("restitch-{}.md", process::id()));
            append(&file, &page)?;
            writeln!(log, "##vso[task.uploadsummary]{}", file.display())
        }
        _ => Ok(()),
    }
}

/// `text` with a backslash in whatever a runner would take for a command.
pub fn inert(text: &str) -> String {
    let line =
        |line: &str| match line.trim_start().starts_with("::") && line.matches("::").count() > 1 {
            true => line.replacen("::", ":\\:", 1),
            false => line.to_owned(),
        };
    break_commands(&text.split_inclusive(['\n', '\r']).map(line).collect::<String>(), "#\\#")
}

/// The same for JSON, whose value it keeps.
pub fn inert_json(json: &str) -> String {
    break_commands(json, "#\\u0023")
}

fn break_commands(text: &str, replacement: &str) -> String {
    let starts_command = |at: usize| {
        let opens = |word: &&str| {
            text.get(at..at + word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        COMMANDS.iter().any(opens)
    };
    let (mut broken, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices('#').filter(|(at, _)| starts_command(*at)) {
        broken.extend([&text[copied..at], replacement]);
        copied = at + 2;
    }
    broken + &text[copied..]
}

fn annotation(runner: &Runner, finding: &Introduced) -> String {
    let (site, line) = (&finding.site, finding.site.line);
    let escape = |text: &str, percent: &str, special: &str| {
        let escape = |c: char| match c {
            '%' => percent.to_owned(),
            _ if special.contains(c) || c == '\n' || c == '\r' => format!("%{:02X}", c as u8),
            _ if c.is_control() => " ".to_owned(),
            _ => c.to_string(),
        };
        break_commands(&text.chars().map(escape).collect::<String>(), "#\\#")
    };
    match runner {
        Runner::GitHubActions { .. } => {
            let [file, rule] = [&site.file, &finding.rule].map(|it| escape(it, "%25", ":,"));
            format!(
                "::warning file={file},line={line},title={rule}::{}",
                escape(&site.message, "%25", "")
            )
        }
        Runner::AzurePipelines { .. } => {
            let [file, rule] = [&site.file, &finding.rule].map(|it| escape(it, "%AZP25", ";]"));
            let properties =
                format!("type=warning;sourcepath={file};linenumber={line};code={rule}");
            format!("##vso[task.logissue {properties}]{}", escape(&site.message, "%AZP25", ""))
        }
        Runner::GitLabCi => {
            let text =
                format!("{}:{line}: warning: {} [{}]", site.file, site.message, finding.rule);
            text.replace(char::is_control, " ")
        }
    }
}

fn append(file: &Path, page: &str) -> io::Result<()> {
    writeln!(fs::File::options().append(true).create(true).open(file)?, "{page}")
}
