//! `ContainsKey` finds an entry, and the indexer looks for it again.

use restitch_analysis::body::{Mark, Visit};
use restitch_analysis::{Class, Effects, SpeedList, Trait};
use restitch_core::{Declined, Fix};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, StmtId, StmtKind, TypeKind, UnaryOp};

use super::proof::{finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "repeated-lookup",
        "A dictionary is searched twice for one key",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, &["ContainsKey"]),
    examine,
};

struct Lookup<'a> {
    spot: &'a Spot<'a>,
    test: Link,
    /// The statement that adds the entry if it is missing, and the value that it adds.
    filler: Option<(StmtId, ExprId)>,
}

fn examine(spot: &Spot) -> Option<Waste> {
    let test = shapes::called(spot.file, spot.expr, &["ContainsKey"], 1)?;
    let is_generic = spot.is_a(test.receiver, "System.Collections.Generic.IDictionary")
        || spot.is_a(test.receiver, "System.Collections.Generic.IReadOnlyDictionary");
    if !is_generic || !matches!(spot.class(test.receiver), Class::Library(_)) {
        return None;
    }
    let mut lookup = Lookup { spot, test, filler: None };
    lookup.filler = lookup.find_filler();
    let is_read = |&it: &ExprId| {
        lookup.is_entry(it)
            && spot.runs_in(it, spot.method.index)
            && (!spot.is_written(it) || lookup.update_of(it).is_some())
            && lookup.is_found_at(it)
    };
    let reads: Vec<_> =
        lookup.scope().into_iter().flat_map(|it| spot.file.exprs_in(it)).filter(is_read).collect();
    let message = format!("{} is searched twice for one key", spot.quote(lookup.test.receiver));
    (!reads.is_empty()).then(|| Waste::new(message, lookup.rewrite(&reads)).related(reads))
}

