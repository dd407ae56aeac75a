//! What the sources say about how to reach a piece of code: through which methods, and with
//! which values. It goes by names, since a wrong guess costs only a run.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use restitch_core::{Language, TextRange};
use restitch_ir::{
    ExprId, ExprKind, File, Literal, MethodIdx, MethodKind, Modifiers, Node, TypeDecl, TypeIdx,
};

/// How many callers stand in for a method that is private.
const MAX_CALLERS: usize = 3;
const MAX_PROGRAMS: usize = 2;
const MAX_CONSTANTS: usize = 24;
/// A larger number may be the size of an array, or the bound of a loop.
const MAX_NUMBER: i64 = 100_000;

/// Members of a type, by the names that the runtime knows.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub(crate) owner: String,
    /// `None` for its constructors.
    pub(crate) name: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Guide {
    pub(crate) entries: Vec<Entry>,
    /// The `main` of each program that uses the code.
    pub(crate) programs: Vec<Entry>,
    pub(crate) texts: Vec<String>,
    pub(crate) numbers: Vec<i64>,
    /// The methods that may set what the code reads.
    pub(crate) related: BTreeSet<String>,
    pub(crate) uses_files: bool,
    pub(crate) uses_archives: bool,
}

/// The project, by simple names.
pub(crate) struct Index<'a> {
    files: Vec<&'a File>,
    /// For a type: its subtypes, and the methods of other types that return it.
    suppliers: HashMap<&'a str, Vec<Entry>>,
    runtime_names: HashMap<&'a str, Vec<String>>,
}

type Method<'a> = (&'a File, MethodIdx);

impl<'a> Index<'a> {
    pub(crate) fn new(
        files: impl Iterator<Item = &'a Arc<File>>,
        language: Language,
        is_test: fn(&File) -> bool,
    ) -> Self {
        let files: Vec<&File> =
            files.map(|file| &**file).filter(|it| it.language() == language).collect();
        let mut suppliers: HashMap<_, Vec<_>> = HashMap::new();
        let mut runtime_names: HashMap<_, Vec<_>> = HashMap::new();
        for file in files.iter().filter(|file| !is_test(file)) {
            for (id, ty) in file.types.iter() {
                let Some(owner) = runtime_name(file, id) else { continue };
                runtime_names.entry(ty.name.as_str()).or_default().push(owner.clone());
                let returning = ty.methods.iter().filter_map(|&method| {
                    let result = file[method].returns.as_ref().filter(|it| it.array_depth == 0)?;
                    Some((result, entry_of((file, method))?)).filter(|_| result.name != ty.name)
                });
                let own = Entry { owner, name: None };
                for (made, entry) in
                    ty.supertypes.iter().map(|it| (it, own.clone())).chain(returning)
                {
                    suppliers.entry(simple_name(made.name.as_str())).or_default().push(entry);
                }
            }
        }
        Self { files, suppliers, runtime_names }
    }

    /// Of several types with this simple name, the nearest to the guide's entry.
    pub(crate) fn runtime_name(&self, name: &str, guide: &Guide) -> Option<&str> {
        let near = &guide.entries.first()?.owner;
        let shared =
            |ty: &&String| ty.bytes().zip(near.bytes()).take_while(|(a, b)| a == b).count();
        self.runtime_names.get(name)?.iter().max_by_key(shared).map(String::as_str)
    }

    pub(crate) fn suppliers(&self, ty: &str) -> &[Entry] {
        self.suppliers.get(simple_name(ty)).map_or(&[], Vec::as_slice)
    }

