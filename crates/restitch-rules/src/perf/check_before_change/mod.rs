//! A set or dictionary is asked for a key just before a call that would tell the same.

use restitch_analysis::SpeedList;
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprId, StmtId, StmtKind};

use super::proof::finish;
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const TESTS: &[&str] = &["contains", "Contains", "ContainsKey"];
const FIRST_WITH_TRY_ADD: u8 = 3;

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "check-before-change",
        "A key is looked for just before it is added or removed",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, TESTS),
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let file = spot.file;
    let test = shapes::called(file, spot.expr, TESTS, 1)?;
    let is_map = test.name == "ContainsKey" && spot.has_type(test.receiver, &["Dictionary"]);
    let (whole, is_positive) = spot.with_not(test.expr);
    let StmtKind::If { condition, then, otherwise } = file[spot.stmt].kind else { return None };
    if condition != whole || !(is_map || spot.has_type_in(SpeedList::Sets, test.receiver)) {
        return None;
    }
    let (siblings, at) = spot.list_around(spot.stmt);
    let after_exit = siblings.get(at + 1).copied().filter(|_| !spot.completes(then));
    let branches = [(Some(then), is_positive), (otherwise.or(after_exit), !is_positive)];
    let (stmt, change, is_present) = branches.into_iter().find_map(|(branch, is_present)| {
        let first = *spot.statements(branch?).first()?;
        let names: &[&str] = if is_present { &["remove", "Remove"] } else { &["add", "Add"] };
        let arity = if is_map && !is_present { 2 } else { 1 };
        let change = shapes::called(file, shapes::statement_expr(file, first)?, names, arity)?;
        let is_same = spot.same_path(change.receiver, test.receiver)
            && spot.same_value(change.args[0], test.args[0]);
        is_same.then_some((first, change, is_present))
    })?;
    let fix = rewrite(spot, whole, &change, stmt, is_present == is_positive);
    let message = format!("{} is searched twice for one key", spot.quote(test.receiver));
    Some(Waste::new(message, fix).related(vec![change.expr]))
}

/// `in_then` tells whether `change` runs when the condition holds.
fn rewrite(
    spot: &Spot,
    condition: ExprId,
    change: &Link,
    stmt: StmtId,
    in_then: bool,
) -> Result<Fix, Declined> {
    let file = spot.file;
    require(spot.effects(change.args[0]).is_pure(), "its key may differ the second time")?;
    let mut proof = spot.stock(change.receiver).and(spot.pure(&spot.effects(spot.expr)));
    let mut name = change.name;
    if let [_, value] = change.args[..] {
        require(spot.runtime() >= FIRST_WITH_TRY_ADD, "`TryAdd` is not in .NET Framework")?;
        let is_ready = spot.local_of(value).is_some() || spot.is_constant(value);
        require(is_ready, "its value would be computed for keys that are there already")?;
        proof = proof.and(spot.skippable(&spot.effects(value)));
        name = "TryAdd";
    }
    let mut patch = Patch::new(spot);
    let arguments = patch.code_at(TextRange::new(change.name_range.end, change.tail.end));
    let call = format!("{}.{name}{arguments}", file.text(change.receiver));
    let is_all = matches!(file[spot.stmt].kind, StmtKind::If { then, otherwise: None, .. } if spot.statements(then) == [stmt]);
    if is_all {
        patch.replace(spot.stmt, &format!("{call};"));
    } else {
        patch.replace(condition, &if in_then { call } else { format!("!{call}") });
        patch.delete(stmt);
    }
    finish(patch, format!("Let `{name}` do the test"), proof)
}
