//! A witness as a test in the project's own framework and folder.

use restitch_core::{Finding, Kind, Language, RegressionTest};
use restitch_ir::File;
use restitch_validate::literal;

use crate::generate::package_of;
use crate::print::{FOLDER, Printer};
use crate::protocol::ResultKind;
use crate::script::{Contents, Form, Script};
use crate::search::Witness;

struct Framework {
    language: Language,
    /// What its tests import.
    namespace: &'static str,
    on_class: &'static str,
    on_method: &'static str,
}

const fn framework(
    language: Language,
    namespace: &'static str,
    on_class: &'static str,
    on_method: &'static str,
) -> Framework {
    Framework { language, namespace, on_class, on_method }
}

const FRAMEWORKS: &[Framework] = &[
    framework(Language::Java, "org.junit.jupiter.api", "", "@Test"),
    framework(Language::Java, "org.testng.annotations", "", "@Test"),
    framework(Language::Java, "org.junit", "", "@Test"),
    framework(Language::CSharp, "Xunit", "", "[Fact]"),
    framework(Language::CSharp, "NUnit.Framework", "", "[Test]"),
    framework(
        Language::CSharp,
        "Microsoft.VisualStudio.TestTools.UnitTesting",
        "[TestClass]",
        "[TestMethod]",
    ),
];

/// The error says why there is none.
pub(crate) fn write(
    files: &[&File],
    finding: &Finding,
    witness: &Witness,
    language: Language,
) -> Result<RegressionTest, &'static str> {
    check(finding, witness, language)?;
    let (neighbour, framework) = neighbour(files, finding, language)
        .ok_or("the project has no test in JUnit, TestNG, xUnit, NUnit or MSTest")?;
    let words = finding.scope.split('.').chain([finding.kind.name(), "test"]);
    let name: String = words.map(capitalised).collect();
    let printer = Printer { script: &witness.script, language, is_exact: true };
    let test = Test { printer, witness, framework, name, is_leak: finding.kind == Kind::Leak };
    let folder = neighbour.path().rsplit_once('/').map_or(String::new(), |it| format!("{}/", it.0));
    let namespace = neighbour.types.iter().next().map_or("", |(_, ty)| ty.namespace.as_str());
    let (path, text) = match language {
        Language::Java => {
            let package = witness.script.steps.last().map_or("", |step| package_of(&step.ty));
            let root = folder.strip_suffix(&as_folder(namespace)).unwrap_or(&folder);
            (format!("{root}{}{}.java", as_folder(package), test.name), test.java(package))
        }
        Language::CSharp => (format!("{folder}{}.cs", test.name), test.csharp(namespace)),
    };
    if files.iter().any(|file| file.path() == path) {
        return Err("a test of that name exists");
    }
    Ok(RegressionTest { path, text: laid_out(&text, neighbour) })
}

/// Whether plain code can do what the harness did, and tell the two versions apart.
fn check(finding: &Finding, witness: &Witness, language: Language) -> Result<(), &'static str> {
    let Script { files, answers, .. } = &witness.script;
    let has = |form| witness.script.values().any(|value| value.form == form);
    let mut answers = answers.iter().flat_map(|answer| &answer.value);
    let is_endless = answers.any(|it| matches!(&it.form, Form::Scalar(_, text) if text == "true"));
    let is_archive = files.iter().any(|(_, it)| matches!(it, Contents::Archive(_)));
    if has(Form::Broken)
        || is_endless
        || is_archive
        || has(Form::Stub) && language != Language::Java
    {
        return Err("its witness needs a stub that restitch cannot write out");
    }
    let after = witness.after.as_ref().ok_or("the patch was not run")?;
    if finding.kind == Kind::Leak && (witness.before.open_files == 0 || after.open_files > 0) {
        return Err("a test can see only a file that is left open");
    }
    let mut written = after.steps.iter().flat_map(|step| step.files.keys());
    match written.all(|name| name.starts_with("files/") || name.contains("stream ")) {
        true => Ok(()),
        false => Err("its witness writes to the current folder"),
    }
}