    /// For the members around `places`.
    pub(crate) fn guide(&self, places: &[(&'a File, TextRange)]) -> Guide {
        let mut guide = Guide::default();
        let mut members: Vec<Method> = Vec::new();
        for &(file, range) in places {
            let Some(member) = outermost_member(file, range) else { continue };
            if !members.iter().any(|it| is_same(*it, (file, member))) {
                members.push((file, member));
            }
        }
        for &member in &members {
            let path = self.ways_to(member, &mut guide.entries);
            path.iter().for_each(|&method| guide.learn_from(method));
            self.learn_from_users(member, &mut guide);
        }
        guide.texts.truncate(MAX_CONSTANTS);
        guide.numbers.truncate(MAX_CONSTANTS);
        guide.programs.truncate(MAX_PROGRAMS);
        guide
    }

    /// Adds `member` to `entries`, or else its nearest callers that are not private. Gives all
    /// that lie on the way.
    fn ways_to(&self, member: Method<'a>, entries: &mut Vec<Entry>) -> Vec<Method<'a>> {
        let (mut path, mut queue, mut found) = (vec![member], VecDeque::from([member]), 0);
        while let Some(method) = queue.pop_front().filter(|_| found < MAX_CALLERS) {
            if let Some(entry) = entry_of(method).filter(|_| !is_main(method)) {
                found += 1;
                push_new(entries, entry);
                continue;
            }
            let (file, callee) = (method.0, &method.0[method.1]);
            let names = [callee.name.as_str(), file[callee.owner].name.as_str()];
            // A private type's methods may be called by whoever makes one.
            let names = &names[..if runtime_name(file, callee.owner).is_some() { 1 } else { 2 }];
            for caller in self.around(method) {
                let calls = mentions(caller).iter().any(|name| names.contains(name));
                if calls && !path.iter().any(|it| is_same(*it, caller)) {
                    path.push(caller);
                    queue.push_back(caller);
                }
            }
        }
        path
    }

    /// The members that can call `method` if it is private.
    fn around(&self, (file, method): Method<'a>) -> Vec<Method<'a>> {
        let owner = &file[file[method].owner];
        let is_part = |it: &TypeDecl| (it.name, it.namespace) == (owner.name, owner.namespace);
        let parts = self.files.iter().copied().filter(|other| {
            other.path() == file.path()
                || owner.modifiers.has(Modifiers::PARTIAL)
                    && other.types.iter().any(|(_, it)| is_part(it))
        });
        parts.flat_map(members_of).collect()
    }

    /// Takes the arguments that callers and tests pass, and the programs among them.
    fn learn_from_users(&self, (file, member): Method<'a>, guide: &mut Guide) {
        let owner = file[file[member].owner].name;
        let is_user = |it: &&&File| it.path() == file.path() || it.source.text().contains(&*owner);
        for &user in self.files.iter().filter(is_user) {
            for (id, expr) in user.exprs.iter() {
                if matches!(&expr.kind, ExprKind::Call(call) if call.name == file[member].name) {
                    guide.learn_constants(user, id.into());
                }
            }
            let programs = members_of(user).filter(|&it| is_main(it)).filter_map(entry_of);
            programs.for_each(|program| push_new(&mut guide.programs, program));
        }
    }
}

impl Guide {
    fn learn_from(&mut self, (file, method): Method) {
        let (owner, used) = (&file[file[method].owner], mentions((file, method)));
        file[method].body.into_iter().for_each(|body| self.learn_constants(file, body.into()));
        let fields: Vec<_> = owner
            .fields
            .iter()
            .map(|&it| &file[it])
            .filter(|it| used.contains(&*it.name))
            .collect();
        for value in fields.iter().filter_map(|field| field.initializer) {
            self.learn_constants(file, value.into());
        }
        for &other in &owner.methods {
            let also_used = mentions((file, other));
            if fields.iter().any(|field| also_used.contains(&*field.name)) {
                self.related.extend(entry_of((file, other)).and_then(|entry| entry.name));
            }
        }
        for name in used {
            let property = name.strip_prefix("get").or(name.strip_prefix("is")).unwrap_or(name);
            self.related.extend(["set", "set_"].map(|prefix| format!("{prefix}{property}")));
        }
        let says =
            |words: &[&str]| words.iter().any(|it| file.source.slice(owner.range).contains(it));
        self.uses_files |= says(&["File", "Path", "Directory", "StreamReader", "StreamWriter"]);
        self.uses_archives |= says(&["Zip", "Jar"]);
    }

    fn learn_constants(&mut self, file: &File, node: Node) {
        for expr in file.exprs_in(node) {
            match file[expr].kind {
                ExprKind::Literal(Literal::Int(number @ 0..=MAX_NUMBER)) => {
                    push_new(&mut self.numbers, number);
                }
                ExprKind::Literal(Literal::String | Literal::Char) => {
                    let text = string_of(file, expr);
                    let is_short = |text: &String| (1..=40).contains(&text.len());
                    text.filter(is_short).into_iter().for_each(|it| push_new(&mut self.texts, it));
                }
                _ => {}
            }
        }
    }
}

/// The value of a string or character literal, if its escapes are those of JSON.
pub(crate) fn string_of(file: &File, literal: ExprId) -> Option<String> {
    let inner = file.text(literal).strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    serde_json::from_str(&format!("\"{inner}\"")).ok()
}

fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

fn is_same(a: Method, b: Method) -> bool {
    (a.0.path(), a.1) == (b.0.path(), b.1)
}

fn is_main((file, method): Method) -> bool {
    let name = match file.language() {
        Language::Java => "main",
        Language::CSharp => "Main",
    };
    file[method].name == name && file[method].modifiers.has(Modifiers::STATIC)
}

fn members_of(file: &File) -> impl Iterator<Item = Method<'_>> {
    let members = file.methods.iter().filter(|(_, it)| it.parent.is_none());
    members.filter(|(_, it)| file[it.owner].declared_in.is_none()).map(move |(id, _)| (file, id))
}

/// The member of a named type in which `range` lies.
pub(crate) fn outermost_member(file: &File, range: TextRange) -> Option<MethodIdx> {
    let mut member = file.member_of(file.method_at(range)?);
    while let Some(around) = file[file[member].owner].declared_in {
        member = file.member_of(around);
    }
    Some(member)
}

/// The names of the fields, methods and types that a member uses.
fn mentions((file, method): Method<'_>) -> BTreeSet<&'static str> {
    let exprs = file[method].body.into_iter().flat_map(|body| file.exprs_in(body));
    let names = exprs.filter_map(|expr| match &file[expr].kind {
        ExprKind::Name(name) | ExprKind::Member { name, .. } | ExprKind::MethodRef { name, .. } => {
            Some(*name)
        }
        ExprKind::Call(call) => Some(call.name),
        ExprKind::New(new) => Some(new.ty.as_ref()?.name),
        _ => None,
    });
    names.map(|name| name.as_str()).collect()
}

/// None if no code outside its type can call it.
fn entry_of((file, id): Method) -> Option<Entry> {
    let method = &file[id];
    let hidden = match file.language() {
        Language::Java => Modifiers::PRIVATE,
        Language::CSharp => Modifiers::PRIVATE | Modifiers::PROTECTED,
    };
    let property = if method.name == "this[]" { "Item" } else { method.name.as_str() };
    let name = match method.kind {
        // Every constructor runs it.
        MethodKind::Initializer => None,
        // Top-level statements have no name of their own.
        _ if is_main((file, id)) && file.source.slice(method.name_range) != method.name => {
            Some("<Main>$".to_owned())
        }
        _ if method.modifiers.has(hidden) && !is_main((file, id)) => return None,
        MethodKind::Constructor => None,
        MethodKind::Getter => Some(format!("get_{property}")),
        MethodKind::Setter => Some(format!("set_{property}")),
        _ => Some(method.name.to_string()),
    };
    Some(Entry { owner: runtime_name(file, method.owner)?, name })
}

/// None for a type that is private or local.
fn runtime_name(file: &File, id: TypeIdx) -> Option<String> {
    let ty = &file[id];
    if ty.declared_in.is_some() || ty.outer.is_some() && ty.modifiers.has(Modifiers::PRIVATE) {
        return None;
    }
    let (nesting, name) = match (file.language(), ty.type_params.len()) {
        (Language::Java, _) => ('$', ty.name.to_string()),
        (Language::CSharp, 0) => ('+', ty.name.to_string()),
        (Language::CSharp, arity) => ('+', format!("{}`{arity}", ty.name)),
    };
    Some(match ty.outer {
        Some(outer) => format!("{}{nesting}{name}", runtime_name(file, outer)?),
        None if ty.namespace.is_empty() => name,
        None => format!("{}.{name}", ty.namespace),
    })
}

/// `Inner` for `a.Outer$Inner<a.B>`.
pub(crate) fn simple_name(ty: &str) -> &str {
    let bare = ty.split(['<', '[', '`']).next().unwrap_or(ty);
    bare.rsplit(['.', '$', '+']).next().unwrap_or(bare)
}
