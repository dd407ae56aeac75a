//! A script as Java or C#.

use restitch_core::Language;
use restitch_validate::literal;

use crate::guide::simple_name;
use crate::protocol::{Member, ResultKind, Role, ShapeKind};
use crate::script::{Contents, Form, Script, Value};

/// The variable that holds the folder of a script's files, in code that is to compile.
pub(crate) const FOLDER: &str = "folder";

pub(crate) struct Printer<'a> {
    pub(crate) script: &'a Script,
    pub(crate) language: Language,
    /// Whether the code must compile. Else it is as short as a reader can follow.
    pub(crate) is_exact: bool,
}

/// The script in one line of prose and code, with its files and the failures that it injects.
pub(crate) fn describe(script: &Script, language: Language) -> String {
    let printer = Printer { script, language, is_exact: false };
    let steps: Vec<_> = (0..script.steps.len()).map(|step| printer.step(step)).collect();
    let files = script.files.iter().map(|(name, contents)| match contents {
        Contents::Text(text) => format!("the file {name} holds {}", literal(text)),
        Contents::Archive(entry) => format!("the zip file {name} holds {}", literal(entry)),
    });
    let answers = script.answers.iter().filter_map(|answer| match &answer.value {
        None => Some(format!("an I/O failure is injected at `{}`", answer.method)),
        Some(Value { form: Form::Scalar(..), .. }) => {
            Some(format!("`{}` gives {}", answer.method, printer.value(answer.value.as_ref()?)))
        }
        Some(_) => None,
    });
    let is_broken = script.values().any(|value| value.form == Form::Broken);
    let broken = is_broken.then(|| "an I/O failure is injected at a stream".to_owned());
    let givens: Vec<_> = files.chain(answers).chain(broken).collect();
    let code = steps.join(" ").replace('`', "\\u0060");
    match givens.is_empty() {
        true => format!("`{code}`"),
        false => format!("`{code}` ({})", givens.join("; ")),
    }
}

