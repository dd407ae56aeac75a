//! Searches of a collection with one test give one answer: where `Any(p)` holds,
//! `FirstOrDefault(p)` finds an element.

use restitch_ir::{ExprId, ExprKind, LocalId, Name};

use super::Site;
use crate::flow::Flow;
use crate::flow::state::{Key, State};
use crate::flow::symbols::{Sym, Term};

impl Flow<'_> {
    pub(super) fn has_match(&mut self, state: &mut State, site: &Site<'_>) -> Option<Sym> {
        let key = self.search_key(state, site)?;
        let answer = state.stored(key).unwrap_or_else(|| self.fresh(0));
        state.store(key, answer);
        Some(answer)
    }

    /// Whether the path has found that some element passes the test of this search.
    pub(super) fn is_known_to_match(&mut self, state: &State, site: &Site<'_>) -> bool {
        let answer = self.search_key(state, site).and_then(|key| state.stored(key));
        answer.is_some_and(|answer| state.decide(&self.symbols, answer) == Some(true))
    }

    /// A test is a delegate, or the code of a lambda with the values that it captures.
    fn search_key(&mut self, state: &State, site: &Site<'_>) -> Option<Key> {
        let (test, argument) = site.input(1).filter(|_| site.inputs.len() == 2)?;
        let lambda = self.file.peel(argument.expr);
        let (code, inputs) = match self.file[lambda].kind {
            ExprKind::Lambda(_) => {
                let (code, captured) = self.without_variables(lambda);
                let value = |&local| Some(state.vars[self.body.var_of(local)?.index()]);
                (code, captured.iter().map(value).collect::<Option<_>>()?)
            }
            _ => (Name::default(), vec![test]),
        };
        let input = |at: usize| inputs.get(at).copied().unwrap_or(Sym::NONE);
        (inputs.len() <= 2).then(|| Key {
            object: site.receiver(),
            member: self.symbols.intern(Term::Text(code)),
            args: Some([input(0), input(1)]),
        })
    }

    /// The body of `lambda` with numbers for its variables, and those of them that it captures.
    fn without_variables(&self, lambda: ExprId) -> (Name, Vec<LocalId>) {
        let (file, whole) = (self.file, self.file.range(lambda));
        let mut exprs = file.exprs_in(lambda);
        exprs.retain(|&expr| expr != lambda);
        exprs.sort_by_key(|&expr| file.range(expr));
        let mut copied = exprs.first().map_or(whole.end, |&first| file.range(first).start);
        let (mut code, mut variables) = (String::new(), Vec::new());
        let text =
            |start: u32, end: u32| &file.source.text()[start as usize..end.max(start) as usize];
        for expr in exprs {
            let ExprKind::Local(local) = file[expr].kind else { continue };
            let number = variables.iter().position(|&it| it == local).unwrap_or_else(|| {
                variables.push(local);
                variables.len() - 1
            });
            let sigil = if whole.contains(file[local].name_range) { '#' } else { '$' };
            code += &format!("{}{sigil}{number}", text(copied, file.range(expr).start));
            copied = file.range(expr).end;
        }
        code += text(copied, whole.end);
        variables.retain(|&local| !whole.contains(file[local].name_range));
        (code.as_str().into(), variables)
    }
}
