//! Infer names the faulty value only in its message, and the line it gives is often not the site.

use super::{Subject, simple_name};
use crate::Frame;

pub(super) fn subjects(message: &str) -> Vec<Subject> {
    let message = message.replace("``", "`");
    let message = after(&message, "may trigger the following issue: ").unwrap_or(&message);
    let subjects = if message.starts_with("Leaked resource ") {
        message.split("Leaked resource ").skip(1).map(dotnet_resource).collect()
    } else if message.starts_with("resource ") || message.starts_with("Resource ") {
        vec![resource(message)]
    } else if message.contains("Non-private method") {
        let accessed = [" container ", " from ", " field "];
        let path = accessed.iter().find_map(|word| quoted_after(message, word));
        vec![Subject { name: path.and_then(variable_name), ..Subject::default() }]
    } else {
        vec![null_value(message)]
    };
    subjects.into_iter().filter(|subject| *subject != Subject::default()).collect()
}

/// The method that a `procedure` field or a call in a message names.
pub(super) fn method(signature: &str) -> Frame {
    let head = signature.split('(').next().unwrap_or_default().replace("::", ".");
    // Without the return type, whose type arguments may hold spaces too.
    let mut depth = 0;
    let return_type_end = head.rfind(|character| {
        depth += i32::from(character == '>') - i32::from(character == '<');
        character == ' ' && depth == 0
    });
    let head = &head[return_type_end.map_or(0, |at| at + 1)..];
    Frame::parse(&without_type_arguments(head))
}

pub(super) fn method_name(signature: &str) -> Option<String> {
    Some(method(signature).source_name().to_owned()).filter(|name| !name.is_empty())
}

/// Drops `<T>` after a name, and keeps the `<M>` that starts a generated one.
fn without_type_arguments(name: &str) -> String {
    let (mut plain, mut depth) = (String::new(), 0);
    for character in name.chars() {
        match character {
            '<' if depth > 0 || plain.ends_with(char::is_alphanumeric) => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => plain.push(character),
        }
    }
    plain
}

fn null_value(message: &str) -> Subject {
    let starts = ["object ", "pointer ", "object returned by ", ""];
    let value = starts.iter().find_map(|start| quoted(message.strip_prefix(start)?));
    let call = value.filter(|value| value.ends_with(')'));
    let origin = call.or_else(|| quoted_after(message, "from the call to "));
    let callee = [" by call to ", " in call to "].iter().find_map(|it| quoted_after(message, it));
    Subject {
        name: value.filter(|_| call.is_none()).and_then(variable_name),
        returned_by: origin.map(last_call).and_then(method_name),
        passed_to: callee.and_then(method_name),
        ty: None,
        origin_line: number_after(message, " on line "),
    }
}

fn resource(message: &str) -> Subject {
    let call = quoted_after(message, "call to ").and_then(method_name);
    let constructed = after(message, "by constructor ").and_then(|rest| rest.split('(').next());
    let ty = quoted_after(message, "of type ").or(constructed);
    let ty = ty.map(|ty| simple_name(ty.trim_start_matches('`')).to_owned());
    Subject {
        name: quoted_after(message, "acquired to ").and_then(variable_name),
        returned_by: call.filter(|call| call != "new" && Some(call) != ty.as_ref()),
        passed_to: None,
        ty,
        origin_line: number_after(message, " line "),
    }
}

/// One of the resources in `Leaked resource R of type T, Leaked resource ...`.
fn dotnet_resource(text: &str) -> Subject {
    let (value, rest) = text.split_once(" of type ").unwrap_or((text, ""));
    let ty = rest.split([',', ' ']).next().map(simple_name).filter(|ty| !ty.is_empty());
    // What leaks in `client.Net.Client.socket` is for the method to mend through `client`.
    let holder = if value.starts_with("this.") { Some(value) } else { value.split('.').next() };
    let made_by = ["(returned from ", "(output of "];
    Subject {
        name: holder.filter(|holder| !holder.starts_with('(')).and_then(variable_name),
        returned_by: made_by.iter().find_map(|it| value.strip_prefix(it)).and_then(method_name),
        passed_to: None,
        ty: ty.map(str::to_owned),
        origin_line: number_after(value, " at Line "),
    }
}

