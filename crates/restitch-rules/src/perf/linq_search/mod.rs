//! A LINQ query is set up for a search that a plain loop does without allocating.

use restitch_analysis::{Class, Effects};
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprId, ExprKind, LocalId, MethodKind, Node, StmtKind};

use super::proof::{Proof, finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const SEARCHES: &[&str] = &["FirstOrDefault", "First", "Any", "Count"];
/// Before it, the overloads with a predicate lack the fast paths that `Where` has.
const FIRST_WITH_SPAN_SEARCH: u8 = 9;

pub(super) const FAMILY: Family = Family {
    rule: rule("linq-search", "A LINQ query is set up for a plain search", include_str!("page.md")),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, SEARCHES),
    examine,
};

struct Search<'a> {
    spot: &'a Spot<'a>,
    taker: Link,
    /// The call that has the predicate: a `Where`, or `taker`.
    filter: Link,
    item: LocalId,
    test: ExprId,
}

fn examine(spot: &Spot) -> Option<Waste> {
    let taker = spot.operator(spot.expr, SEARCHES)?;
    let filter = match taker.args.len() {
        0 => spot.operator(taker.receiver, &["Where"])?,
        _ => taker.clone(),
    };
    let [predicate] = filter.args[..] else { return None };
    let (item, test) = shapes::simple_lambda(spot.file, predicate)?;
    let search = Search { spot, taker, filter, item, test };
    let fixes = match (search.as_loop(), search.as_one_call()) {
        (Err(reason), None) => Err(reason),
        (as_loop, one_call) => Ok(as_loop.into_iter().chain(one_call).collect()),
    };
    Some(Waste::with_choices("a query and a delegate are allocated for each search", fixes))
}

