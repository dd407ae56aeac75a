//! What expressions mean when binaries or generators declare their members.

use restitch_analysis::{Analysis, MethodId, Project, Semantics, Target, Trait, Type};
use restitch_ir::{ExprId, StmtKind};

use crate::{analyse, file};

const JAVA: &str = "import java.io.*; import java.nio.file.*; import java.util.*;
    import java.util.concurrent.*; import java.util.stream.*; import lombok.*;
    import org.springframework.data.jpa.repository.JpaRepository;
    import static org.assertj.core.api.Assertions.assertThat;
    class User { String name() { return null; } int age() { return 0; } }
    interface Users extends JpaRepository<User, Long> {}
    interface Visitor<R> { R visit(User user); }
    enum Color { RED }
    record Point(int x, String label) {}
    @Data @Builder @lombok.extern.slf4j.Slf4j class Order {
        final User owner; boolean paid; @Getter(AccessLevel.NONE) int secret; }
    @Setter @lombok.experimental.Accessors(chain = true) class Draft { String title; }
    class Bare { String title; }
    @lombok.extern.slf4j.Slf4j class A<T extends User & Runnable> { T bounded; Users users; List<User> list; String s; Path p; Order order; Mystery m;
        ExecutorService pool; List<Point> points; org.springframework.http.ResponseEntity<User> reply;
        <R> R walk(Visitor<R> visitor) { return null; }
        int pick(CharSequence it) { return 0; } User pick(File it) { return null; }
        String pick(Object it) { return null; }";

const CSHARP: &str = "using System.Text.Json; using System.Xml.Linq; using Newtonsoft.Json.Linq;
    using System.Collections.Immutable; using Microsoft.Extensions.DependencyInjection;
    record User(string Name, int Age, List<string> Tags);
    static class Extras { extension(User user) { public string Label => user.Name; } }
    class A<T>(User first) where T : class, IList<User> { T bounded; List<User> list; IQueryable<User> query; string s; IServiceProvider services; JToken token;
        Dictionary<string, User> map; Task<User> task; Func<int, User> make; XElement xml; HttpClient http;
        ImmutableHashSet<int> frozen; DateTime? when; Mystery m;";

/// Asks `question` of each expression, and compares the answers.
fn check(path: &str, rows: &[(&str, &str)], question: impl Fn(&Semantics, ExprId) -> String) {
    let header = if path.ends_with(".java") { JAVA } else { CSHARP };
    let modifier = if path.ends_with(".java") { "" } else { "async" };
    let methods =
        rows.iter().map(|(code, _)| format!("{modifier} Object row() {{ return {code}; }}\n"));
    let source = file(path, &format!("{header}\n{} }}", methods.collect::<String>()));
    assert_eq!(source.syntax_errors, []);
    let analysis: Analysis = analyse(&[&source]);
    let id = analysis.project().file_id(path).unwrap();
    let methods = source.methods.iter().filter(|(_, it)| it.name == "row");
    assert_eq!(methods.clone().count(), rows.len());
    let mut wrong = Vec::new();
    for ((index, decl), &(code, expected)) in methods.zip(rows) {
        let StmtKind::Block(body) = &source[decl.body.unwrap()].kind else { unreachable!() };
        let StmtKind::Return(Some(value)) = source[body[0]].kind else { unreachable!() };
        let found =
            question(&Semantics::of(analysis.project(), MethodId { file: id, index }), value);
        if found != expected {
            wrong.push(format!("{code}: {found}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn spell(project: &Project, ty: &Type) -> String {
    let name = project.class_name(ty.class).map_or("?", |it| it.as_str());
    let args: Vec<_> = ty.args().iter().map(|it| spell(project, it)).collect();
    if args.is_empty() { name.to_owned() } else { format!("{name}<{}>", args.join(", ")) }
}

fn type_of(code: &Semantics, expr: ExprId) -> String {
    spell(code.project, code.type_of(expr))
}

#[test]
fn java_expressions_get_their_types() {
    let rows = [
        ("users.findById(1L).orElse(null)", "User"),
        ("users.findAll().get(0)", "User"),
        ("users.save(new User())", "User"),
        ("java.time.Instant.now().toEpochMilli()", "long"),
        ("list.stream().map(User::age).collect(Collectors.toList())", "List<Integer>"),
        (
            "list.stream().collect(Collectors.groupingBy(it -> it.name()))",
            "Map<String, List<User>>",
        ),
        ("list.stream().flatMap(it -> Stream.of(it.name())).findAny()", "Optional<String>"),
        ("points.stream().map(Point::label).toList()", "List<String>"),
        ("pool.submit(() -> s.length())", "Future<Integer>"),
        ("pool.submit(() -> { s.length(); })", "Future<?>"),
        ("Math.max(1, 2L)", "long"),
        ("Math.max(1, m.size())", "?"),
        ("List.of(s, p)", "List<?>"),
        ("Arrays.asList(s.split(s))", "List<String>"),
        ("assertThat(s).isNotNull()", "AbstractStringAssert<?>"),
        ("walk(it -> it.name())", "String"),
        ("pick(new StringBuilder())", "int"),
        ("pick(p)", "String"),
        ("pick(m)", "?"),
        ("Color.valueOf(s).ordinal()", "int"),
        ("order.getOwner()", "User"),
        ("order.isPaid()", "boolean"),
        ("order.getSecret()", "?"),
        ("Order.builder().paid(true).build()", "Order"),
        ("new Draft().setTitle(s)", "Draft"),
        ("new Bare().getTitle()", "?"),
        ("log", "Logger"),
        ("bounded.name()", "String"),
        ("switch (s) { case \"\" -> p; default -> null; }", "Path"),
    ];
    check("A.java", &rows, type_of);
}

#[test]
fn csharp_expressions_get_their_types() {
    let rows = [
        ("list.SelectMany(it => it.Tags).ToList()", "List<String>"),
        ("list.ToDictionary(it => it.Name, it => it.Age)", "Dictionary<String, Int32>"),
        ("list.GroupBy(it => it.Age).Select(it => it.First().Name)", "IEnumerable<String>"),
        ("list.Sum(it => it.Age)", "Int32"),
        ("query.Where(it => it.Age > 1).Select(it => it.Name)", "IQueryable<String>"),
        ("await Task.Run(async () => await task)", "User"),
        ("await Task.WhenAll(task, task)", "[]array<User>"),
        ("JsonSerializer.Deserialize<User>(s)", "User"),
        ("services.CreateScope().ServiceProvider.GetService<User>()", "User"),
        ("xml.Elements(s).First().Value", "String"),
        ("map.TryGetValue(s, out var user) ? user : null", "User"),
        ("make(1)", "User"),
        ("bounded[0].Name", "String"),
        ("first.Label.Length", "Int32"),
        ("when?.Year", "Int32"),
        ("when?.AddDays(1).Year", "Int32"),
        ("frozen.Add(1)", "ImmutableHashSet<Int32>"),
        ("new[] { s, s }", "[]array<String>"),
        ("m.Select(it => 1)", "?"),
    ];
    check("A.cs", &rows, type_of);
}

#[test]
fn a_signature_is_no_behaviour_but_a_supertypes_facts_apply() {
    let source = |code: &Semantics, expr| match (code.target(expr), code.signature(expr)) {
        (Target::Library(_), _) => "described".to_owned(),
        (Target::Unknown, Some(_)) => "declared".to_owned(),
        (other, _) => format!("{other:?}"),
    };
    let java = [
        ("java.time.Instant.now()", "declared"),
        ("order.getOwner()", "declared"),
        ("new Order(null)", "declared"),
        ("new org.apache.commons.collections4.map.LRUMap<String, User>().get(s)", "described"),
        ("s.nonsense()", "Unknown"),
    ];
    check("A.java", &java, source);
    let csharp = [
        ("token.First()", "described"),
        ("token.First", "declared"),
        ("frozen.Add(1)", "declared"),
    ];
    check("A.cs", &csharp, source);
}

#[test]
fn annotations_in_binaries_say_what_may_be_null() {
    let nullness = |code: &Semantics, expr| format!("{:?}", code.declared_nullness(expr));
    check(
        "A.java",
        &[("reply.getBody()", "Nullable"), ("reply.getHeaders()", "Unknown")],
        nullness,
    );
    let csharp = [
        ("xml.Element(s)", "Nullable"),
        ("xml.Parent", "Nullable"),
        ("xml.Value", "NonNull"),
        ("Console.In.ReadLineAsync()", "Nullable"),
        ("http.GetStringAsync(s)", "NonNull"),
        ("JsonSerializer.Deserialize<User>(s)", "Nullable"),
        ("JsonSerializer.Deserialize<int>(s)", "Unknown"),
        ("Path.GetFileName(s)", "Unknown"),
        ("list[0]", "Unknown"),
    ];
    check("A.cs", &csharp, nullness);
}

#[test]
fn binaries_say_what_is_thrown_and_what_can_be_closed() {
    let thrown = |code: &Semantics, expr| {
        let names = |all: Vec<_>| {
            Vec::from_iter(all.into_iter().map(|it| spell(code.project, &Type::from(it))))
        };
        code.declared_throws(expr).map_or("?".to_owned(), |all| names(all).join(" "))
    };
    check(
        "A.java",
        &[("Files.size(p)", "IOException"), ("p.getParent()", ""), ("m.size()", "?")],
        thrown,
    );
    let closeable = |code: &Semantics, expr| {
        code.project.has_trait(code.class_of(expr), Trait::Closeable).to_string()
    };
    let java = [("p.getFileSystem().newWatchService()", "true"), ("pool", "false"), ("p", "false")];
    check("A.java", &java, closeable);
    check("A.cs", &[("new Utf8JsonWriter(Stream.Null)", "true"), ("xml", "false")], closeable);
}