/// The last name in `this.pkg.Class.field`, `a->b` or `<B>k__BackingField`; none for a temporary.
fn variable_name(path: &str) -> Option<String> {
    let path = path.split('[').next()?;
    let last = path.rsplit("->").next()?.rsplit('.').next()?;
    let last = last.strip_prefix("val$").unwrap_or(last).trim_start_matches(['&', '*']);
    let name = last.strip_prefix('<').and_then(|rest| rest.split('>').next()).unwrap_or(last);
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    (is_name && name != "null").then(|| name.to_owned())
}

/// `g` for `a.f(x).g(h(y))`.
fn last_call(expression: &str) -> &str {
    let mut depth = 0;
    let arguments = expression.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    let callee = match arguments {
        Some(at) if expression.ends_with(')') => &expression[..at],
        _ => expression,
    };
    callee.rsplit(')').next().unwrap_or(callee).trim_start_matches('.')
}

fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    Some(text.split_once(marker)?.1)
}

/// What stands between the backticks that start `text`. One before a digit is a CLR arity.
fn quoted(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('`')?;
    let is_end = |&at: &usize| !inner[at + 1..].starts_with(|next: char| next.is_ascii_digit());
    Some(&inner[..inner.match_indices('`').map(|(at, _)| at).find(is_end)?])
}

fn quoted_after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.match_indices(marker).find_map(|(at, _)| quoted(&text[at + marker.len()..]))
}

fn number_after(text: &str, marker: &str) -> Option<u32> {
    after(text, marker)?.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(message: &str) -> String {
        let one = |it: Subject| {
            let parts = [
                it.name,
                it.returned_by.map(|call| format!("from {call}")),
                it.passed_to.map(|call| format!("into {call}")),
                it.ty.map(|ty| format!("type {ty}")),
                it.origin_line.map(|line| format!("line {line}")),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        subjects(message).into_iter().map(one).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn reads_each_shape_of_message() {
        for (message, expected) in [
            (
                "object `x` last assigned on line 7 could be null and is dereferenced at line 9.",
                "x line 7",
            ),
            (
                "object returned by `m.a(k).get(f(k))` could be null and is dereferenced by call to `use(...)` at line 9.",
                "from get into use",
            ),
            (
                "pointer `a->b` is dereferenced by call to `Use(...)` at line 9, column 3.",
                "b into Use",
            ),
            (
                "pointer `n$4` last assigned on line 7 could be null and is dereferenced at line 9.",
                "line 7",
            ),
            (
                "The call to `Void A.F()` may trigger the following issue: ``x`` could be null (from the call to `List`1<Int32> A.Find(String)` on line 5) and is dereferenced.",
                "x from Find line 5",
            ),
            (
                "resource of type `java.io.FileReader` acquired to `in` by call to `FileReader(...)` at line 4 is not released after line 8.",
                "in type FileReader line 4",
            ),
            (
                "resource of type `java.net.Socket` acquired by call to `accept()` at line 4 is not released after line 8.",
                "from accept type Socket line 4",
            ),
            (
                "Resource dynamically allocated by constructor java.io.FileReader() on line 43 is not closed after the last access at line 44, column 9.",
                "type FileReader line 43",
            ),
            (
                "Leaked resource a.S.Owner.rows of type S.Table, Leaked resource (output of S.Set::.ctor() at Line 12) of type S.Set, Leaked resource (returned from S.Stream S.File::Open(S.String) at Line 13) of type S.Stream in method \"Void A.F()\".",
                "a type Table; from Set type Set line 12; from Open type Stream line 13",
            ),
            (
                "Read/Write race. Non-private method `C.m()` reads without synchronization from `this.p.C.count`. Potentially races with write in method `C.n()`.",
                "count",
            ),
            (
                "Unprotected write. Non-private method `C.M()` writes to field `this.C.<Total>k__BackingField` outside of synchronization.",
                "Total",
            ),
            ("Something else.", ""),
        ] {
            assert_eq!(describe(message), expected, "{message}");
        }
    }

    #[test]
    fn reads_each_spelling_of_a_procedure() {
        for (procedure, name) in [
            ("pkg.Outer$Inner.m(int,java.lang.String):void", "m"),
            ("pkg.C.<init>(int)", "C"),
            ("pkg.C.lambda$m$1(int):int", "m"),
            ("void Outer$2.run()", "run"),
            ("Map`2<A, B> Cache`1<Shop.T>.Get<K>(Int32)", "Get"),
            ("Int32 Cart.get_Total()", "Total"),
        ] {
            assert_eq!(method_name(procedure).as_deref(), Some(name), "{procedure}");
        }
    }
}