impl Search<'_> {
    fn as_loop(&self) -> Result<Fix, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        let source = self.filter.receiver;
        let is_stored = spot.has_type(source, &["List", "HashSet"]) || self.is_array();
        require(is_stored, "a loop is known to be faster only over a list, set or array")?;
        require(spot.runs_once(spot.expr), "a loop cannot stand in this expression")?;
        let is_first = spot
            .evaluated_before(spot.expr)
            .into_iter()
            .all(|it| spot.local_of(it).is_some() || matches!(file[it].kind, ExprKind::Literal(_)));
        let is_quiet = spot.effects(self.test).writes.is_empty();
        require(
            is_first && is_quiet,
            "a loop before the statement would change the order of effects",
        )?;
        let method = &file[spot.method.index];
        let has_room = method.kind != MethodKind::Initializer
            && !matches!(file[spot.stmt].kind, StmtKind::Using { .. })
            && !file.exprs_in(spot.stmt).into_iter().any(|it| {
                matches!(file[it].kind, ExprKind::ConstructorCall { .. })
                    && spot.contains(it, spot.expr)
            })
            && spot.siblings(spot.stmt).is_some();
        require(has_room, "a loop cannot stand here")?;
        let inputs = file.exprs_in(spot.expr).into_iter().filter_map(|it| spot.local_of(it));
        let own = spot.declared_in(spot.expr);
        let start = file.range(spot.stmt).start;
        let is_ready =
            inputs.filter(|it| !own.contains(it)).all(|it| file[it].name_range.end <= start);
        require(is_ready && own == [self.item], "it depends on a variable of its own statement")?;
        self.write_loop()
    }

    fn write_loop(&self) -> Result<Fix, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        let mut patch = Patch::new(spot);
        let item = self.item_name(&mut patch);
        let is_renamed = item != file.source.slice(file[self.item].name_range);
        require(
            !is_renamed || !spot.lends_its_name(self.item),
            "the element would need another name",
        )?;
        let test = self.test_with(&patch, &item);
        let declared = spot.declared_by(spot.expr);
        let reused = declared.filter(|&local| {
            file[local].ty.is_none()
                || spot.semantics.local_type(local) == *spot.semantics.type_of(spot.expr)
        });
        let name = match reused {
            Some(local) => file.source.slice(file[local].name_range).to_owned(),
            None => patch.fresh_name(if self.taker.name == "Count" {
                &["count", "matches"]
            } else {
                &["found", "match"]
            }),
        };
        let (start, on_match) = match self.taker.name {
            "Any" => (format!("var {name} = false;"), format!("{name} = true;\nbreak;")),
            "Count" => (format!("var {name} = 0;"), format!("{name}++;")),
            "FirstOrDefault" => {
                (self.empty_variable(&mut patch, &name)?, format!("{name} = {item};\nbreak;"))
            }
            _ => return Err(Declined::because("`First` throws where a loop finds nothing")),
        };
        let layout = &patch.layout;
        let header = layout
            .header("foreach", &format!("var {item} in {}", patch.code(self.filter.receiver)));
        let body = layout.branch(&layout.header("if", &test), &on_match);
        let code = format!("{start}\n{}", layout.block(&header, &body));
        if reused.is_some() {
            patch.replace(spot.stmt, &code);
        } else {
            patch.insert_before(spot.stmt, &code)?;
            patch.replace(spot.expr, &name);
        }
        // A constructor runs before its initialiser, and a hole is printed before the next one.
        let starts_early = |outer: &Node| {
            matches!(*outer, Node::Expr(it) if match &file[it].kind {
                ExprKind::New(new) => !new.initializers.is_empty(),
                kind => matches!(kind, ExprKind::Interpolated(_) | ExprKind::Array { .. }),
            })
        };
        let begun = Effects::of_operations(
            &spot.semantics,
            spot.ancestors(spot.expr).into_iter().filter(starts_early),
        );
        let proof = self
            .same_search()
            .and(spot.pure(&begun.and(spot.effects_of_all(spot.evaluated_before(spot.expr)))))
            .and(spot.null_goes_unseen(self.filter.receiver));
        finish(patch, "Search with a plain loop", proof)
    }

    /// The forms differ in how they walk a subclass, and in whether they notice a change.
    fn same_search(&self) -> Proof {
        let (spot, source) = (self.spot, self.filter.receiver);
        let is_converted = spot.semantics.local_type(self.item) != spot.element_type(source);
        spot.pure(&spot.drawing(source))?;
        spot.pure(&spot.effects(self.test))?;
        prove(!is_converted, "the predicate takes its element as another type")
    }

    fn empty_variable(&self, patch: &mut Patch, name: &str) -> Result<String, Declined> {
        let (spot, element) = (self.spot, self.spot.element_type(self.filter.receiver));
        let is_tuple = spot.is_one_of(element.class, &["ValueTuple"]);
        let Some(ty) = patch.spell(&element).filter(|it| !is_tuple && !it.contains("ValueTuple"))
        else {
            return Err(Declined::because("the type of its elements cannot be written"));
        };
        let is_class = match element.class {
            Class::Project(id) => {
                use restitch_ir::TypeKind::{Class, Interface};
                matches!(spot.project.type_decl(id).kind, Class | Interface)
            }
            class => class == spot.semantics.basics().string,
        };
        Ok(match (is_class, spot.nullable()) {
            (true, true) => format!("{ty}? {name} = null;"),
            (true, false) => format!("{ty} {name} = null;"),
            (false, _) => format!("var {name} = default({ty});"),
        })
    }

    /// The lambda's own name for the element, unless the member has another use for it.
    fn item_name(&self, patch: &mut Patch) -> String {
        let (file, own) = (self.spot.file, &self.spot.file[self.item]);
        let member = file[self.spot.semantics.member.index].range;
        let namesakes = file
            .locals
            .iter()
            .filter(|(_, it)| it.name == own.name && member.contains(it.name_range));
        match namesakes.count() == 1 && own.name != "_" {
            true => file.source.slice(own.name_range).to_owned(),
            false => patch.fresh_name(&["candidate", "item"]),
        }
    }

    fn test_with(&self, patch: &Patch, item: &str) -> String {
        let (file, range) = (self.spot.file, self.spot.file.range(self.test));
        let (mut text, mut at) = (String::new(), range.start);
        for mention in self.spot.uses_of(self.item) {
            text += &patch.code_at(TextRange::new(at, file.range(mention).start));
            text += item;
            at = file.range(mention).end;
        }
        text + &patch.code_at(TextRange::new(at, range.end))
    }

    /// `Where(p).FirstOrDefault()` as `Find(p)`, and the like.
    fn as_one_call(&self) -> Option<Fix> {
        let (spot, source) = (self.spot, self.filter.receiver);
        let is_list = spot.has_type(source, &["List"]);
        let may_be_fast = spot.level.runtime.is_none_or(|it| it >= FIRST_WITH_SPAN_SEARCH);
        let (name, proof) = match self.taker.name {
            _ if self.filter.expr == self.taker.expr => return None,
            "FirstOrDefault" if is_list => ("Find", spot.null_goes_unseen(source)),
            "Any" if is_list => ("Exists", spot.null_goes_unseen(source)),
            _ if !may_be_fast => return None,
            "First" => {
                ("First", prove(false, "`First` would fail in other words if nothing matches"))
            }
            name => {
                let is_faster = (is_list || self.is_array()) && spot.level.runtime.is_some();
                (
                    name,
                    prove(
                        is_faster,
                        "this is known to be faster only for a list or array, from .NET 9",
                    ),
                )
            }
        };
        let mut patch = Patch::new(spot);
        patch.replace_range(self.filter.name_range, name);
        patch.replace_range(self.taker.tail, "");
        finish(patch, format!("Search with `{name}` alone"), self.same_search().and(proof)).ok()
    }

    fn is_array(&self) -> bool {
        self.spot.class(self.filter.receiver) == self.spot.semantics.basics().array
    }
}
