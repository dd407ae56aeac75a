//! A loop walks the keys of a map and looks each one up again.

use restitch_analysis::{SpeedList, Target, Trait};
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprId, ExprKind, File, LocalId, Node, StmtId, StmtKind};

use super::proof::{finish, prove};
use super::{Family, Reported, Spot, Waste, require, rule, shapes};
use crate::edit::Patch;

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "key-lookup-in-loop",
        "A loop over a map's keys looks each one up again",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| file.peel(expr) == expr && map_of_keys(file, expr).is_some(),
    examine,
};

fn map_of_keys(file: &File, keys: ExprId) -> Option<ExprId> {
    shapes::property(file, keys, &["Keys"])
        .or_else(|| Some(shapes::called(file, keys, &["keySet"], 0)?.receiver))
}

struct Walk<'a> {
    spot: &'a Spot<'a>,
    map: ExprId,
    key: LocalId,
    body: StmtId,
    lookups: Vec<ExprId>,
}

fn examine(spot: &Spot) -> Option<Waste> {
    let file = spot.file;
    let map = map_of_keys(file, spot.expr).filter(|&it| spot.has_type_in(SpeedList::Maps, it))?;
    let StmtKind::ForEach { target, iterable, body, is_await: false } = file[spot.stmt].kind else {
        return None;
    };
    let (ExprKind::Declare(key), true) = (&file[target].kind, iterable == spot.expr) else {
        return None;
    };
    let is_lookup = |&it: &ExprId| {
        shapes::element(file, it)
            .is_some_and(|(of, at)| spot.same_value(of, map) && spot.local_of(at) == Some(*key))
            && !spot.is_written(it)
            && spot.runs_in(it, spot.method.index)
    };
    let lookups: Vec<_> = file.exprs_in(body).into_iter().filter(is_lookup).collect();
    let walk = Walk { spot, map, key: *key, body, lookups };
    let message = format!("each key of {} is looked up again", spot.quote(map));
    (!walk.lookups.is_empty()).then(|| Waste::new(message, walk.rewrite()).related(walk.lookups))
}

impl Walk<'_> {
    fn rewrite(&self) -> Result<Fix, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        require(spot.is_path(self.map), "the map may be another one each time")?;
        require(spot.writes_of(self.key).is_empty(), "the loop assigns its key")?;
        let (declared, keys) =
            (spot.semantics.local_type(self.key), spot.semantics.type_of(self.map).arg(0));
        let is_converted = declared != keys
            && (!spot.dialect().has_boxes || spot.project.has_trait(declared.class, Trait::Value));
        require(!is_converted, "the loop casts its keys")?;
        let stores: Vec<_> =
            file.exprs_in(self.body).into_iter().filter(|&it| self.is_store(it)).collect();
        let is_rewritten =
            |it| matches!(it, Node::Expr(it) if stores.contains(&it) || self.lookups.contains(&it));
        let others = spot.effects_where(self.body, |it| !is_rewritten(it));
        let proof = spot
            .stock(self.map)
            .and(spot.unchanged(&spot.state_of(self.map), &others, "the loop changes the map")?)
            .and(prove(
                spot.project.is_plain(&keys),
                "a key may have changed since it was stored, so that looking it up fails",
            ))
            .and(spot.pure(&spot.effects(self.lookups[0])));
        let mut patch = Patch::new(spot);
        let entry = patch.fresh_name(&["entry", "pair"]);
        let start = file.range(spot.stmt).start
            + file.text(spot.stmt).find('(').unwrap_or_default() as u32
            + 1;
        let variable = TextRange::new(start, file[self.key].name_range.end);
        let ty = self.entry_type(&mut patch)?;
        patch.replace_range(variable, &format!("{ty} {entry}"));
        patch.replace_range(
            TextRange::new(file.range(self.map).end, file.range(spot.expr).end),
            spot.pick(".entrySet()", ""),
        );
        if spot.uses_of(self.key).len() > self.lookups.len() + stores.len()
            || spot.lends_its_name(self.key)
        {
            let declaration = format!(
                "{} = {entry}.{};",
                file.source.slice(variable).trim(),
                spot.pick("getKey()", "Key")
            );
            patch.insert_above(spot.statements(self.body)[0], &declaration)?;
        }
        for &lookup in &self.lookups {
            patch.replace(lookup, &format!("{entry}.{}", spot.pick("getValue()", "Value")));
        }
        for store in stores.into_iter().filter_map(|it| shapes::link(file, it)) {
            let head =
                TextRange::new(file.range(store.expr).start, file.range(store.args[1]).start);
            patch.replace_range(head, &format!("{entry}.setValue("));
        }
        finish(patch, "Walk the entries instead of the keys", proof)
    }

    /// Java's `map.put(key, value);` for the current key.
    fn is_store(&self, expr: ExprId) -> bool {
        let spot = self.spot;
        shapes::called(spot.file, expr, &["put"], 2).is_some_and(|it| {
            spot.same_path(it.receiver, self.map)
                && spot.local_of(it.args[0]) == Some(self.key)
                && spot.as_statement(expr).is_some()
                && spot.runs_in(expr, spot.method.index)
        })
    }

    /// Where the map's type is written, since resolving it drops wildcards.
    fn written_type(&self) -> Option<TextRange> {
        let spot = self.spot;
        match (spot.local_of(self.map), spot.semantics.target(self.map)) {
            (Some(local), _) => spot.file[local].ty.as_ref().map(|ty| ty.range),
            (_, Target::Field(field))
                if spot.project.owner_of_field(field) == spot.semantics.owner =>
            {
                Some(spot.project[field].ty.range)
            }
            _ => None,
        }
    }

    fn entry_type(&self, patch: &mut Patch) -> Result<String, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        if spot.dialect().has_var || file[self.key].ty.is_none() {
            return Ok("var".to_owned());
        }
        let arguments = self
            .written_type()
            .map(|it| file.source.slice(it))
            .and_then(|it| Some(&it[it.find('<')?..]));
        match arguments {
            Some(arguments) => {
                Ok(format!("{}.Entry{arguments}", patch.spell_named("java.util.Map")))
            }
            None if spot.version() >= 10 && !spot.semantics.type_of(self.map).args().is_empty() => {
                Ok("var".to_owned())
            }
            None => Err(Declined::because("the type of its entries cannot be written")),
        }
    }
}
