//! A table that says which rows of a data set are real fixes.

use std::collections::HashMap;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LabelsError {
    #[error("its first line names no `{0}` column; the columns are separated by tabs")]
    NoColumn(&'static str),
    #[error("line {line} has no valid `{column}`; expected {expected}")]
    Value { line: usize, column: &'static str, expected: &'static str },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Label {
    /// Its `split` is anything but `train`.
    pub is_held_out: bool,
    /// The commit adds a remedy for the report.
    pub is_genuine: bool,
    /// It does little else.
    pub is_focused: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Labels(HashMap<String, Label>);

impl Labels {
    /// Tab-separated, with a header. Other columns than these four are ignored.
    pub fn parse(text: &str) -> Result<Self, LabelsError> {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let header = lines.next().map_or("", |(_, line)| line);
        let column = |name| {
            let at = header.split('\t').position(|own| own.trim() == name);
            at.map(|at| (name, at)).ok_or(LabelsError::NoColumn(name))
        };
        let (id, split) = (column("id")?, column("split")?);
        let (genuine, focused) = (column("genuine")?, column("focused")?);
        let row = |(line, text): (usize, &str)| {
            let cell = |at| text.split('\t').nth(at).map(str::trim).filter(|it| !it.is_empty());
            let word = |(column, at)| {
                cell(at).ok_or(LabelsError::Value { line, column, expected: "a name" })
            };
            let flag = |(column, at)| match cell(at) {
                Some(digit @ ("0" | "1")) => Ok(digit == "1"),
                _ => Err(LabelsError::Value { line, column, expected: "0 or 1" }),
            };
            let label = Label {
                is_held_out: word(split)? != "train",
                is_genuine: flag(genuine)?,
                is_focused: flag(focused)?,
            };
            Ok((word(id)?.to_owned(), label))
        };
        lines.map(row).collect::<Result<_, _>>().map(Self)
    }

    /// `id` is `LANGUAGE/PROJECT/NUMBER`.
    pub fn get(&self, id: &str) -> Option<Label> {
        self.0.get(id).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_found_by_name_in_a_file_saved_on_windows() {
        let text = "focused\tid\tnote\tsplit\tgenuine\r\n0\tjava/p/1\t-\tdev\t1\r\n\r\n";
        let labels = Labels::parse(text).unwrap();
        let label = Label { is_held_out: true, is_genuine: true, is_focused: false };
        assert_eq!((labels.get("java/p/1"), labels.get("java/p/2")), (Some(label), None));
    }

    #[test]
    fn a_fault_names_its_column_and_line() {
        assert_eq!(Labels::parse("id,split,genuine,focused"), Err(LabelsError::NoColumn("id")));
        let error = Labels::parse("id\tsplit\tgenuine\tfocused\na\tdev\tyes\t0").unwrap_err();
        assert_eq!(error.to_string(), "line 2 has no valid `genuine`; expected 0 or 1");
    }
}
