//! Everything in a file that keeps findings from being shown, with what each hides.

use restitch_core::{Finding, Location, TextRange};
use restitch_suppress::Suppression;
use restitch_suppress::{is_generated, marked_ranges};

use crate::{Engine, guarded};

/// A suppression, or a mark of generated code.
#[derive(Debug, Clone)]
pub struct Muting {
    pub location: Location,
    /// "a suppression of `resource-leak`"
    pub description: String,
    /// Whether it is worth mention though it hides nothing yet. `@SuppressWarnings("unchecked")`
    /// and a clean generated file are not.
    pub may_hide: bool,
    /// Each finding is listed under its first muting only.
    pub hidden: Vec<Finding>,
}

impl Engine {
    pub fn mutings(&self, path: &str) -> Vec<Muting> {
        let project = self.analysis().project();
        let Some((file, id)) = self.file(path).zip(project.file_id(path)) else {
            return Vec::new();
        };
        let whole = is_generated(file).then(|| TextRange::new(0, file.source.text().len() as u32));
        let marks: Vec<_> = whole.into_iter().chain(marked_ranges(file)).collect();
        let suppressions = Suppression::all_in(file);
        if marks.is_empty() && suppressions.is_empty() {
            return Vec::new();
        }
        let mut left = guarded(|| restitch_rules::check(self.analysis(), id)).unwrap_or_default();
        let at = |offset| Location::new(&file.source, TextRange::empty(offset));
        let mut mutings = Vec::new();
        for range in marks {
            mutings.push(Muting {
                location: at(range.start),
                description: "a mark of generated code".to_owned(),
                may_hide: false,
                hidden: left.extract_if(.., |it| range.contains(it.location.range)).collect(),
            });
        }
        for suppression in suppressions {
            mutings.push(Muting {
                location: at(suppression.start()),
                description: format!("a suppression of `{}`", suppression.name()),
                may_hide: suppression.may_hide(),
                hidden: left.extract_if(.., |it| suppression.hides(it)).collect(),
            });
        }
        mutings
    }
}
