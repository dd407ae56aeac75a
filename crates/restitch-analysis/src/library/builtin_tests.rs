//! Calls as users write them must reach the built-in entry that is meant, and not its neighbour.

use std::sync::Arc;

use restitch_core::SourceFile;
use restitch_ir::StmtKind;

use super::Fact::{self, *};
use super::Operand::{Arg, This};
use crate::{Analysis, Library, MethodId, Semantics};

/// Each row is an expression, a fact, and whether the expression's entry has it.
fn check(path: &str, header: &str, rows: &[(&str, Fact, bool)]) {
    let methods = rows.iter().map(|(code, ..)| format!("Object f() {{ return {code}; }}\n"));
    let text = format!("{header}\n{} }}", methods.collect::<String>());
    let source = Arc::new(SourceFile::decode(path, text.as_bytes()).unwrap());
    let file = Arc::new(restitch_syntax::lower(source).unwrap());
    assert_eq!(file.syntax_errors, []);
    let analysis = Analysis::new(vec![Arc::clone(&file)], Arc::new(Library::builtin()));
    let id = analysis.project().file_id(path).unwrap();
    let values = file.stmts.iter().filter_map(|(_, stmt)| match stmt.kind {
        StmtKind::Return(value) if file.source.slice(stmt.range).starts_with("return") => value,
        _ => None,
    });
    assert_eq!(values.clone().count(), rows.len());
    let mut wrong = Vec::new();
    for (value, &(code, fact, expected)) in values.zip(rows) {
        let index = file.method_at(file[value].range).unwrap();
        let semantics = Semantics::of(analysis.project(), MethodId { file: id, index });
        let found = semantics.library_member(value).map(|member| member.has(fact));
        if found != Some(expected) {
            wrong.push((code, fact, found));
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn java_calls_reach_their_facts() {
    let header = "import java.io.*; import java.net.*; import java.nio.file.*; import java.sql.*;
        import java.util.*; import javax.servlet.http.*; import static org.junit.Assert.*;
        class A { String s; Path p; Connection c; HttpServletRequest r; TreeMap<String, Deque<File>> m;";
    let rows = [
        ("new PrintWriter(s)", Opens, true),
        ("new PrintWriter(System.out)", Opens, false),
        ("new Scanner(p.toFile())", Opens, true),
        ("new Scanner(s)", Opens, false),
        ("new FileInputStream(FileDescriptor.in)", Opens, false),
        ("new URL(s).openConnection().getInputStream()", Opens, true),
        ("r.getInputStream()", Opens, false),
        ("c.prepareStatement(s).executeQuery()", Opens, true),
        ("Files.lines(p).map(line -> line.trim())", Wraps(This), true),
        ("m.get(s).poll()", NullIfEmpty, true),
        ("m.get(s).pop().listFiles()", Nullable, true),
        ("m.getOrDefault(s, null)", Lookup, false),
        ("r.getParameter(s)", Lookup, true),
        ("System.getProperty(\"app.mode\")", Nullable, true),
        ("System.getProperty(s)", Nullable, true),
        ("System.getProperty(\"os.name\")", Nullable, false),
        ("System.getProperty(s, s)", Nullable, false),
        ("assertNotNull(s, p)", Requires(Arg(1)), true),
        ("org.junit.jupiter.api.Assertions.assertNotNull(p, s)", Requires(Arg(0)), true),
    ];
    check("A.java", header, &rows);
}

#[test]
fn csharp_calls_reach_their_facts() {
    let header = "using Microsoft.Data.SqlClient; using Microsoft.EntityFrameworkCore;
        class A { string s; Stream t; HttpClient h; SqlConnection c; DbSet<A> d;
        Dictionary<string, List<string>> m;";
    let rows = [
        ("new StreamReader(Path.Combine(s, s))", Opens, true),
        ("new StreamReader(t)", Opens, false),
        ("h.GetAsync(s, HttpCompletionOption.ResponseHeadersRead)", Opens, true),
        ("h.GetAsync(s, HttpCompletionOption.ResponseHeadersRead)", Fact::Collected, false),
        ("h.GetAsync(s)", Fact::Collected, true),
        ("c.CreateCommand().ExecuteReader()", Opens, true),
        ("System.Security.Cryptography.SHA256.Create()", Opens, true),
        ("System.Diagnostics.Process.Start(s)", Opens, true),
        ("new System.Diagnostics.Process().Start()", Opens, false),
        ("m[s]", Lookup, false),
        ("m.GetValueOrDefault(s)", Lookup, true),
        ("m[s].Where(x => x != s).FirstOrDefault()", NullIfEmpty, true),
        ("m[s].FirstOrDefault(s)", NullIfEmpty, false),
        ("m[s].FirstOrDefault(x => x != s, s)", NullIfEmpty, false),
        ("d.AsNoTracking().FirstOrDefaultAsync()", NullIfEmpty, true),
        ("File.OpenText(s).ReadLine()", Nullable, true),
        ("ArgumentNullException.ThrowIfNullOrEmpty(s)", Requires(Arg(0)), true),
    ];
    check("A.cs", header, &rows);
}
