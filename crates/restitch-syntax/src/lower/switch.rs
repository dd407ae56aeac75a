//! The cases of a switch, in either language.

use restitch_core::TextRange;
use restitch_ir::{Case, ExprId, Pattern, StmtId};

use super::Lowerer;

/// What stands before a `:` or an arrow.
#[derive(Default)]
pub(super) struct Label {
    pub(super) patterns: Vec<Pattern>,
    pub(super) is_default: bool,
    pub(super) guard: Option<ExprId>,
}

#[derive(Default)]
pub(super) struct Cases(Vec<(Label, Box<[StmtId]>, bool, TextRange)>);

impl Cases {
    pub(super) fn finish(self) -> Box<[Case]> {
        let case = |(label, body, falls_through, range): (Label, _, _, _)| {
            let Label { patterns, is_default, guard } = label;
            Case { patterns: patterns.into(), is_default, guard, body, falls_through, range }
        };
        self.0.into_iter().map(case).collect()
    }
}

impl Lowerer {
    /// Adds a case. Unguarded labels that stand together become one.
    pub(super) fn add_case(
        &mut self,
        cases: &mut Cases,
        (mut range, falls_through): (TextRange, bool),
        label: impl FnOnce(&mut Self) -> Label,
        body: impl FnOnce(&mut Self) -> Box<[StmtId]>,
    ) {
        let before_label = self.scopes.mark();
        let mut label = label(self);
        let before_body = self.scopes.mark();
        let body = body(self);
        if falls_through {
            // A variable declared under one label is in scope under the later ones.
            self.scopes.leave_between(before_label, before_body);
        } else {
            self.scopes.leave(before_label);
        }
        let joins = falls_through && label.guard.is_none();
        let bare =
            cases.0.pop_if(|(last, body, ..)| joins && body.is_empty() && last.guard.is_none());
        if let Some((mut earlier, _, _, start)) = bare {
            earlier.patterns.append(&mut label.patterns);
            earlier.is_default |= label.is_default;
            (label, range) = (earlier, start.cover(range));
        }
        cases.0.push((label, body, falls_through, range));
    }
}
