//! A map that has no entry yet: a counter that starts at zero, or a collection to create.

use restitch_analysis::{Class, Type};
use restitch_core::{Fix, Language};
use restitch_ir::{BinaryOp, Call, ExprId, ExprKind, Literal, StmtKind, UnaryOp};

use super::naming::declaration_text;
use super::omission::adds_to_entry;
use super::proof;
use super::siblings::{Coping, is_portable, variable_of};
use super::suspect::{Source, Suspect};
use super::usage::{chain_end, is_harmless, link};
use super::words::WORDS;
use crate::edit::Patch;
use crate::site::{Site, prove};

/// The read of an entry that the null comes from.
struct Entry<'a> {
    call: &'a Call,
    map: ExprId,
    key: ExprId,
}

fn entry<'a>(suspect: &Suspect<'a>) -> Option<Entry<'a>> {
    let ExprKind::Call(call) = &suspect.file[suspect.origin].kind else { return None };
    let (map, key) = (call.receiver?, call.args.first()?.value);
    let is_read = matches!(suspect.source, Source::Lookup | Source::TryGet)
        && WORDS.names.reads_entry.contains(call.name.as_str());
    let is_sole = suspect.origin == suspect.value.expr || suspect.sole_definition().is_some();

    let is_repeatable = is_harmless(suspect.site, map) && is_harmless(suspect.site, key);
    (is_read && is_sole && is_repeatable && !suspect.others_throw() && !suspect.value.is_tested())
        .then_some(Entry { call, map, key })
}

/// The calls on the same map throughout the type.
fn calls_on<'a>(suspect: &Suspect<'a>, map: ExprId) -> Vec<&'a Call> {
    let owner = suspect.file[suspect.method().owner].range;
    let calls = suspect.file.exprs.iter().filter_map(|(_, expr)| match &expr.kind {
        ExprKind::Call(call) if owner.contains(expr.range) => Some(&**call),
        _ => None,
    });
    calls
        .filter(|call| call.receiver.is_some_and(|other| suspect.site.same_value(map, other)))
        .collect()
}

/// `map.put(key, map.get(key) + 1)` starts from zero.
pub(super) fn counter(suspect: &Suspect) -> Option<Fix> {
    let (site, file, entry) = (suspect.site, suspect.file, entry(suspect)?);
    let class = site.semantics.class_of(suspect.origin);
    let name = site.project.class_name(class).filter(|_| site.dialect().has_boxes)?;
    // A constant of the class needs its import.
    let is_spelt = |zero: &&String| {
        !zero.starts_with(name.as_str()) || file.source.text().contains(&format!("{name}>"))
    };
    let zero = WORDS.zeros.get(name.as_str()).filter(is_spelt)?.as_str();
    // `int count = map.get(key);` unboxes at once, and adds later.
    let reads =
        variable_of(site, suspect.origin).map_or(vec![suspect.origin], |local| site.uses_of(local));
    let (sum, step) = reads.iter().find_map(|&read| addition(suspect, read))?;
    let holders = [
        variable_of(site, sum),
        variable_of(site, suspect.origin).filter(|_| site.is_written(reads[0])),
    ];
    let stores_sum = |call: &&Call| {
        let [key, stored] = &*call.args else { return false };
        let is_held =
            site.local_of(stored.value).is_some_and(|local| holders.contains(&Some(local)));
        call.name == "put"
            && site.same_value(key.value, entry.key)
            && (site.contains(stored.value, sum) || is_held)
    };
    calls_on(suspect, entry.map).iter().any(stores_sum).then_some(())?;
    let mut patch = Patch::new(site);
    if site.version() >= 8 {
        patch.replace_range(entry.call.name_range, "getOrDefault");
        patch.insert(file.range(entry.key).end, &format!(", {zero}"));
    } else {
        let (map, key, read) =
            (patch.code(entry.map), patch.code(entry.key), patch.code(suspect.origin));
        let (open, close) =
            if super::naming::stands_alone(site, suspect.origin) { ("", "") } else { ("(", ")") };
        patch.replace(
            suspect.origin,
            &format!("{open}{map}.containsKey({key}) ? {read} : {zero}{close}"),
        );
    }
    let counts =
        step.is_none_or(|step| matches!(file[step].kind, ExprKind::Literal(Literal::Int(1))));
    let is_usual = suspect
        .copings
        .iter()
        .any(|c| matches!(*c, Coping::Substitutes(v) if file.text(v) == zero));
    let proof = match counts || is_usual {
        true => replaces_only_failure(suspect, &entry),
        false => proof::choice("a missing entry counts as zero"),
    };
    suspect.finish(patch, "Start a missing entry from zero", proof).ok()
}

/// Reading the entry in another way changes nothing but the runs that found none and failed.
fn replaces_only_failure(suspect: &Suspect, entry: &Entry) -> proof::Proof {
    prove(suspect.fails_at_once(), "some runs that find no entry do not get to its use")?;
    proof::is_library_map(suspect.site, entry.map)?;
    // Before Java 8, the patch evaluates the key twice.
    if suspect.site.version() < 8 { proof::is_inert(suspect.site, entry.key) } else { Ok(()) }
}

