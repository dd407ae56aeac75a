//! Definitions and references, for a model that has to read beyond one method.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use restitch_analysis::{
    Class, FieldId, FileId, MethodId, Project, Semantics, Target, TypeId, is_test_path,
};
use restitch_core::Location;
use restitch_engine::Engine;
use restitch_ir::{ArgMode, ExprId, ExprKind, File, Name, Node, Parents, StmtKind, UnaryOp};
use restitch_model::{Declaration, Index, Item, Reference, References};

/// Each costs a reading of its method. Names such as `get` have thousands.
const MAX_MENTIONS: usize = 300;
const MAX_IMPLEMENTATIONS: usize = 3;

pub struct Navigator<'a> {
    pub(super) engine: &'a Engine,
    project: &'a Project,
    /// The expressions that spell each name, in source order.
    mentions: OnceCell<HashMap<Name, Vec<(FileId, ExprId)>>>,
}

impl<'a> Navigator<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, project: engine.analysis().project(), mentions: OnceCell::new() }
    }

    fn mentions(&self, name: Name) -> &[(FileId, ExprId)] {
        let all = self.mentions.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for file in self.project.file_ids() {
                let mut exprs: Vec<_> = self.project.file(file).exprs.iter().collect();
                exprs.sort_by_key(|(_, expr)| expr.range);
                for (id, expr) in exprs {
                    for name in expr
                        .kind
                        .spelled_name()
                        .into_iter()
                        .chain(initialised(&expr.kind).map(|it| it.0))
                    {
                        all.entry(name).or_default().push((file, id));
                    }
                }
            }
            all
        });
        all.get(&name).map_or(&[], Vec::as_slice)
    }

    /// The mentions of `names` that `meaning` accepts, which also tells whether each writes.
    fn resolve(
        &self,
        names: &[Name],
        owner: TypeId,
        meaning: &dyn Fn(&Semantics, ExprId) -> Option<bool>,
    ) -> References {
        let project = self.project;
        let mut mentions: Vec<_> = names.iter().flat_map(|&it| self.mentions(it)).collect();
        mentions.sort_by_key(|(file, _)| *file);
        let mut by_file: Vec<_> = mentions.chunk_by(|a, b| a.0 == b.0).collect();
        by_file.sort_by_cached_key(|mentions| {
            let (id, file) = (mentions[0].0, project.file(mentions[0].0));
            let is_own = project[owner].parts.iter().any(|&(part, _)| part == id);
            let names_owner = file.source.text().contains(project[owner].name.as_str());
            (!is_own, is_test_path(file.path()), !names_owner, file.path())
        });
        let mut references = References {
            found: Vec::new(),
            unexamined: mentions.len().saturating_sub(MAX_MENTIONS),
        };
        let mut read: Option<Semantics> = None;
        for &&(id, expr) in by_file.into_iter().flatten().take(MAX_MENTIONS) {
            let (file, range) = (project.file(id), project.file(id)[expr].range);
            let Some(method) = file.method_at(range) else { continue };
            let member = MethodId { file: id, index: file.member_of(method) };
            read.take_if(|semantics| semantics.member != member);
            // Of a long object initialiser, only the entry tells anything.
            let entry = initialised(&file[expr].kind).find(|(name, _)| names.contains(name));
            let range = entry.map_or(range, |(_, value)| file[value].range);
            let writes = meaning(read.get_or_insert_with(|| Semantics::of(project, member)), expr);
            references.found.extend(writes.map(|writes| Reference {
                file: file.clone(),
                range,
                writes,
            }));
        }
        references
    }

    fn uses(&self, field: FieldId) -> References {
        let (project, name) = (self.project, self.project[field].name);
        let (owner, mut letters) = (project.owner_of_field(field), name.chars());
        // Lombok's setters are in no source.
        let capital: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
        let setter = Name::from(&format!("set{capital}{}", letters.as_str()));
        self.resolve(&[name, setter], owner, &|semantics, expr| {
            let is_owner = |class| project.is_subclass(class, Class::Project(owner));
            match &semantics.file[expr].kind {
                ExprKind::New(_) => is_owner(semantics.class_of(expr)).then_some(true),
                ExprKind::Call(call) if call.name == setter => {
                    let class = call.receiver.map(|receiver| semantics.class_of(receiver));
                    is_owner(class.unwrap_or(Class::Project(semantics.owner))).then_some(true)
                }
                _ => (semantics.target(expr) == Target::Field(field))
                    .then(|| is_changed(semantics.file, expr)),
            }
        })
    }

    fn method(&self, method: MethodId) -> Declaration {
        Declaration {
            file: self.project.file(method.file).clone(),
            item: Item::Method(method.index),
        }
    }

    fn field(&self, field: FieldId) -> Declaration {
        Declaration { file: self.project.file(field.file).clone(), item: Item::Field(field.index) }
    }

    fn with_implementations(&self, method: MethodId) -> impl Iterator<Item = Declaration> {
        let overriders = self.project.overriders(method).iter().copied();
        let real = overriders.filter(|it| !is_test_path(self.project.file(it.file).path()));
        [method].into_iter().chain(real.take(MAX_IMPLEMENTATIONS)).map(|it| self.method(it))
    }

    fn members(&self, owner: TypeId, name: Name) -> Vec<Declaration> {
        let field = self.project.field_named(owner, name).map(|field| self.field(field));
        let name = if name == self.project[owner].name { "new".into() } else { name };
        let methods = self.project.methods_named(owner, name).iter();
        field.into_iter().chain(methods.flat_map(|&it| self.with_implementations(it))).collect()
    }
}

