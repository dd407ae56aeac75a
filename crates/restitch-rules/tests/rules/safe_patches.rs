//! A safe patch may be written with no build to check it, so it must compile if its case does.

use restitch_core::{Fix, Language, Safety, SourceFile};
use restitch_testkit::require;

use crate::compiler::Compiler;
use crate::document;
use crate::{Tally, case_files, run};

/// For the cases that leave their imports out.
const JAVA_IMPORTS: &str = "import java.io.*; import java.net.*; import java.nio.file.*; \
    import java.util.*; import java.util.concurrent.*; import java.util.concurrent.atomic.*; \
    import java.util.concurrent.locks.*; import java.util.function.*; import java.util.stream.*; ";
const CSHARP_IMPORTS: &str = "using System; using System.Collections.Concurrent; \
    using System.Collections.Generic; using System.IO; using System.Linq; using System.Net.Http; \
    using System.Threading; using System.Threading.Tasks; ";

#[test]
fn compile_with_javac() {
    require!("javac");
    compile_all(Language::Java, "class A { int f() { int a; return a; } }");
}

#[test]
fn compile_with_roslyn() {
    require!("dotnet");
    compile_all(Language::CSharp, "class A { int F() { int a; return a; } }");
}

/// `broken` has an error that only the last phase of the compiler finds.
fn compile_all(language: Language, broken: &str) {
    let (mut compiler, mut tally) = (Compiler::start(language), Tally::default());
    assert!(compiler.first_error(&[broken.to_owned()], None).is_some());
    let mut left_out = 0;
    for (name, _, text) in case_files() {
        for case in tally.read(&name, document::cases(&text)) {
            if case.sources.iter().any(|it| Language::of_path(&it.path) != Some(language)) {
                continue;
            }
            // `cases` reports one that cannot be run.
            let Ok((sources, mut fixes)) = run::offered(&case) else { continue };
            fixes.retain(|fix| fix.safety == Safety::Safe);
            let mut error = |fix, with_imports| {
                compiler.first_error(&texts(&sources, fix, with_imports), case.level.version)
            };
            let mut ways = [false, true].into_iter().filter(|_| !fixes.is_empty());
            let Some(with_imports) = ways.find(|&it| error(None, it).is_none()) else {
                left_out += fixes.len();
                continue;
            };
            for fix in &fixes {
                tally.ran += 1;
                let Some(error) = error(Some(fix), with_imports) else { continue };
                let patched = texts(&sources, Some(fix), false).concat();
                tally.fail(&name, &case, &format!("\"{}\": {error}\n{patched}", fix.title));
            }
        }
    }
    println!("left out {left_out}, whose cases do not compile");
    assert!(
        tally.ran >= 2 * left_out || std::env::var_os("CASE").is_some(),
        "too few cases compile"
    );
    tally.finish();
}

fn texts(sources: &[SourceFile], fix: Option<&Fix>, with_imports: bool) -> Vec<String> {
    let text = |source: &SourceFile| {
        let patched = fix.map_or(source.clone(), |fix| fix.apply(source).unwrap());
        let mut text = patched.text().to_owned();
        match source.language() {
            _ if !with_imports => {}
            Language::Java => {
                let package = text.find(';').filter(|_| text.starts_with("package "));
                text.insert_str(package.map_or(0, |end| end + 1), JAVA_IMPORTS);
            }
            Language::CSharp => text.insert_str(0, &format!("{CSHARP_IMPORTS}\n")),
        }
        text
    };
    sources.iter().map(text).collect()
}