/// The test nearest to the finding: in its module, and then about its type.
fn neighbour<'a>(
    files: &[&'a File],
    finding: &Finding,
    language: Language,
) -> Option<(&'a File, &'static Framework)> {
    let framework_of = |file: &File| {
        let imported = FRAMEWORKS.iter().filter(|it| it.language == language).find(|framework| {
            file.imports.iter().any(|import| import.path.starts_with(framework.namespace))
        });
        // A `global using` may stand in the project file.
        let marks = |it: &&Framework| file.source.text().contains(it.on_method);
        let implied = || FRAMEWORKS.iter().filter(|it| it.on_method.starts_with('[')).find(marks);
        imported.filter(marks).or_else(implied)
    };
    let owner = finding.scope.split('.').next().unwrap_or_default();
    let nearness = |file: &File| {
        let shared =
            file.path().bytes().zip(finding.location.file.bytes()).take_while(|(a, b)| a == b);
        (shared.count(), file.source.text().contains(owner))
    };
    let tests = files.iter().filter(|file| file.language() == language);
    tests.filter_map(|&file| Some((file, framework_of(file)?))).max_by_key(|it| nearness(it.0))
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars().filter(|letter| letter.is_alphanumeric());
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn as_folder(package: &str) -> String {
    package.split_terminator('.').map(|name| format!("{name}/")).collect()
}

/// Indents by the braces that end and start lines, as `model` is indented.
fn laid_out(text: &str, model: &File) -> String {
    let first = model.methods.iter().next().map_or(0, |(_, method)| method.range.start);
    let unit = match model.source.indent_at(first) {
        tabs if tabs.starts_with('\t') => "\t",
        "  " => "  ",
        _ => "    ",
    };
    let (mut out, mut depth) = (String::new(), 0);
    for line in text.lines().map(str::trim) {
        depth -= usize::from(line.starts_with('}'));
        out += &unit.repeat(if line.is_empty() { 0 } else { depth });
        out += line;
        out += model.source.line_ending_at(0);
        depth += usize::from(line.ends_with('{'));
    }
    out
}

struct Test<'a> {
    printer: Printer<'a>,
    witness: &'a Witness,
    framework: &'a Framework,
    name: String,
    is_leak: bool,
}