impl Index for Navigator<'_> {
    fn file(&self, path: &str) -> Option<Arc<File>> {
        let by_ending = || restitch_placement::path_index(self.engine, &[]).resolve(path).ok();
        self.engine.file(path).or_else(|| self.engine.file(by_ending()?)).cloned()
    }

    fn targets(&self, place: &Location) -> Vec<Declaration> {
        let project = self.project;
        let Some(id) = project.file_id(&place.file) else { return Vec::new() };
        let file = project.file(id);
        let member = file.method_at(place.range).map(|method| file.member_of(method));
        let Some((index, body)) = member.and_then(|it| Some((it, file[it].body?))) else {
            return Vec::new();
        };
        let semantics = Semantics::of(project, MethodId { file: id, index });
        let mut targets = Vec::new();
        for expr in
            file.exprs_in(body).into_iter().filter(|&it| place.range.contains(file[it].range))
        {
            match semantics.target(expr) {
                Target::Method(callee) | Target::Extension(callee) => {
                    targets.extend(self.with_implementations(callee));
                }
                Target::Field(field) => targets.push(self.field(field)),
                _ => {}
            }
        }
        targets
    }

    fn declarations(&self, name: &str) -> Vec<Declaration> {
        let project = self.project;
        let plain = name.split(['(', '<']).next().unwrap_or_default();
        let mut parts = plain.rsplit(['.', '#', ':']).map(str::trim).filter(|it| !it.is_empty());
        let (Some(last), owner) = (parts.next().map(Name::from), parts.next()) else {
            return Vec::new();
        };
        let named =
            |name: &str| Vec::from_iter(project.type_ids().filter(|&id| project[id].name == name));
        let inherited = |owner: TypeId| {
            let mut above =
                project.lineage(Class::Project(owner)).iter().filter_map(|class| match class {
                    Class::Project(id) => Some(self.members(*id, last)),
                    _ => None,
                });
            above.find(|members| !members.is_empty())
        };
        let members: Vec<_> =
            owner.map(named).into_iter().flatten().filter_map(inherited).flatten().collect();
        let parts = named(&last).into_iter().flat_map(|id| &project[id].parts);
        let types: Vec<_> = parts
            .map(|&(file, ty)| Declaration {
                file: project.file(file).clone(),
                item: Item::Type(ty),
            })
            .collect();
        match owner {
            _ if !members.is_empty() => members,
            None if types.is_empty() => {
                project.type_ids().flat_map(|id| self.members(id, last)).collect()
            }
            _ => types,
        }
    }

    fn references(&self, Declaration { file, item }: &Declaration) -> References {
        let project = self.project;
        let Some(id) = project.file_id(file.path()) else { return References::default() };
        match *item {
            Item::Field(index) => self.uses(FieldId { file: id, index }),
            Item::Method(index) => {
                let method = MethodId { file: id, index };
                let runs = |it: &Semantics, expr| it.may_run(expr, method).then_some(false);
                self.resolve(&[file[index].name], project.owner_of(method), &runs)
            }
            Item::Type(index) => {
                let ty = project.type_id(id, index);
                self.resolve(&[file[index].name], ty, &|semantics, expr| {
                    let is_new = matches!(semantics.file[expr].kind, ExprKind::New(_));
                    (is_new && semantics.class_of(expr) == Class::Project(ty)).then_some(false)
                })
            }
        }
    }
}

/// The members that an object initialiser sets, with their values.
fn initialised(kind: &ExprKind) -> impl Iterator<Item = (Name, ExprId)> {
    let entries = if let ExprKind::New(new) = kind { &new.initializers[..] } else { &[] };
    entries.iter().filter_map(|entry| Some((entry.member?, entry.value)))
}

/// Whether the field at `expr` is assigned, or looks changed in place: `a[i] = x;`, `a.add(x);`.
fn is_changed(file: &File, expr: ExprId) -> bool {
    use UnaryOp::{PostDecrement, PostIncrement, PreDecrement, PreIncrement};
    let parents = Parents::new(file);
    let Some(Node::Expr(parent)) = parents.of(expr) else { return false };
    match &file[parent].kind {
        ExprKind::Assign { target, .. } => *target == expr,
        ExprKind::Unary { op, .. } => {
            matches!(op, PreIncrement | PreDecrement | PostIncrement | PostDecrement)
        }
        ExprKind::Index { object, .. } => *object == expr && is_changed(file, parent),
        ExprKind::Call(call) if call.receiver == Some(expr) => {
            matches!(parents.of(parent), Some(Node::Stmt(it)) if matches!(file[it].kind, StmtKind::Expr(_)))
        }
        ExprKind::Call(call) => {
            call.args.iter().any(|it| it.value == expr && it.mode != ArgMode::Value)
        }
        _ => false,
    }
}
