//! A small program that can be played on either version, and printed as source. It can say
//! nothing but calls of accessible members, which is what keeps a witness honest.

use crate::protocol::{Member, ShapeKind};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Script {
    /// By their names in the folder that every [`Form::Path`] starts from.
    pub(crate) files: Vec<(String, Contents)>,
    pub(crate) answers: Vec<Answer>,
    /// Calls. Later ones may use the results of earlier ones.
    pub(crate) steps: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Contents {
    Text(String),
    /// A zip file, with one empty entry of this name.
    Archive(String),
}

/// What every stub does when one of its methods is called.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Answer {
    /// `Type.method`
    pub(crate) method: String,
    pub(crate) ty: String,
    /// `None` injects an I/O failure.
    pub(crate) value: Option<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Value {
    pub(crate) form: Form,
    /// For a call, the member's owner.
    pub(crate) ty: String,
    pub(crate) parts: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Form {
    Null,
    Scalar(ShapeKind, String),
    Path(String),
    /// In memory, with these contents.
    Stream(String),
    /// A stream that fails when it is read or written.
    Broken,
    List,
    Map,
    Box,
    Stub,
    Call(Member),
    /// The result of a step.
    Variable(usize),
}

impl Value {
    pub(crate) fn new(form: Form, ty: &str, parts: Vec<Value>) -> Self {
        Self { form, ty: ty.to_owned(), parts }
    }

    /// It, and all that it is made of.
    pub(crate) fn all(&self) -> Vec<&Value> {
        [self].into_iter().chain(self.parts.iter().flat_map(Value::all)).collect()
    }

    fn renumber(&mut self, numbers: &[Option<usize>]) -> Option<()> {
        if let Form::Variable(number) = &mut self.form {
            *number = numbers[*number]?;
        }
        self.parts.iter_mut().try_for_each(|part| part.renumber(numbers))
    }

    /// It, with one item fewer in one of its containers, or with one text plainer.
    fn smaller(&self) -> Vec<Value> {
        let with = |parts| Value { parts, ..self.clone() };
        let width = match self.form {
            Form::List => 1,
            Form::Map => 2,
            _ => usize::MAX,
        };
        let shorter = (0..self.parts.len() / width).map(|item| {
            with([&self.parts[..item * width], &self.parts[(item + 1) * width..]].concat())
        });
        let plainer = match &self.form {
            Form::Stream(text) if !text.is_empty() => Some(Form::Stream(String::new())),
            Form::Scalar(kind @ ShapeKind::Text, text) if text != "a" => {
                Some(Form::Scalar(*kind, "a".into()))
            }
            _ => None,
        };
        let plainer = plainer.map(|form| Value { form, ..self.clone() });
        shorter.chain(plainer).chain(with_one_smaller(&self.parts).into_iter().map(with)).collect()
    }

    fn write(&self, line: &mut Line) {
        let (form, text) = match &self.form {
            Form::Null => ("null", ""),
            Form::Scalar(_, text) => ("scalar", text.as_str()),
            Form::Path(name) => ("path", name.as_str()),
            Form::Stream(text) => ("stream", text.as_str()),
            Form::Broken => ("broken", ""),
            Form::List => ("list", ""),
            Form::Map => ("map", ""),
            Form::Box => ("box", ""),
            Form::Stub => ("stub", ""),
            Form::Call(member) => ("call", member.signature.as_str()),
            Form::Variable(number) => ("variable", &*number.to_string()),
        };
        line.node(form, &self.ty, text, self.parts.len());
        self.parts.iter().for_each(|part| part.write(line));
    }
}

fn with_one_smaller(values: &[Value]) -> Vec<Vec<Value>> {
    let replaced = |at: usize, value| [&values[..at], &[value], &values[at + 1..]].concat();
    let smaller = |at: usize| values[at].smaller().into_iter().map(move |it| replaced(at, it));
    (0..values.len()).flat_map(smaller).collect()
}

impl Script {
    /// Adds a step, and gives its result, which is a `ty`.
    pub(crate) fn push(&mut self, step: Value, ty: &str) -> Value {
        self.steps.push(step);
        Value::new(Form::Variable(self.steps.len() - 1), ty, Vec::new())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        let answers = self.answers.iter().filter_map(|answer| answer.value.as_ref());
        self.steps.iter().chain(answers).flat_map(Value::all)
    }

    pub(crate) fn has_null_before(&self, step: usize) -> bool {
        self.steps[..step].iter().flat_map(Value::all).any(|value| value.form == Form::Null)
    }

    /// How far it is from what a person would write. Nulls and stubs weigh most.
    pub(crate) fn weight(&self) -> usize {
        let weight = |value: &Value| match value.form {
            Form::Null => 20,
            Form::Stub | Form::Broken => 10,
            _ => 1,
        };
        self.values().map(weight).sum()
    }

    /// Without one step, and all that need its result.
    pub(crate) fn without_step(&self, index: usize) -> Self {
        let (mut steps, mut numbers) = (Vec::new(), Vec::new());
        for (at, mut step) in self.steps.iter().cloned().enumerate() {
            let stays = at != index && step.renumber(&numbers).is_some();
            numbers.push(stays.then_some(steps.len()));
            steps.extend(stays.then_some(step));
        }
        Self { steps, ..self.clone() }
    }

    /// The scripts that lack one step, file, answer or item of this one.
    pub(crate) fn smaller(&self) -> impl Iterator<Item = Self> {
        fn without<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
            (0..items.len()).map(|at| [&items[..at], &items[at + 1..]].concat())
        }
        let steps = (0..self.steps.len()).rev().map(|step| self.without_step(step));
        let files = without(&self.files).map(|files| Self { files, ..self.clone() });
        let answers = without(&self.answers).map(|answers| Self { answers, ..self.clone() });
        let items = with_one_smaller(&self.steps).into_iter();
        steps.chain(files).chain(answers).chain(items.map(|steps| Self { steps, ..self.clone() }))
    }

    /// The request to play it. The state that is shown leaves out the fields named in `hidden`.
    pub(crate) fn request(&self, version: &str, hidden: &str) -> Line {
        let mut line = Line::default();
        line.node("run", version, hidden, self.files.len() + self.answers.len() + self.steps.len());
        for (name, contents) in &self.files {
            match contents {
                Contents::Text(text) => line.node("file", name, text, 0),
                Contents::Archive(entry) => line.node("archive", name, entry, 0),
            }
        }
        for Answer { method, ty, value } in &self.answers {
            line.node("answer", ty, method, value.iter().len());
            value.iter().for_each(|value| value.write(&mut line));
        }
        self.steps.iter().for_each(|step| step.write(&mut line));
        line
    }
}

/// A request to a harness.
#[derive(Default)]
pub(crate) struct Line(Vec<String>);

impl Line {
    pub(crate) fn node(&mut self, form: &str, ty: &str, text: &str, parts: usize) {
        let escape = |word: &str| {
            word.replace('%', "%p").replace('\t', "%t").replace('\n', "%n").replace('\r', "%r")
        };
        self.0.extend([form.to_owned(), escape(ty), escape(text), parts.to_string()]);
    }

    pub(crate) fn text(&self) -> String {
        self.0.join("\t")
    }
}
