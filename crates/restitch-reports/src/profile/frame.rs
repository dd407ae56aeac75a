//! From the names that compilers and profilers give a method back to the one in the source.

use std::fmt;

/// Longer names are cut, so that many frames with one huge name cannot exhaust memory.
const MAX_NAME_BYTES: usize = 1024;

/// One method on a stack.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// The dotted type, without generated or anonymous types; empty for native code.
    pub owner: String,
    /// For a lambda, local function or state machine, the method that it is written in.
    pub method: String,
    pub body: Body,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// Which code of its method a frame runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Body {
    #[default]
    Own,
    Lambda,
    LocalFunction(String),
    /// None: the frame is the leaf of an allocation sample, and its owner is what was allocated.
    Allocation,
    /// None: the frame is the root of one thread's stacks.
    Thread,
}

impl Frame {
    /// Reads a name such as `Hot!Shop.Report+<>c.<Run>b__0(int32)` or `java/util/List.get_[j]`.
    pub fn parse(name: &str) -> Self {
        let name = cut(name.trim());
        let name =
            name.rsplit_once("_[").filter(|(_, mark)| mark.len() == 2).map_or(name, |it| it.0);
        let numbered =
            name.rsplit_once(':').and_then(|(name, line)| Some((name, line.parse().ok()?)));
        let (name, line) = numbered.map_or((name, None), |(name, line)| (name, Some(line)));
        let signature = name.split('(').next().unwrap_or(name);
        let signature = without_brackets(signature.split_once('!').map_or(signature, |it| it.1));

        let mut depth = 0;
        let dot = signature.rfind(|character| {
            depth += i32::from(character == '>') - i32::from(character == '<');
            character == '.' && depth == 0
        });
        let (owner, method) = match dot {
            Some(dot) if signature[..dot].ends_with('.') => {
                (&signature[..dot - 1], &signature[dot..])
            }
            Some(dot) => (&signature[..dot], &signature[dot + 1..]),
            None if signature.is_empty() => ("", name),
            None => ("", &*signature),
        };
        let is_java = matches!(method, "<init>" | "<clinit>")
            || method.starts_with("lambda$")
            || owner.contains('$') && !owner.contains('<');
        let frame = if is_java { Self::java(owner, method) } else { Self::dotnet(owner, method) };
        Self { line: line.filter(|&line| line > 0), ..frame }
    }

    pub(crate) fn java(class: &str, method: &str) -> Self {
        let class = cut(class).replace('/', ".");
        let owner = if class.contains("$$") {
            class
        } else {
            let named = class.split('$').take_while(|part| !part.starts_with(char::is_numeric));
            named.collect::<Vec<_>>().join(".")
        };
        let (method, body) = match cut(method).strip_prefix("lambda$") {
            Some(rest) => (rest.split('$').next().unwrap_or(rest), Body::Lambda),
            None => (cut(method), Body::Own),
        };
        Self { owner, method: method.to_owned(), body, ..Self::default() }
    }

    pub(super) fn dotnet(ty: &str, method: &str) -> Self {
        let (ty, method) = (without_brackets(cut(ty)), cut(method));
        let types = || ty.split(['+', '/']);
        let owner = types().take_while(|part| !part.starts_with('<')).collect::<Vec<_>>().join(".");
        let generated = std::iter::once(method)
            .chain(types().rev())
            .find(|name| name.starts_with('<') && !name.starts_with("<>"));
        let written = generated.and_then(|name| name.trim_start_matches('<').split('>').next());
        let body = match generated.map(|name| (name.split_once(">g__"), name.contains(">b__"))) {
            Some((Some((_, local)), _)) => {
                Body::LocalFunction(local.split('|').next().unwrap_or(local).to_owned())
            }
            Some((None, true)) => Body::Lambda,
            _ => Body::Own,
        };
        // An explicit interface implementation carries the interface in its name.
        let method = match written.unwrap_or(method) {
            special @ (".ctor" | ".cctor") => special,
            name => name.rsplit(['.', '-']).next().unwrap_or(name),
        };
        Self { owner, method: method.to_owned(), body, ..Self::default() }
    }

    pub(super) fn thread(id: u64) -> Self {
        Self { method: format!("thread {id}"), body: Body::Thread, ..Self::default() }
    }

    pub(super) fn allocation(class: &str) -> Self {
        let element = class.trim_start_matches('[');
        let depth = class.len() - element.len();
        let element = match element {
            _ if depth == 0 => element,
            "B" => "byte",
            "C" => "char",
            "D" => "double",
            "F" => "float",
            "I" => "int",
            "J" => "long",
            "S" => "short",
            "Z" => "boolean",
            _ => element.strip_prefix('L').unwrap_or(element).trim_end_matches(';'),
        };
        let owner = Self::java(element, "").owner + &"[]".repeat(depth.min(255));
        Self { owner, method: "new".to_owned(), body: Body::Allocation, ..Self::default() }
    }

