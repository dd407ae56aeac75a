//! Looks up and stores an entry of a concurrent collection in one step.

use restitch_analysis::Class;
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, LocalId, StmtId, StmtKind, UnaryOp};

use super::proof::{self, entries};
use super::{Attempt, Scene};
use crate::edit::Patch;
use crate::site::{Site, prove};

/// `map.put(key, value);`, `map[key] = value;` or `set.add(key);`, and the lookup before it.
pub(super) struct Store {
    pub stmt: StmtId,
    pub action: ExprId,
    pub map: ExprId,
    pub key: ExprId,
    pub value: Option<ExprId>,
    pub lookup: ExprId,
}

pub(super) fn in_one_step(scene: &Scene) -> Attempt {
    let store = store_of(scene)?;
    [merge, compute_if_absent, claim].iter().find_map(|rewrite| rewrite(scene, &store))
}

fn store_of(scene: &Scene) -> Option<Store> {
    let (site, file) = (&scene.site, scene.site.file);
    let (action, map) = (scene.action_of(scene.race.access)?, scene.race.access.expr);
    let (key, value) = match &file[action].kind {
        ExprKind::Call(call) => (call.args.first()?.value, call.args.get(1).map(|arg| arg.value)),
        ExprKind::Assign { op: None, target, value } => match &file[*target].kind {
            ExprKind::Index { args, .. } => (args.first()?.value, Some(*value)),
            _ => return None,
        },
        _ => return None,
    };
    let (stmt, lookup) =
        (site.parents.statement_of(action)?, scene.action_of(scene.race.other?.0)?);
    let class = site.semantics.class_of(map);
    let is_able = site.is_java()
        || site.project.is_a(class, "System.Collections.Concurrent.ConcurrentDictionary");
    let is_statement = matches!(file[stmt].kind, StmtKind::Expr(whole) if whole == action);
    if !is_able
        || !is_statement
        || !site.is_effect_free(key)
        || Patch::new(site).has_comment(file.range(stmt))
    {
        return None;
    }
    Some(Store { stmt, action, map, key, value, lookup })
}

/// `map.put(key, map.getOrDefault(key, 0) + n)`
fn merge(scene: &Scene, store: &Store) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let ExprKind::Binary { op: BinaryOp::Add, left, right } = file[store.value?].kind else {
        return None;
    };
    let ExprKind::Call(lookup) = &file[left].kind else { return None };
    let starts_at_zero = match (lookup.name.as_str(), &*lookup.args) {
        ("GetValueOrDefault", [_]) => true,
        ("getOrDefault" | "GetValueOrDefault", [_, zero]) => {
            matches!(file[zero.value].kind, ExprKind::Literal(Literal::Int(0)))
        }
        _ => false,
    };
    let is_simple = matches!(file[right].kind, ExprKind::Local(_) | ExprKind::Literal(_));
    if left != store.lookup || !starts_at_zero || !is_simple {
        return None;
    }
    let mut patch = Patch::new(site);
    let [map, key, amount] = [store.map, store.key, right].map(|expr| patch.code(expr));
    let code = if site.is_java() {
        let boxed = site.project.class_name(site.semantics.type_of(store.map).arg(1).class)?;
        let basics = site.semantics.basics();
        let cast = match (boxed.as_str(), site.semantics.class_of(right)) {
            ("Integer", class) if class == basics.int => "",
            ("Long", class) if class == basics.long => "",
            ("Long", class) if class == basics.int => "(long) ",
            _ => return None,
        };
        format!("{map}.merge({key}, {cast}{amount}, {boxed}::sum)")
    } else {
        let (unused, old) = (patch.fresh_name(&["_"]), patch.fresh_name(&["old", "before"]));
        format!("{map}.AddOrUpdate({key}, {amount}, ({unused}, {old}) => {old} + {amount})")
    };
    patch.replace(store.action, &code);
    let (basics, amount) = (site.semantics.basics(), site.semantics.class_of(right));
    let sum = site.semantics.type_of(store.map).arg(1).class;
    let is_whole = site.is_java() && matches!(sum, Class::Library(_))
        || [basics.int, basics.long].contains(&sum) && [basics.int, sum].contains(&amount);
    let overwrites =
        !matches!(&file[store.action].kind, ExprKind::Call(call) if call.name != "put");
    let proof = entries::is_same_entry(scene, store)
        .and(prove(is_whole, "the entries are not known to be whole numbers"))
        .and(prove(!is_reference(site, right), "a lambda cannot use an amount that is a reference"))
        .and(prove(overwrites, "the store may be meant to keep an existing entry"));
    Some(proof::finish(patch, format!("Update the entry of `{}` in one step", scene.name()), proof))
}

