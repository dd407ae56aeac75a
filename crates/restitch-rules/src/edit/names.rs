//! Fresh names, and the spelling of types.

use restitch_analysis::{Class, Type};
use restitch_core::{Language, SourceFile, TextRange, Unproven};
use restitch_ir::{Import, ImportKind, Name};
use restitch_syntax::{TokenKind, tokens};

use super::{Patch, Role};

/// No two of these C# namespaces have a type of the same name.
const DISJOINT_NAMESPACES: [&str; 12] = [
    "System",
    "System.Collections",
    "System.Collections.Concurrent",
    "System.Collections.Generic",
    "System.Globalization",
    "System.IO",
    "System.Linq",
    "System.Net.Http",
    "System.Text",
    "System.Text.RegularExpressions",
    "System.Threading",
    "System.Threading.Tasks",
];

impl Patch<'_> {
    /// The first of `wanted` that is no keyword and that the member does not use for a variable or
    /// field; failing that, the first with a number.
    pub(crate) fn fresh_name(&mut self, wanted: &[&str]) -> String {
        let file = self.site.file;
        let mut member = file.member_of(self.site.method.index);
        while let Some(outer) = file[file[member].owner].declared_in {
            member = file.member_of(outer);
        }
        let mut taken = unqualified_words(&file.source, file[member].range);
        // A setter's `value` is there whether it is written or not.
        taken.extend(file[member].params.iter().map(|param| file[param.local].name.as_str()));
        let is_free = |name: &String| {
            matches!(&tokens(file.language(), name)[..], [word] if word.kind == TokenKind::Identifier)
                && !taken.contains(&name.as_str())
                && !self.names.contains(name)
        };
        let numbered =
            (2..).map(|number| format!("{}{number}", wanted.first().unwrap_or(&"value")));
        let mut candidates = wanted.iter().map(|&name| name.to_owned()).chain(numbered);
        let name = candidates.find(is_free).unwrap_or_default();
        self.names.push(name.clone());
        name
    }

    /// How `ty` is written at the site, adding the imports that this needs. `None` if it, or one of
    /// its arguments, is unknown.
    pub(crate) fn spell(&mut self, ty: &Type) -> Option<String> {
        let basics = self.site.semantics.basics();
        if ty.is_unknown() {
            return None;
        } else if ty.class == basics.array {
            return Some(self.spell(&ty.arg(0))? + "[]");
        } else if ty.class == basics.nullable {
            return Some(self.spell(&ty.arg(0))? + "?");
        }
        let args: Vec<_> = ty.args().iter().map(|arg| self.spell(arg)).collect::<Option<_>>()?;
        if args.len() > 1 && self.site.project.is_exactly(ty.class, "System.ValueTuple") {
            return Some(format!("({})", args.join(", ")));
        }
        let name = self.spell_class(ty.class, args.len())?;
        Some(if args.is_empty() { name } else { format!("{name}<{}>", args.join(", ")) })
    }

    /// The same for a top-level library type, such as `java.util.Objects`, described or not.
    pub(crate) fn spell_named(&mut self, qualified: &str) -> String {
        let name = qualified.rsplit('.').next().unwrap_or(qualified);
        if self.is_variable(name) {
            qualified.to_owned()
        } else {
            self.spell_top_level(qualified, 0)
        }
    }

    /// In `Pattern.compile(...)`, a variable named `Pattern` is meant before the type.
    fn is_variable(&self, name: &str) -> bool {
        let (project, file) = (self.site.project, self.site.file);
        let owner = Class::Project(self.site.semantics.owner);
        let declares = |class: &Class| matches!(*class, Class::Project(id) if project.field_named(id, name.into()).is_some());
        let variables = self.site.shared.variables.get_or_init(|| {
            let fields = file.fields.iter().map(|(_, field)| field.name);
            fields.chain(file.locals.iter().map(|(_, local)| local.name)).collect()
        });
        project.lineage(owner).iter().any(declares) || variables.contains(&Name::from(name))
    }

    /// Makes the extension methods of a C# namespace, such as `System.Linq`, visible.
    pub(crate) fn import_namespace(&mut self, namespace: &str) {
        if !self.sees_namespace(namespace) {
            self.imports.push(namespace.to_owned());
        }
    }

    /// Removes an import whose last use this patch replaces.
    pub(crate) fn drop_import(&mut self, import: &Import) {
        self.unused_imports.push(import.range);
    }

    fn spell_class(&mut self, class: Class, arity: usize) -> Option<String> {
        let (project, scope) = (self.site.project, self.site.project.scope_of(self.site.method));
        let name = project.class_name(class).filter(|name| !name.is_empty())?;
        let is_visible = project.resolve_class(scope, name, arity) == class;
        let (qualified, outer) = match class {
            Class::Project(_) if is_visible => return Some(name.to_string()),
            Class::Project(id) => (project[id].qualified, project[id].outer.map(Class::Project)),
            Class::Library(id) => {
                let (library, ty) = (project.library(), project.library().ty(id));
                if let Some(alias) = ty.alias {
                    return Some(alias.to_string());
                }
                let outer = library.find(self.site.file.language(), ty.namespace);
                (ty.qualified, outer.map(Class::Library))
            }
            // It may have been named in another file, under other imports.
            _ => {
                return (is_visible && self.is_word_of_file(&name)).then(|| name.to_string());
            }
        };
        Some(match outer {
            Some(_) if is_visible => name.to_string(),
            Some(outer) => format!("{}.{name}", self.spell_class(outer, 0)?),
            None => self.spell_top_level(&qualified, arity),
        })
    }

    fn spell_top_level(&mut self, qualified: &str, arity: usize) -> String {
        let Some((namespace, name)) = qualified.rsplit_once('.') else {
            return qualified.to_owned();
        };
        let (project, file) = (self.site.project, self.site.file);
        let meaning = project.resolve_class(project.scope_of(self.site.method), name.into(), arity);
        let imported = file.imports.iter().find(|i| i.kind == ImportKind::Type(Name::from(name)));
        let is_other = match (meaning, imported) {
            (Class::Project(id), _) => project[id].qualified != qualified,
            (_, Some(import)) => import.path != qualified,
            (Class::Library(_) | Class::Compiled(_), _) => !project.is_exactly(meaning, qualified),
            _ => !self.sees_namespace(namespace) && self.is_word_of_file(name),
        };
        if is_other {
            return qualified.to_owned();
        }
        if imported.is_none() && !self.sees_namespace(namespace) {
            let import = self.site.pick(qualified, namespace);
            if !self.keeps_meanings(import) {
                return qualified.to_owned();
            }
            self.imports.push(import.to_owned());
        }
        name.to_owned()
    }

    /// The patch's new imports neither capture a name of the file nor make one ambiguous.
    pub(super) fn check_imports(&self) -> Result<(), Unproven> {
        self.imports.iter().find(|it| !self.keeps_meanings(it)).map_or(Ok(()), |import| {
            Err(Unproven::because(format!("importing `{import}` may make another name ambiguous")))
        })
    }

    fn keeps_meanings(&self, import: &str) -> bool {
        match self.site.file.language() {
            Language::Java => !self.is_word_of_file(import.rsplit('.').next().unwrap_or(import)),
            Language::CSharp => self.is_disjoint_namespace(import),
        }
    }

    fn is_disjoint_namespace(&self, import: &str) -> bool {
        let (project, file) = (self.site.project, self.site.file);
        let is_disjoint = |it: &Import| match it.kind {
            ImportKind::Namespace => DISJOINT_NAMESPACES.contains(&it.path.as_str()),
            ImportKind::Type(_) => true,
            ImportKind::StaticMember(_) | ImportKind::StaticAll => false,
        };
        // A `using` inside a namespace hides the types of the namespaces around it.
        let is_nested = file
            .imports
            .last()
            .is_some_and(|it| self.source.text()[..it.range.start as usize].contains("namespace "));
        let global = project.file_ids().flat_map(|id| &project.file(id).imports);
        DISJOINT_NAMESPACES.contains(&import)
            && !is_nested
            && file.imports.iter().chain(global.filter(|it| it.global)).all(is_disjoint)
    }

    fn sees_namespace(&self, namespace: &str) -> bool {
        let file = self.site.file;
        let opens =
            |import: &Import| import.kind == ImportKind::Namespace && import.path == namespace;
        let here = file[file[self.site.method.index].owner].namespace;
        if here == namespace || file.imports.iter().any(opens) {
            return true;
        }
        match file.language() {
            Language::Java => namespace == "java.lang",
            Language::CSharp => {
                self.site.level.style.opens(namespace) || self.uses_type_of(namespace)
            }
        }
    }

    /// Global and implicit usings show in the file's use of a type that it does not import.
    fn uses_type_of(&self, namespace: &str) -> bool {
        let (project, file) = (self.site.project, self.site.file);
        let scope = project.scope_of(self.site.method);
        let written = file.locals.iter().filter_map(|(_, local)| local.ty.as_ref());
        let written = written
            .chain(file.fields.iter().map(|(_, field)| &field.ty))
            .chain(file.methods.iter().filter_map(|(_, method)| method.returns.as_ref()))
            .chain(file.exprs.iter().filter_map(|(_, expr)| match &expr.kind {
                restitch_ir::ExprKind::New(new) => new.ty.as_ref(),
                _ => None,
            }));
        let simple = written.filter(|ty| !ty.name.contains('.')).map(|ty| (ty.name, ty.args.len()));
        self.site.shared.types.get_or_init(|| simple.collect()).iter().any(|&(name, arity)| {
            let Class::Library(id) = project.resolve_class(scope, name, arity) else {
                return false;
            };
            let described = project.library().ty(id);
            described.name == name && described.namespace == namespace
        })
    }

    fn is_word_of_file(&self, name: &str) -> bool {
        let whole = TextRange::new(0, self.source.text().len() as u32);
        self.site
            .shared
            .words
            .get_or_init(|| {
                unqualified_words(self.source, whole).into_iter().map(str::to_owned).collect()
            })
            .contains(name)
    }

    /// Each import goes beside the one that it sorts next to.
    /// Removes `range`, with the line ending if that comes next.
    fn delete_line_start(&mut self, range: TextRange) {
        let rest = &self.source.text()[range.end as usize..];
        let ending = ["\r\n", "\n"].into_iter().find(|it| rest.starts_with(it)).unwrap_or_default();
        self.replace_range(TextRange::new(range.start, range.end + ending.len() as u32), "");
    }

    pub(super) fn write_imports(&mut self) {
        let mut unused = std::mem::take(&mut self.unused_imports);
        let mut paths = std::mem::take(&mut self.imports);
        paths.sort();
        paths.dedup();
        let (file, imports_types) = (self.site.file, self.site.pick(true, false));
        let keyword = self.site.pick("import", "using");
        let lines = paths.iter().map(|path| format!("{keyword} {path};"));
        let is_peer = |import: &&Import| {
            let before = TextRange::new(0, import.range.start);
            let kind_fits = match import.kind {
                ImportKind::Namespace => true,
                ImportKind::Type(_) => imports_types,
                _ => false,
            };
            kind_fits && !import.global && self.open_conditions(before) == 0
        };
        let peers = file.imports.iter().filter(is_peer).filter(|it| !unused.contains(&it.range));
        let peers: Vec<_> = peers.collect();
        let are_first = peers.is_empty() && !paths.is_empty();
        let vacant = unused.pop_if(|_| are_first);
        unused.into_iter().for_each(|range| self.delete_line_start(range));
        if are_first {
            let code = lines.collect::<Vec<_>>().join("\n");
            return match vacant {
                Some(range) => self.replace_range(range, &code),
                None => self.write_first_imports(&code),
            };
        }
        for (path, line) in paths.iter().zip(lines) {
            let root = path.split('.').next();
            let is_kin = |peer: &&&Import| peer.path.split('.').next() == root;
            let earlier = |peer: &&&Import| peer.path.as_str() < path.as_str();
            let mut kin = peers.iter().filter(is_kin);
            let (neighbour, follows) = match (kin.clone().rfind(earlier), kin.next()) {
                (Some(before), _) => (before, true),
                (None, Some(after)) => (after, false),
                (None, None) => match peers.iter().rfind(earlier).filter(|_| imports_types) {
                    Some(before) => (before, true),
                    None => (&peers[0], false),
                },
            };
            match follows {
                true => {
                    let number = self.source.line_of(neighbour.range.end);
                    let end = self.source.line_range(number).map_or(neighbour.range.end, |l| l.end);
                    let is_alone = file.types.iter().all(|(_, ty)| ty.range.start > end)
                        && file.imports.iter().all(|it| !it.range.contains_offset(end));
                    let at = if is_alone { end } else { neighbour.range.end };
                    self.insert(at, &format!("\n{line}"));
                }
                false => self.insert(neighbour.range.start, &format!("{line}\n")),
            }
        }
    }

    fn write_first_imports(&mut self, lines: &str) {
        let text = self.source.text();
        let mut words = tokens(self.source.language(), text).into_iter();
        let is_preamble = |token: &restitch_syntax::Token| {
            let word = self.source.slice(token.range);
            match token.kind {
                TokenKind::Comment => !word.starts_with("///") && !word.starts_with("/**"),
                TokenKind::Directive => !word.starts_with("#if"),
                _ => false,
            }
        };
        let package = words.clone().position(|token| self.source.slice(token.range) == "package");
        let after_package = self.site.pick(package, None).and_then(|at| {
            words.clone().skip(at).find(|token| self.source.slice(token.range) == ";")
        });
        let (at, text) = match after_package {
            Some(semicolon) => (semicolon.range.end, format!("\n\n{lines}")),
            None => {
                let first = words.find(|token| !is_preamble(token));
                (first.map_or(0, |token| token.range.start), format!("{lines}\n\n"))
            }
        };
        self.push(TextRange::empty(at), Role::Plain, text);
    }

    /// How many more `#if` than `#endif` lines `range` holds.
    fn open_conditions(&self, range: TextRange) -> i32 {
        let lines = self.site.file.directives.iter().filter(|&&line| range.contains(line));
        let words = lines.map(|&line| self.source.slice(line).trim_start_matches(['#', ' ', '\t']));
        words
            .map(|word| i32::from(word.starts_with("if")) - i32::from(word.starts_with("endif")))
            .sum()
    }
}

/// The identifiers in `range` that follow no dot.
pub(crate) fn unqualified_words(source: &SourceFile, range: TextRange) -> Vec<&str> {
    let text = source.slice(range);
    let words = tokens(source.language(), text).into_iter().filter(|token| {
        token.kind == TokenKind::Identifier && !text[..token.range.start as usize].ends_with('.')
    });
    words.map(|token| text[token.range.as_usize()].trim_start_matches('@')).collect()
}