    /// The owner's own name, without its arity.
    pub fn type_name(&self) -> &str {
        let name = self.owner.rsplit('.').next().unwrap_or(&self.owner);
        name.split('`').next().unwrap_or(name)
    }

    pub fn is_constructor(&self) -> bool {
        matches!(&*self.method, ".ctor" | "<init>" | "new")
    }

    /// The name under which the source declares or uses it: the type for a constructor, the
    /// property for an accessor, and nothing for a static initialiser.
    pub fn source_name(&self) -> &str {
        let property = ["get_", "set_"].iter().find_map(|prefix| self.method.strip_prefix(prefix));
        match &*self.method {
            _ if self.is_constructor() => self.type_name(),
            ".cctor" | "<clinit>" | "static" => "",
            method => property.filter(|it| it.starts_with(char::is_uppercase)).unwrap_or(method),
        }
    }

    /// Whether it is a method that some source may declare.
    pub(super) fn is_code(&self) -> bool {
        !matches!(self.body, Body::Allocation | Body::Thread)
    }
}

/// `Type.method`, qualified.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.body {
            Body::Allocation => write!(f, "new {}", self.owner),
            _ if self.owner.is_empty() => f.write_str(&self.method),
            _ => write!(f, "{}.{}", self.owner, self.method),
        }
    }
}

fn cut(name: &str) -> &str {
    head(name, MAX_NAME_BYTES)
}

/// At most so many `bytes` from the start of `text`.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    (0..=text.len().min(bytes)).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

/// Drops the type arguments in ``List`1[System.__Canon]``.
fn without_brackets(name: &str) -> String {
    let mut depth = 0_u32;
    let outside = name.chars().filter(|&character| {
        let was_inside = depth > 0;
        depth = match character {
            '[' => depth + 1,
            ']' => depth.saturating_sub(1),
            _ => depth,
        };
        depth == 0 && !was_inside
    });
    outside.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_names_lead_back_to_the_source() {
        let walk = || Body::LocalFunction("Walk".to_owned());
        for (name, written, body) in [
            ("Hot!Shop.Report.Cheapest(class List`1<!0>,int32)", "Shop.Report.Cheapest", Body::Own),
            ("Hot!Shop.Report+<CountAsync>d__1.MoveNext()", "Shop.Report.CountAsync", Body::Own),
            (
                "Hot!Shop.Box`1+<Texts>d__3[System.__Canon].MoveNext()",
                "Shop.Box`1.Texts",
                Body::Own,
            ),
            ("Hot!Shop.Report+<>c.<Cheapest>b__0_0(int32)", "Shop.Report.Cheapest", Body::Lambda),
            ("Hot!A.B+<>c__DisplayClass2_0+<<M>b__0>d.MoveNext()", "A.B.M", Body::Lambda),
            ("Hot!A.B+<>c.<.ctor>b__0_0()", "A.B..ctor", Body::Lambda),
            ("Hot!A.B`1[System.__Canon].<M>g__Walk|2_0(value class C&)", "A.B`1.M", walk()),
            ("Hot!A.B+<<M>g__Walk|2_0>d.MoveNext()", "A.B.M", walk()),
            ("Hot!A.B+<System-IFoo-Run>d__2.MoveNext()", "A.B.Run", Body::Own),
            ("Hot!Program.<Main>$(class System.String[])", "Program.Main", Body::Own),
            ("Hot!Program+<<Main>$>d__0.MoveNext()", "Program.Main", Body::Own),
            ("Lib!Text.Regex..ctor(class System.String)", "Text.Regex..ctor", Body::Own),
            ("Lib!A.Outer+Inner.get_Item(!0)", "A.Outer.Inner.get_Item", Body::Own),
            ("java/util/ArrayList.contains_[j]", "java.util.ArrayList.contains", Body::Own),
            ("demo/Report$Labels.lambda$total$0_[i]", "demo.Report.Labels.total", Body::Lambda),
            ("demo.Report$1.run()", "demo.Report.run", Body::Own),
            ("demo/Report.<init>", "demo.Report.<init>", Body::Own),
            ("[unknown]", "[unknown]", Body::Own),
        ] {
            let frame = Frame::parse(name);
            assert_eq!((&*frame.to_string(), frame.body), (written, body), "{name}");
        }
    }

    #[test]
    fn a_name_may_end_in_its_line() {
        let frame = Frame::parse("demo/Report.run:12_[j]");
        assert_eq!((&*frame.method, frame.line), ("run", Some(12)));
    }

    #[test]
    fn allocated_arrays_are_spelled_as_in_the_source() {
        let names =
            ["[[B", "[Ljava/lang/String;", "a/B$C"].map(|it| Frame::allocation(it).to_string());
        assert_eq!(names, ["new byte[][]", "new java.lang.String[]", "new a.B.C"]);
    }
}