/// `T v = map.get(key); if (v == null) { v = make(); map.put(key, v); }`
fn compute_if_absent(scene: &Scene, store: &Store) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let local = site.local_of(store.value?).filter(|_| site.is_java() && site.version() >= 8)?;
    let (&[create, _], 1) = site.siblings(store.stmt)? else { return None };
    let (declaration, value) = site.declaration_of(local)?;
    let (list, at) = site.siblings(declaration)?;
    let test = *list
        .get(at + 1)
        .filter(|&&it| value == Some(store.lookup) && site.contains(it, create))?;
    let StmtKind::If { condition, then, otherwise: None } = file[test].kind else { return None };
    let made = assigned_to(site, create, local)
        .filter(|_| site.statements(then).first() == Some(&create))?;
    let is_null_test = matches!(file[condition].kind, ExprKind::Binary { op: BinaryOp::Eq, left, right }
        if site.local_of(left) == Some(local) && file.text(right) == "null");
    let is_get = matches!(&file[store.lookup].kind, ExprKind::Call(call) if call.name == "get");
    let mut patch = Patch::new(site);
    if !is_null_test
        || !is_get
        || patch.has_comment(file.range(test))
        || !fits_in_lambda(scene, made)
    {
        return None;
    }
    let parameter = patch.fresh_name(&["key", "k"]);
    let [map, key, made_code] = [store.map, store.key, made].map(|expr| patch.code(expr));
    patch.replace(
        store.lookup,
        &format!("{map}.computeIfAbsent({key}, {parameter} -> {made_code})"),
    );
    patch.delete(test);
    let proof = entries::is_still_absent(scene, store).and(entries::is_accepted(scene, made));
    Some(proof::finish(patch, format!("Create the entry of `{}` in one step", scene.name()), proof))
}

/// No checked exception, no variable that changes, and no way back into the map.
fn fits_in_lambda(scene: &Scene, made: ExprId) -> bool {
    let (site, file) = (&scene.site, scene.site.file);
    let may_throw = !file[site.method.index].throws.is_empty()
        || site.enclosing(made).iter().any(|&it| matches!(file[it].kind, StmtKind::Try(_)));
    let mut locals = file.exprs_in(made).into_iter().filter_map(|it| site.local_of(it));
    let touches = scene.body().map(|body| scene.unit.touches(body, &[scene.race.state]));
    !may_throw
        && locals.all(|local| site.writes_of(local).is_empty())
        && !touches.into_iter().flatten().any(|it| site.contains(made, it.0))
}

/// `if (!map.containsKey(key)) { map.put(key, value); .. }`, or the same with an early exit.
fn claim(scene: &Scene, store: &Store) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let (condition, when_true) = site.test_just_before(store.stmt)?;
    let name =
        if let ExprKind::Call(call) = &file[store.lookup].kind { call.name } else { return None };
    let is_membership = name.to_lowercase().starts_with("contains");
    let true_if_absent = match file[condition].kind {
        ExprKind::Unary { op: UnaryOp::Not, operand }
            if is_membership && operand == store.lookup =>
        {
            true
        }
        ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right }
            if left == store.lookup && file.text(right) == "null" =>
        {
            op == BinaryOp::Eq
        }
        _ if is_membership && condition == store.lookup => false,
        _ => return None,
    };
    if true_if_absent != when_true {
        return None;
    }
    let mut patch = Patch::new(site);
    let [map, key] = [store.map, store.key].map(|expr| patch.code(expr));
    let test = site.parents.statement_of(condition)?;
    let is_alone = when_true
        && matches!(file[test].kind, StmtKind::If { then, otherwise: None, .. } if site.statements(then) == [store.stmt]);
    let value = store.value.map(|value| patch.code(value));
    let is_set = site.project.is_a(site.semantics.class_of(store.map), "java.util.Set");
    let call = match (&value, site.is_java()) {
        (Some(value), true) => format!("{map}.putIfAbsent({key}, {value})"),
        (Some(value), false) => format!("{map}.TryAdd({key}, {value})"),
        (None, _) if is_set => format!("{map}.add({key})"),
        (None, _) => return None,
    };
    let is_cheap = store
        .value
        .is_none_or(|it| !matches!(file[it].kind, ExprKind::New(_)) && site.is_effect_free(it));
    if is_alone {
        // The test stays, so that the value is only made when it is likely to be needed.
        patch.replace(store.action, &call);
    } else if is_cheap {
        let code = match (value.is_some() && site.is_java(), when_true) {
            (true, true) => format!("{call} == null"),
            (true, false) => format!("{call} != null"),
            (false, true) => call,
            (false, false) => format!("!{call}"),
        };
        patch.replace(condition, &code);
        patch.delete(store.stmt);
    } else {
        return None;
    }
    let proof = entries::is_still_absent(scene, store).and(match store.value {
        Some(value) if !is_alone => entries::may_compute_early(scene, value),
        _ => Ok(()),
    });
    Some(proof::finish(
        patch,
        format!("Add to `{}` only if the entry is still missing", scene.name()),
        proof,
    ))
}