/// The expression that adds to `read`, and what it adds unless it is `++`.
fn addition(suspect: &Suspect, read: ExprId) -> Option<(ExprId, Option<ExprId>)> {
    let (file, sum) = (suspect.file, suspect.site.parent_expr(read)?);
    let step = match &file[sum].kind {
        &ExprKind::Binary { op: BinaryOp::Add, left, right } => {
            Some(if file.peel(left) == read { right } else { left })
        }
        &ExprKind::Assign { op: Some(BinaryOp::Add), target, value } if target == read => {
            Some(value)
        }
        ExprKind::Unary { op: UnaryOp::PreIncrement | UnaryOp::PostIncrement, .. } => None,
        ExprKind::Call(call) if call.name == "add" && call.receiver == Some(read) => {
            Some(call.args.first()?.value)
        }
        _ => return None,
    };
    Some((sum, step))
}

/// `map.get(key).add(item)` creates the collection first.
pub(super) fn get_or_create(suspect: &Suspect) -> Option<Fix> {
    let (site, file, entry) = (suspect.site, suspect.file, entry(suspect)?);
    let adds = |read| {
        let end = chain_end(site, read);
        let is_element = matches!(file[end].kind, ExprKind::Index { .. }) && site.is_written(end);
        let mut links = file.exprs_in(end).into_iter().chain(site.parent_expr(end));
        is_element || links.any(|step| adds_to_entry(suspect, step))
    };
    let mut reads = std::iter::once(suspect.value.expr).chain(suspect.value.later_uses(None));
    reads.any(adds).then_some(())?;
    let mut patch = Patch::new(site);
    let (calls, siblings) = (calls_on(suspect, entry.map), sibling_creation(suspect, entry.map));
    let creation = match siblings {
        Some(creation) => patch.code(creation),
        None => usual_creation(suspect, &entry, &mut patch)?,
    };
    let (map, key) = (patch.code(entry.map), patch.code(entry.key));
    let is_concurrent = site
        .project
        .class_name(site.semantics.class_of(entry.map))
        .is_some_and(|name| name.starts_with("Concurrent"));
    if site.pick(site.version() >= 8, false) {
        let unused = patch.fresh_name(&["k", "key", "absent"]);
        patch.replace_range(entry.call.name_range, "computeIfAbsent");
        patch.insert(file.range(entry.key).end, &format!(", {unused} -> {creation}"));
    } else {
        let local = site.local_of(suspect.value.expr).filter(|_| !is_concurrent)?;
        let (name, definition) = (file[local].name, suspect.sole_definition()?);
        (!site.dialect().captures_by_value || !(site.is_captured(local) || file[local].is_final))
            .then_some(())?;
        let store = match site.file.language() {
            Language::Java => {
                format!("{map}.put({key}, {name});")
            }
            Language::CSharp => {
                format!("{map}[{key}] = {name};")
            }
        };
        let body = format!("{name} = {creation};\n{store}");
        if matches!(file[definition].kind, StmtKind::Expr(call) if call == suspect.origin) {
            (!patch.has_comment(file.range(definition)) && site.siblings(definition).is_some())
                .then_some(())?;
            let header = patch.layout.header("if", &format!("!{}", patch.code(suspect.origin)));
            patch.replace(definition, &patch.layout.block(&header, &body));
        } else {
            matches!(file[definition].kind, StmtKind::Expr(_) | StmtKind::Declare { .. })
                .then_some(())?;
            let header = patch.layout.header("if", &suspect.test_for(&name, true));
            patch.insert_after(definition, &patch.layout.block(&header, &body)).ok()?;
        }
    }
    let is_usual = siblings.is_some() && calls.iter().any(|call| call.name == "computeIfAbsent");
    let proof = match is_usual {
        true => replaces_only_failure(suspect, &entry).and_then(|()| can_compute(suspect, &entry)),
        false => proof::choice("a missing entry is created empty"),
    };
    suspect.finish(patch, "Create the missing entry", proof).ok()
}

/// `computeIfAbsent` takes only a key of the map's own type, and a concurrent map locks for it.
fn can_compute(suspect: &Suspect, entry: &Entry) -> proof::Proof {
    let (site, map) = (suspect.site, suspect.site.semantics.type_of(entry.map));
    let key = site.semantics.class_of(entry.key);
    prove(
        key != Class::Unknown && key == map.arg(0).class,
        "the key may not be of the map's own key type",
    )?;
    prove(
        !suspect.file.source.text().contains("Concurrent"),
        "a concurrent map may wait in `computeIfAbsent`, where `get` does not",
    )
}

