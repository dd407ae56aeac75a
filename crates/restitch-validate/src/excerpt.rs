//! Picks from a tool's output the lines that say what went wrong.

use crate::process::Output;

const MAX_LINES: usize = 20;
const MAX_LINE_CHARS: usize = 400;

/// Lines that follow every failure, and say nothing of this one.
const BOILERPLATE: &[&str] = &[
    "-> [Help",
    "After correcting the problems",
    "COMPILATION ERROR",
    "For more information about the errors",
    "Re-run Maven",
    "To see the full stack trace",
    "[Help 1] http",
    "mvn <",
    "mvn [args]",
];

/// How the command ended, then its errors, or else its last lines.
pub(crate) fn of(output: &Output) -> String {
    let text = without_colour(&output.text());
    let mut lines = errors(&text);
    if lines.is_empty() {
        lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(10).collect();
        lines.reverse();
    }
    let ending = match output.code {
        _ if output.timed_out => {
            let seconds = output.elapsed.as_secs();
            Some(format!("it ran past the time limit and was stopped after {seconds} s"))
        }
        Some(code) if lines.is_empty() => {
            Some(format!("it exited with {code} and printed nothing"))
        }
        None if lines.is_empty() => Some("a signal ended it".to_owned()),
        _ => None,
    };
    ending.into_iter().chain([shorten(lines)]).collect::<Vec<_>>().join("\n").trim().to_owned()
}

pub(crate) fn shorten<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let lines: Vec<&str> = lines.into_iter().collect();
    let cut = |line: &&str| line.trim_end().chars().take(MAX_LINE_CHARS).collect::<String>();
    let rest = lines.len().checked_sub(MAX_LINES + 1).map(|n| format!("({} more lines)", n + 1));
    lines.iter().take(MAX_LINES).map(cut).chain(rest).collect::<Vec<_>>().join("\n")
}

fn errors(text: &str) -> Vec<&str> {
    let mut found: Vec<&str> = Vec::new();
    let mut in_message = false;
    for line in text.lines() {
        let bare = line.strip_prefix("[ERROR]").map_or(line, str::trim_start);
        // MSBuild ends each error with its project.
        let bare =
            bare.strip_suffix("proj]").and_then(|l| Some(l.rsplit_once(" [")?.0)).unwrap_or(bare);
        let starts = line.starts_with("[ERROR]")
            || ["error:", ": error ", " error CS"].iter().any(|m| line.contains(m));
        let is_repeat = found.iter().any(|seen| seen.trim() == bare.trim());
        // javac quotes the source below an error, and Gradle explains below a heading.
        let continues = in_message
            && (line.starts_with([' ', '\t', '>']) || found.last() == Some(&"* What went wrong:"));
        in_message = !is_repeat && (starts || continues || line == "* What went wrong:");
        let is_noise = bare.trim().is_empty() || BOILERPLATE.iter().any(|b| bare.starts_with(b));
        if in_message && !is_noise && found.len() < 10 * MAX_LINES {
            found.push(bare);
        }
    }
    found
}

pub(crate) fn without_colour(text: &str) -> String {
    let mut parts = text.split('\x1b');
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| {
        part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
    });
    [first].into_iter().chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(stdout: &str) -> String {
        of(&Output { code: Some(1), stdout: stdout.to_owned(), ..Output::default() })
    }

    #[test]
    fn keeps_each_error_once_and_drops_the_rest() {
        let maven = "[INFO] Compiling\n[ERROR] COMPILATION ERROR : \n\
                     [\x1b[1;31mERROR\x1b[m] A.java:[3,5] cannot find symbol\n  symbol: x\n\
                     [INFO] 1 error\n[ERROR] A.java:[3,5] cannot find symbol\n[ERROR] -> [Help 1]";
        assert_eq!(excerpt(maven), "A.java:[3,5] cannot find symbol\n  symbol: x");
        let error = "A.cs(1,2): error CS1002: ; expected [A.csproj]\n";
        let dotnet = format!("  Restored\n{error}\nBuild FAILED.\n\n{error}    1 Error(s)");
        assert_eq!(excerpt(&dotnet), "A.cs(1,2): error CS1002: ; expected");
    }

    #[test]
    fn falls_back_on_the_last_lines_or_the_exit_code() {
        assert_eq!(excerpt("no rule\n\nstop"), "no rule\nstop");
        assert_eq!(excerpt(""), "it exited with 1 and printed nothing");
    }
}