/// Whoever loses the race goes on with the winner's value.
pub(super) fn adopt_winner(scene: &Scene) -> Attempt {
    let store = &store_of(scene)?;
    let (site, file) = (&scene.site, scene.site.file);
    let local =
        site.local_of(store.value?).filter(|&it| !file[it].is_final && !site.is_captured(it))?;
    let (list, at) = site.siblings(store.stmt)?;
    let is_made_here = list[..at].iter().any(|&it| {
        assigned_to(site, it, local).is_some()
            || site.declaration_of(local).is_some_and(|(stmt, _)| stmt == it)
    });
    let ends_there = list[at + 1..].iter().all(|&it| {
        matches!(file[it].kind, StmtKind::Return(Some(value)) if site.local_of(value) == Some(local))
    });
    let is_update = list[..at].iter().any(|&it| {
        assigned_to(site, it, local).is_some_and(|made| {
            file.exprs_in(made)
                .iter()
                .any(|&part| site.local_of(part) == Some(local) || part == store.lookup)
        })
    });
    let entry_type = site.semantics.type_of(store.map).arg(1);
    let is_number = site.project.has_trait(entry_type.class, restitch_analysis::Trait::Value)
        || site.project.has_trait(entry_type.class, restitch_analysis::Trait::Boxed);
    if !is_made_here
        || !ends_there
        || is_update
        || is_number
        || site.semantics.local_type(local).class != entry_type.class
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let [map, key, own] = [store.map, store.key, store.value?].map(|expr| patch.code(expr));
    if site.is_java() {
        let (ty, earlier) = (patch.spell(&entry_type)?, patch.fresh_name(&["earlier", "existing"]));
        let adopt = patch.layout.branch(
            &patch.layout.header("if", &format!("{earlier} != null")),
            &format!("{own} = {earlier};"),
        );
        patch.replace(store.action, &format!("{ty} {earlier} = {map}.putIfAbsent({key}, {own})"));
        if let Err(declined) = patch.insert_after(store.stmt, &adopt) {
            return Some(Err(declined));
        }
    } else {
        patch.replace(store.action, &format!("{own} = {map}.GetOrAdd({key}, {own})"));
    }
    let title = format!("Keep the entry of `{}` that was stored first", scene.name());
    let is_fresh =
        prove(at <= 1, "the thread that loses the race drops the value that it has set up");
    let is_value = site.is_java()
        || !matches!(entry_type.class, Class::Unknown | Class::Foreign(_))
            && entry_type.class != site.semantics.basics().object
            && !site.project.has_trait(entry_type.class, restitch_analysis::Trait::Delegate);
    let is_value = prove(is_value, "`GetOrAdd` may take the value for a function that makes it");
    Some(proof::finish(
        patch,
        title,
        entries::is_first_to_store(scene, store).and(is_fresh).and(is_value),
    ))
}

/// Whether `expr` is a variable that is declared with `ref`, `in` or `out`.
fn is_reference(site: &Site, expr: ExprId) -> bool {
    site.local_of(expr).is_some_and(|local| {
        let before = &site.file.source.text()[..site.file[local].name_range.start as usize];
        let mut words =
            before.rsplit([' ', '\t', '\n', '(', ',']).filter(|it| !it.trim().is_empty());
        words.nth(1).is_some_and(|it| ["ref", "in", "out", "readonly"].contains(&it.trim()))
    })
}

/// The value in the statement `local = value;`.
fn assigned_to(site: &Site, stmt: StmtId, local: LocalId) -> Option<ExprId> {
    let StmtKind::Expr(expr) = site.file[stmt].kind else { return None };
    let ExprKind::Assign { op: None, target, value } = site.file[expr].kind else { return None };
    (site.local_of(target) == Some(local)).then_some(value)
}

impl Site<'_> {
    /// The condition of the `if` that `stmt` runs right after, and the outcome on which it does.
    pub(super) fn test_just_before(&self, stmt: StmtId) -> Option<(ExprId, bool)> {
        if let Some((list, at @ 1..)) = self.siblings(stmt) {
            let StmtKind::If { condition, then, otherwise: None } = self.file[list[at - 1]].kind
            else {
                return None;
            };
            return (!self.completes(then)).then_some((self.file.peel(condition), false));
        }
        self.enclosing(stmt).into_iter().take(2).find_map(|outer| match self.file[outer].kind {
            StmtKind::If { condition, then, .. }
                if self.statements(then).first() == Some(&stmt) =>
            {
                Some((self.file.peel(condition), true))
            }
            _ => None,
        })
    }
}