impl Test<'_> {
    fn has_files(&self) -> bool {
        self.witness.script.values().any(|value| matches!(value.form, Form::Path(_)))
    }

    /// Each file of the script, through `write`, with its name and contents as literals.
    fn files(&self, write: impl Fn(String, String) -> String) -> String {
        let texts =
            self.witness.script.files.iter().filter_map(|(name, contents)| match contents {
                Contents::Text(text) => Some(write(literal(name), literal(text))),
                Contents::Archive(_) => None,
            });
        texts.collect()
    }

    /// The steps, the last in `attempt` if it throws, and then `close` for each closeable object.
    fn steps(&self, attempt: impl Fn(&str, &str) -> String, close: &str) -> String {
        let (printer, script) = (&self.printer, &self.witness.script);
        let mut lines: Vec<_> = (0..script.steps.len()).map(|step| printer.step(step)).collect();
        let thrown = self.witness.after.as_ref().and_then(|after| after.thrown.as_ref());
        if let Some((last, thrown)) = lines.last_mut().zip(thrown) {
            *last = attempt(last, &printer.ty(&thrown.ty));
        }
        let is_closeable = |&step: &usize| {
            matches!(&script.steps[step].form, Form::Call(it) if it.result == ResultKind::Closeable)
                && printer.declared_type(step).is_some()
        };
        let closed = (0..script.steps.len()).rev().filter(is_closeable);
        lines.extend(closed.map(|step| format!("{}.{close}();", printer.variable(step))));
        lines.join("\n")
    }

    fn java(&self, package: &str) -> String {
        let Framework { namespace, on_method, .. } = self.framework;
        let attempt = |step: &str, ty: &str| {
            format!("try {{\n{step}\n}} catch ({ty} expected) {{\n// The call fails here.\n}}")
        };
        let mut body = self.steps(attempt, "close");
        let (mut imports, mut fields, mut helpers) = (String::new(), "", String::new());
        if self.has_files() {
            let files = self.files(|name, text| {
                format!("Files.write({FOLDER}.resolve({name}), {text}.getBytes(\"UTF-8\"));\n")
            });
            let leak = if self.is_leak { "\nassertNoFileIsOpen();" } else { "" };
            body = format!(
                "{FOLDER} = Files.createTempDirectory(\"test\").toRealPath();
                try {{\nFiles.createDirectory({FOLDER}.resolve(\"folder\"));\n{files}{body}{leak}
                }} finally {{\ndelete({FOLDER}.toFile());\n}}"
            );
            imports +=
                "import java.io.File;\nimport java.nio.file.Files;\nimport java.nio.file.Path;\n";
            fields = "private Path folder;\n\n";
            helpers += if self.is_leak { JAVA_OPEN_FILES } else { "" };
            helpers += JAVA_DELETE;
        }
        helpers += if body.contains("consume(") { JAVA_CONSUME } else { "" };
        if body.contains("stub(") {
            helpers += &JAVA_STUB.replace("ANSWERS\n", &self.java_answers());
        }
        let package =
            if package.is_empty() { String::new() } else { format!("package {package};\n\n") };
        let method = if self.is_leak { "leavesNoFileOpen" } else { "copesWithNull" };
        format!(
            "{package}{imports}import {namespace}.Test;\n\npublic class {} {{\n{fields}{on_method}
            public void {method}() throws Throwable {{\n{body}\n}}\n{helpers}}}",
            self.name
        )
    }

    fn java_answers(&self) -> String {
        let answers = self
            .witness
            .script
            .answers
            .iter()
            .filter(|answer| answer.ty != "void" || answer.value.is_none());
        let lines = answers.map(|answer| {
            let action = match &answer.value {
                Some(value) => format!("return {};", self.printer.value(value)),
                None => "throw (Throwable) method.getExceptionTypes()[0].getConstructor().newInstance();".to_owned(),
            };
            let name = literal(answer.method.rsplit('.').next().unwrap_or_default());
            format!("if (method.getName().equals({name})) {{\n{action}\n}}\n")
        });
        lines.collect()
    }

    fn csharp(&self, namespace: &str) -> String {
        let Framework { namespace: framework, on_class, on_method, .. } = self.framework;
        let attempt = |step: &str, ty: &str| {
            format!("try\n{{\n{step}\n}}\ncatch ({ty})\n{{\n// The call fails here.\n}}")
        };
        let mut body = self.steps(attempt, "Dispose");
        if self.has_files() {
            let files = self.files(|name, text| {
                format!("File.WriteAllText(Path.Combine({FOLDER}, {name}), {text});\n")
            });
            let leak = if self.is_leak { CSHARP_OPEN_FILES } else { "" };
            body = format!(
                "var {FOLDER} = Path.Combine(Path.GetTempPath(), Path.GetRandomFileName());
                Directory.CreateDirectory(Path.Combine({FOLDER}, \"folder\"));
                try\n{{\n{files}{body}{leak}\n}}\nfinally\n{{\nDirectory.Delete({FOLDER}, true);\n}}"
            );
        }
        let result =
            if body.contains("await ") { "async System.Threading.Tasks.Task" } else { "void" };
        let method = if self.is_leak { "LeavesNoFileOpen" } else { "CopesWithNull" };
        let class = format!(
            "{on_class}\npublic class {}\n{{\n{on_method}\npublic {result} {method}()\n{{\n{body}\n}}\n}}",
            self.name
        );
        let class = match namespace {
            "" => class.trim_start().to_owned(),
            _ => format!("namespace {namespace}\n{{\n{}\n}}", class.trim_start()),
        };
        let io =
            if body.contains("Path.") || body.contains("new Memory") || body.contains("new String")
            {
                "using System.IO;\n"
            } else {
                ""
            };
        format!("{io}using {framework};\n\n{class}")
    }
}

const JAVA_OPEN_FILES: &str = r#"
/** Only Linux lists a process's open files. */
private void assertNoFileIsOpen() throws Exception {
    File[] handles = new File("/proc/self/fd").listFiles();
    for (File handle : handles == null ? new File[0] : handles) {
        if (handle.getCanonicalFile().toPath().startsWith(folder)) {
            throw new AssertionError(handle.getCanonicalFile() + " is still open");
        }
    }
}
"#;

const JAVA_DELETE: &str = "
private static void delete(File file) {
    for (File child : file.isDirectory() ? file.listFiles() : new File[0]) {
        delete(child);
    }
    file.delete();
}
";

const JAVA_CONSUME: &str = "
private static void consume(Iterable<?> items) {
    items.forEach(item -> { });
}

private static void consume(java.util.stream.BaseStream<?, ?> items) {
    try (java.util.stream.BaseStream<?, ?> closing = items) {
        closing.iterator().forEachRemaining(item -> { });
    }
}
";

const JAVA_STUB: &str = "
private <T> T stub(Class<T> type) {
    java.lang.reflect.InvocationHandler answers = (self, method, arguments) -> {
        ANSWERS
        return null;
    };
    return type.cast(java.lang.reflect.Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {type}, answers));
}
";

/// Opening a file for oneself alone fails while another stream has it.
const CSHARP_OPEN_FILES: &str = r#"
foreach (var file in Directory.GetFiles(folder, "*", SearchOption.AllDirectories))
{
    // Throws if the file is still open.
    File.Open(file, FileMode.Open, FileAccess.Read, FileShare.None).Dispose();
}"#;