/// An empty value that the type puts into the map elsewhere.
fn sibling_creation(suspect: &Suspect, map: ExprId) -> Option<ExprId> {
    let (site, file) = (suspect.site, suspect.file);
    let owner = file[suspect.method().owner].range;
    let stores = |name: &str| WORDS.names.stores_entry.contains(name);
    let by_call = calls_on(suspect, map).into_iter().filter(|call| stores(&call.name));
    let by_index = file.exprs.iter().filter_map(|(_, expr)| match expr.kind {
        ExprKind::Assign { op: None, target, value } if owner.contains(expr.range) => {
            link(file, target).filter(|&(object, _)| site.same_value(object, map)).map(|_| value)
        }
        _ => None,
    });
    let stored = by_call.filter_map(|call| Some(call.args.get(1)?.value)).chain(by_index);
    stored.flat_map(|value| givers(suspect, value)).find(|&expr| {
        matches!(&file[expr].kind, ExprKind::New(new)
            if new.initializers.is_empty() && new.ty.is_some()
            && (new.args.is_empty() || is_collection(suspect)))
            && is_portable(suspect, expr)
    })
}

/// What `value` may be: the result of a lambda, or anything assigned to a variable.
fn givers(suspect: &Suspect, value: ExprId) -> Vec<ExprId> {
    let (site, file) = (suspect.site, suspect.file);
    match file[value].kind {
        ExprKind::Lambda(lambda) if file[lambda].expression_bodied => {
            file.exprs_in(value).into_iter().skip(1).take(1).collect()
        }
        ExprKind::Assign { op: None, value, .. } => vec![value],
        ExprKind::Local(local) => {
            let writes =
                site.writes_of(local).into_iter().filter_map(|write| site.parent_expr(write));
            let initializer = site.declaration_of(local).and_then(|(_, value)| value);
            writes.flat_map(|write| givers(suspect, write)).chain(initializer).collect()
        }
        _ => vec![value],
    }
}

/// Whether the method writes the entry that it failed to read, other than to take from it.
pub(super) fn is_stored_back(suspect: &Suspect) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let Some(entry) = entry(suspect) else { return false };
    let takes = site.parent_expr(site.expr).is_some_and(|outer| {
        matches!(file[outer].kind, ExprKind::Binary { op: BinaryOp::Sub | BinaryOp::Lt, .. })
    });
    let stores = |call: &&Call| {
        call.name == "put"
            && suspect.method().range.contains(call.name_range)
            && call.args.first().is_some_and(|key| site.same_value(key.value, entry.key))
    };
    !takes && calls_on(suspect, entry.map).iter().any(stores)
}

fn is_collection(suspect: &Suspect) -> bool {
    let class = suspect.site.semantics.class_of(suspect.value.expr);
    matches!(class, Class::Library(_))
}

/// The collection that is usual for the declared type of the map's values.
fn usual_creation(suspect: &Suspect, entry: &Entry, patch: &mut Patch) -> Option<String> {
    let site = suspect.site;
    let ty = site.semantics.type_of(suspect.value.expr);
    let name = site.project.class_name(ty.class).filter(|_| is_collection(suspect))?;
    let declared = declaration_text(site, entry.map).unwrap_or_default();
    // Whoever shares the map between threads must choose what is safe to share.
    let is_shared = declared.contains("Concurrent") || declared.contains("synchronized");
    let fills_itself = |read| site.parent_expr(read) == Some(chain_end(site, read));
    if !std::iter::once(suspect.value.expr).chain(suspect.value.later_uses(None)).any(fills_itself)
        || declared.contains("ReadOnly")
        || declared.contains('?') && site.dialect().has_wildcards
        || (is_shared && !name.starts_with("Atomic"))
    {
        return None;
    }
    empty_collection(site, patch, ty)
}

/// The creation of the usual collection for `ty`.
pub(super) fn empty_collection(site: &Site, patch: &mut Patch, ty: &Type) -> Option<String> {
    let name = site.project.class_name(ty.class)?;
    let arguments = |patch: &mut Patch| {
        Some(ty.args().iter().map(|arg| patch.spell(arg)).collect::<Option<Vec<_>>>()?.join(", "))
    };
    let class = match site.file.language() {
        Language::Java if WORDS.names.accumulator.contains(name.as_str()) => patch.spell(ty)?,
        Language::Java => {
            let class =
                patch.spell_named(&format!("java.util.{}", WORDS.collections.get(name.as_str())?));
            format!(
                "{class}<{}>",
                if site.version() >= 7 { String::new() } else { arguments(patch)? }
            )
        }
        Language::CSharp => match dotnet_class(&name)? {
            own if own == name.as_str() => patch.spell(ty)?,
            class => {
                patch.import_namespace("System.Collections.Generic");
                format!("{class}<{}>", arguments(patch).filter(|it| !it.is_empty())?)
            }
        },
    };
    Some(format!("new {class}()"))
}

/// The class to create for an interface, or else the class itself.
pub(super) fn dotnet_class(name: &str) -> Option<&str> {
    if name.starts_with('I') { WORDS.collections.get(name).map(String::as_str) } else { Some(name) }
}