impl Printer<'_> {
    pub(crate) fn step(&self, index: usize) -> String {
        let step = &self.script.steps[index];
        let call = self.value(step);
        match (self.declared_type(index), self.language) {
            (Some(ty), Language::Java) if self.is_exact => {
                format!("{} {} = {call};", self.ty(ty), self.variable(index))
            }
            (Some(_), _) => format!("var {} = {call};", self.variable(index)),
            (None, _) => format!("{};", self.finished(step, call)).replace(") { };", ") { }"),
        }
    }

    /// None if no later step uses its result.
    pub(crate) fn declared_type(&self, step: usize) -> Option<&str> {
        self.script.values().find(|it| it.form == Form::Variable(step)).map(|it| it.ty.as_str())
    }

    pub(crate) fn variable(&self, step: usize) -> String {
        let name = |step| self.declared_type(step).map(simple_name);
        let number = (0..=step).filter(|&earlier| name(earlier) == name(step)).count();
        let mut letters = name(step).unwrap_or("value").chars();
        let first = letters.next().unwrap_or('v').to_lowercase();
        format!("{first}{}{number}", letters.as_str())
    }

    /// `call`, with what the harness does to its result.
    fn finished(&self, step: &Value, call: String) -> String {
        let Form::Call(member) = &step.form else { return call };
        match (member.result, self.language) {
            (ResultKind::Future, Language::Java) => format!("{call}.get()"),
            (ResultKind::Future, Language::CSharp) => format!("await {call}"),
            (ResultKind::Sequence, Language::Java) => format!("consume({call})"),
            (ResultKind::Sequence, Language::CSharp) => format!("foreach (var _ in {call}) {{ }}"),
            (ResultKind::Closeable, Language::Java) => format!("{call}.close()"),
            (ResultKind::Closeable, Language::CSharp) => format!("{call}.Dispose()"),
            (ResultKind::Plain, Language::CSharp) if member.name.starts_with("get_") => {
                format!("_ = {call}")
            }
            (ResultKind::Plain, _) => call,
        }
    }

    pub(crate) fn value(&self, value: &Value) -> String {
        let parts: Vec<_> = value.parts.iter().map(|part| self.value(part)).collect();
        let (ty, name) = (self.ty(&value.ty), simple_name(&value.ty));
        match (&value.form, self.language) {
            (Form::Variable(step), _) => self.variable(*step),
            (Form::Call(member), _) => self.call(member, &ty, parts),
            (Form::Scalar(kind, text), _) => self.scalar(*kind, name, text),
            (Form::Null, Language::Java) if self.is_exact => format!("({ty}) null"),
            (Form::Null, Language::CSharp) if self.is_exact => format!("default({ty})"),
            (Form::Null, Language::CSharp) if name != "String" => "default".to_owned(),
            (Form::Null, _) => "null".to_owned(),
            (Form::Path(file), _) => self.path(name, file),
            (Form::Stream(text), _) if self.is_exact => self.stream(name, &literal(text)),
            (Form::Stream(text), _) => format!("stream({})", literal(text)),
            (Form::Broken, _) => "brokenStream()".to_owned(),
            (Form::Stub, Language::Java) => {
                format!("stub({}.class)", ty.split('<').next().unwrap_or_default())
            }
            (Form::Stub, Language::CSharp) => format!("Stub<{ty}>()"),
            (Form::List, _) if !self.is_exact => format!("[{}]", parts.join(", ")),
            (Form::List, _) if ty.ends_with("[]") => format!("new {ty} {{ {} }}", parts.join(", ")),
            (Form::List | Form::Map, _) if parts.is_empty() => format!("new {ty}()"),
            (Form::List, Language::Java) => {
                format!("new {ty}(java.util.Arrays.asList({}))", parts.join(", "))
            }
            (Form::List, Language::CSharp) => {
                let item = ty.split_once('<').and_then(|it| it.1.strip_suffix('>'));
                format!("new {ty}(new {}[] {{ {} }})", item.unwrap_or_default(), parts.join(", "))
            }
            (Form::Map, Language::Java) => {
                let puts = parts.chunks(2).map(|entry| format!("put({}); ", entry.join(", ")));
                format!("new {ty}() {{{{ {}}}}}", String::from_iter(puts))
            }
            (Form::Map, Language::CSharp) => {
                let entries = parts.chunks(2).map(|entry| format!("[{}] = {}", entry[0], entry[1]));
                format!("new {ty} {{ {} }}", Vec::from_iter(entries).join(", "))
            }
            (Form::Box, _) => self.boxed(name, &ty, &parts.join("")),
        }
    }

    fn call(&self, member: &Member, owner: &str, mut arguments: Vec<String>) -> String {
        let target = match (member.has_receiver(), self.language) {
            (true, _) => arguments.remove(0),
            (false, Language::Java) => owner.split('<').next().unwrap_or(owner).to_owned(),
            (false, Language::CSharp) => owner.to_owned(),
        };
        let accessor = member.name.split_once('_').filter(|_| self.language == Language::CSharp);
        match (member.role, accessor, &arguments[..]) {
            (Role::Constructor, ..) => format!("new {owner}({})", arguments.join(", ")),
            (Role::Constant, ..) => format!("{target}.{}", member.name),
            (_, Some(("get", name)), []) => format!("{target}.{name}"),
            (_, Some(("get", _)), keys) => format!("{target}[{}]", keys.join(", ")),
            (_, Some(("set", name)), [value]) => format!("{target}.{name} = {value}"),
            (_, Some(("set", _)), [keys @ .., value]) => {
                format!("{target}[{}] = {value}", keys.join(", "))
            }
            (_, Some(("add", name)), [handler]) => format!("{target}.{name} += {handler}"),
            (_, Some(("remove", name)), [handler]) => format!("{target}.{name} -= {handler}"),
            _ => format!("{target}.{}({})", member.name, arguments.join(", ")),
        }
    }

    fn scalar(&self, kind: ShapeKind, ty: &str, text: &str) -> String {
        match (kind, ty.to_lowercase().as_str()) {
            (ShapeKind::Text, _) => literal(text),
            (ShapeKind::Char, _) if text == "'" => r"'\''".to_owned(),
            (ShapeKind::Char, _) => {
                let quoted = literal(text);
                format!("'{}'", &quoted[1..quoted.len() - 1])
            }
            (_, "long" | "int64") => format!("{text}L"),
            (_, "float" | "single") => format!("{text}f"),
            (_, "double") => format!("{text}.0"),
            (_, "decimal") => format!("{text}m"),
            (_, small @ ("byte" | "short")) => format!("({small}) {text}"),
            _ => text.to_owned(),
        }
    }

    fn path(&self, ty: &str, file: &str) -> String {
        let file = literal(file);
        match (ty, self.language) {
            _ if !self.is_exact => format!("path({file})"),
            ("File", _) => format!("{FOLDER}.resolve({file}).toFile()"),
            ("Path", _) => format!("{FOLDER}.resolve({file})"),
            (_, Language::Java) => format!("{FOLDER}.resolve({file}).toString()"),
            ("String", Language::CSharp) => format!("Path.Combine({FOLDER}, {file})"),
            (_, Language::CSharp) => format!("new {ty}(Path.Combine({FOLDER}, {file}))"),
        }
    }

    fn stream(&self, ty: &str, text: &str) -> String {
        match ty {
            "InputStream" => {
                format!("new java.io.ByteArrayInputStream({text}.getBytes(\"UTF-8\"))")
            }
            "OutputStream" => "new java.io.ByteArrayOutputStream()".to_owned(),
            "Reader" => format!("new java.io.StringReader({text})"),
            "Writer" => "new java.io.StringWriter()".to_owned(),
            "TextReader" => format!("new StringReader({text})"),
            "TextWriter" => "new StringWriter()".to_owned(),
            _ if text == "\"\"" => "new MemoryStream()".to_owned(),
            _ => format!("new MemoryStream(System.Text.Encoding.UTF8.GetBytes({text}))"),
        }
    }

    fn boxed(&self, name: &str, ty: &str, item: &str) -> String {
        let (task, future) =
            ("System.Threading.Tasks.Task", "java.util.concurrent.CompletableFuture");
        match (name, self.language) {
            ("Optional", _) => format!("{}.ofNullable({item})", self.ty("java.util.Optional")),
            (_, Language::Java) => format!("{}.completedFuture({item})", self.ty(future)),
            ("Nullable", Language::CSharp) => item.to_owned(),
            ("Task", _) if item.is_empty() => format!("{}.CompletedTask", self.ty(task)),
            ("Task", _) => format!("{}.FromResult({item})", self.ty(task)),
            (_, Language::CSharp) => format!("new {ty}({item})"),
        }
    }

    /// A runtime's name of a type, as source has it.
    pub(crate) fn ty(&self, name: &str) -> String {
        let mut source = String::new();
        for part in name.replace("[]", "{}").split_inclusive(['<', '>', '[', ']', ',']) {
            let (word, mark) =
                part.split_at(part.trim_end_matches(['<', '>', '[', ']', ',']).len());
            let word = word.split('`').next().unwrap_or(word);
            let is_short = !self.is_exact
                || word.strip_prefix("java.lang.").is_some_and(|it| !it.contains('.'));
            source += &if is_short { word.rsplit('.').next().unwrap_or(word) } else { word }
                .replace(['$', '+'], ".");
            source += &mark.replace('[', "<").replace(']', ">").replace(',', ", ");
        }
        source.replace("{}", "[]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_written_as_source() {
        for (name, exact, short) in [
            (
                "java.util.Map<java.lang.String,a.B$C[]>",
                "java.util.Map<String, a.B.C[]>",
                "Map<String, B.C[]>",
            ),
            ("N.Box`1[System.Int32[]][]", "N.Box<System.Int32[]>[]", "Box<Int32[]>[]"),
            ("N.Outer+Inner", "N.Outer.Inner", "Outer.Inner"),
        ] {
            let printed = [true, false].map(|is_exact| {
                Printer { script: &Script::default(), language: Language::Java, is_exact }.ty(name)
            });
            assert_eq!(printed, [exact, short]);
        }
    }
}