impl Lookup<'_> {
    /// The statements in which a variable that the test declares can be named.
    fn scope(&self) -> Vec<StmtId> {
        let spot = self.spot;
        let (list, at) = spot.list_around(spot.stmt);
        let is_enclosed = spot.is_loop(spot.stmt)
            || matches!(spot.file[spot.stmt].kind, StmtKind::Using { .. } | StmtKind::Try(_));
        if is_enclosed { vec![spot.stmt] } else { list[at..].to_vec() }
    }

    /// Whether `read` is reached only once the test has found the entry, or it has been added.
    fn is_found_at(&self, read: ExprId) -> bool {
        let filled = self.filler.map(|(stmt, _)| Mark::Leaves(stmt.into()));
        self.spot.is_established(read, &|mark| match mark {
            Mark::Finds(test, is_there) if test == self.test.expr => {
                if is_there {
                    Visit::Turn
                } else {
                    Visit::Stop
                }
            }
            _ if Some(mark) == filled => Visit::Turn,
            _ => Visit::GoOn,
        })
    }

    /// `if (!map.ContainsKey(key)) map[key] = value;`
    fn find_filler(&self) -> Option<(StmtId, ExprId)> {
        let (spot, file) = (self.spot, self.spot.file);
        let StmtKind::If { condition, then: branch, otherwise: None } = file[spot.stmt].kind else {
            return None;
        };
        (shapes::without_not(file, condition) == (self.test.expr, false)).then_some(())?;
        let [only] = spot.statements(branch)[..] else { return None };
        let store = shapes::statement_expr(file, only)?;
        let value = match file[store].kind {
            ExprKind::Assign { op: None, target, value } if self.is_entry(target) => value,
            _ => {
                shapes::called(file, store, &["Add"], 2)
                    .filter(|it| self.is_same(it.receiver, it.args[0]))?
                    .args[1]
            }
        };
        self.is_undisturbed(&spot.effects(value)).then_some((only, value))
    }

    fn is_entry(&self, expr: ExprId) -> bool {
        shapes::element(self.spot.file, expr).is_some_and(|(map, key)| self.is_same(map, key))
    }

    fn is_same(&self, map: ExprId, key: ExprId) -> bool {
        self.spot.same_path(map, self.test.receiver) && self.spot.same_value(key, self.test.args[0])
    }

    /// For the statement `entry += n` or `entry++`: it, its operator, and its operand if it has one.
    fn update_of(&self, entry: ExprId) -> Option<(ExprId, &'static str, Option<ExprId>)> {
        let spot = self.spot;
        let update = spot.parent_expr(entry).filter(|&it| spot.as_statement(it).is_some())?;
        let (operator, operand) = match spot.file[update].kind {
            _ if !spot.has_type_in(SpeedList::Summed, entry) => {
                return None;
            }
            ExprKind::Assign { op: Some(BinaryOp::Add), value, .. } => ("+", Some(value)),
            ExprKind::Assign { op: Some(BinaryOp::Sub), value, .. } => ("-", Some(value)),
            ExprKind::Unary { op: UnaryOp::PreIncrement | UnaryOp::PostIncrement, .. } => {
                ("+", None)
            }
            ExprKind::Unary { op: UnaryOp::PreDecrement | UnaryOp::PostDecrement, .. } => {
                ("-", None)
            }
            _ => return None,
        };
        let rereads = operand
            .is_some_and(|it| spot.file.exprs_in(it).into_iter().any(|it| self.is_entry(it)));
        (!rereads).then_some((update, operator, operand))
    }

    fn is_undisturbed(&self, between: &Effects) -> bool {
        between.changes(self.spot.project, self.spot.effects(self.test.expr).reads.keys()).is_none()
    }

    /// Whether nothing that can run between the test and `read` changes the entry or the key.
    fn is_current(&self, read: ExprId) -> bool {
        let spot = self.spot;
        let counts = |it: Node| {
            let is_lookup =
                matches!(it, Node::Expr(it) if self.is_entry(it) && !spot.is_written(it));
            !is_lookup && !self.filler.is_some_and(|(stmt, _)| spot.contains(stmt, it))
        };
        spot.effects_between(self.test.expr, read, counts)
            .is_some_and(|it| self.is_undisturbed(&it))
    }

    fn rewrite(&self, reads: &[ExprId]) -> Result<Fix, Declined> {
        let (spot, file, key) = (self.spot, self.spot.file, self.test.args[0]);
        require(spot.version() >= 7, "`out var` needs C# 7")?;
        let is_new = |it: ExprId| matches!(file[it].kind, ExprKind::New(_));
        require(
            spot.effects(key).is_pure() && !file.exprs_in(key).into_iter().any(is_new),
            "its key may differ the second time",
        )?;
        let mut reads: Vec<_> = reads.iter().copied().filter(|&it| self.is_current(it)).collect();
        require(!reads.is_empty(), "the entry may change between the test and the read")?;
        // Each read of a struct gives a copy of its own, which a method may change.
        let (project, class) = (spot.project, spot.class(reads[0]));
        let is_receiver = |&read: &ExprId| {
            let user = spot.parent_expr(read).map(|it| &file[it].kind);
            matches!(user, Some(ExprKind::Call(call)) if call.receiver == Some(spot.with_parens(read)))
        };
        let may_be_struct = match class {
            Class::Project(id) => project.type_decl(id).kind == TypeKind::Struct,
            // Only one with a keyword, or that is listed so, is known to have no such method.
            Class::Library(id) => {
                project.has_trait(class, Trait::Value)
                    && !project.has_trait(class, Trait::Immutable)
                    && project.library().ty(id).alias.is_none()
                    && reads.iter().any(is_receiver)
            }
            _ => true,
        };
        if may_be_struct {
            reads.truncate(1);
        }
        let is_repeated = spot
            .enclosing(reads[0])
            .into_iter()
            .any(|it| spot.is_loop(it) && !spot.contains(it, key));
        let is_called_on = spot.parent_expr(reads[0]).is_some_and(|it| {
            matches!(
                file[it].kind,
                ExprKind::Call(_) | ExprKind::Member { .. } | ExprKind::Index { .. }
            )
        });
        let may_be_changed = is_called_on
            && (may_be_struct && is_repeated
                || !spot.is_plain(reads[0]) && project.has_trait(class, Trait::Value));
        let proof = spot
            .stock(self.test.receiver)
            .and(spot.pure(&spot.effects(self.test.expr)))
            .and(prove(
                spot.is_path(key) || spot.is_plain(key),
                format!("{} may give another object each time", spot.quote(key)),
            ))
            .and(prove(
                !may_be_changed,
                "the value may be a struct, of which each read gave a copy of its own",
            ));
        let mut patch = Patch::new(spot);
        let name = patch.fresh_name(&["value", "found", "entry"]);
        patch.replace_range(self.test.name_range, "TryGetValue");
        patch.insert(file.range(key).end, &format!(", out var {name}"));
        if let Some((stmt, value)) = self.filler {
            patch.insert_before(stmt, &format!("{name} = {};", patch.code(value)))?;
            patch.replace(value, &name);
        }
        for read in reads {
            match self.update_of(read).filter(|_| spot.is_written(read)) {
                Some((update, operator, operand)) => {
                    let operand = operand.map_or("1".to_owned(), |it| shapes::operand(file, it));
                    patch.replace(
                        update,
                        &format!("{} = {name} {operator} {operand}", file.text(read)),
                    );
                }
                None => patch.replace(read, &name),
            }
        }
        finish(patch, "Look the key up once, with `TryGetValue`", proof)
    }
}
