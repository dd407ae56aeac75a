//! Makes scripts that call an entry, at random but the same in every run.

use std::rc::Rc;

use fastrand::Rng;
use restitch_core::Language;

use crate::guide::{Entry, Guide, Index};
use crate::harness::Harness;
use crate::protocol::{Member, Question, Role, Shape, ShapeKind};
use crate::script::{Answer, Contents, Form, Script, Value};

/// How deeply the constructors of arguments may nest.
const MAX_DEPTH: usize = 4;
const MAX_STEPS: usize = 24;
/// Few, so that a key that is put is also looked up.
const WORDS: &[&str] =
    &["a", "a", "a", "b", "b", "c", "", "1", "A", " a b ", "a.b.c", "some words"];
const NUMBERS: &[i64] = &[0, 1, 1, 1, 2, 2, 3, -1, -1, 10, 100];
/// The folder that the harness makes among the files.
const FOLDER: &str = "folder";

pub(crate) struct Generator<'a> {
    pub(crate) harness: &'a mut Harness,
    pub(crate) index: &'a Index<'a>,
    pub(crate) guide: &'a Guide,
    language: Language,
    random: Rng,
    script: Script,
    /// The objects that steps have made.
    objects: Vec<Value>,
    /// The Java package that the script stands in.
    package: String,
    /// A stub's answer is made anew at each call, so it can have no steps.
    is_in_answer: bool,
    /// In percent. Most scripts have none.
    nulls: u8,
}

impl<'a> Generator<'a> {
    pub(crate) fn new(
        harness: &'a mut Harness,
        index: &'a Index<'a>,
        guide: &'a Guide,
        language: Language,
    ) -> Self {
        Self {
            harness,
            index,
            guide,
            language,
            random: Rng::with_seed(1),
            script: Script::default(),
            objects: Vec::new(),
            package: guide.entries.first().map_or("", |it| package_of(&it.owner)).to_owned(),
            is_in_answer: false,
            nulls: 0,
        }
    }

    /// Starts a program without arguments.
    pub(crate) fn program(&mut self, entry: &Entry) -> Option<Script> {
        self.package = package_of(&entry.owner).to_owned();
        let (shape, member) = self.member(entry)?;
        let arguments = member.parameters.iter().map(|ty| Value::new(Form::List, ty, Vec::new()));
        let step = Value::new(Form::Call(member.clone()), &shape.ty, arguments.collect());
        Some(Script { steps: vec![step], ..Script::default() })
    }

    /// None if the entry, or its receiver, cannot be had.
    pub(crate) fn script(&mut self, entry: &Entry) -> Option<Script> {
        (self.script, self.objects) = Default::default();
        self.package = package_of(&entry.owner).to_owned();
        self.nulls = if self.chance(25) { 30 } else { 0 };
        let (shape, member) = self.member(entry)?;
        let receiver = match member.has_receiver() {
            true => Some(self.object(&shape, 0)?),
            false => None,
        };
        for _ in 0..if self.chance(30) { 2 } else { 1 } {
            let call = self.call(&shape.ty, &member, receiver.clone(), 0);
            self.script.push(call, "");
        }
        if let Some(receiver) = receiver.filter(|_| self.chance(25)) {
            self.use_object(&shape, &receiver, 0);
        }
        if self.script.values().any(|value| matches!(value.form, Form::Path(_))) {
            self.script.files = self.files();
        }
        Some(std::mem::take(&mut self.script))
    }

    pub(crate) fn answer(&mut self, question: &Question) -> Answer {
        // A stub that returned null would confirm any finding.
        let nulls = std::mem::take(&mut self.nulls);
        self.is_in_answer = true;
        let value = match question.result.as_str() {
            _ if question.does_io && self.chance(15) => None,
            ty if question.is_command() => Some(Value::new(Form::Null, ty, Vec::new())),
            ty => Some(self.value(ty, 1)),
        };
        (self.nulls, self.is_in_answer) = (nulls, false);
        Answer { method: question.method.clone(), ty: question.result.clone(), value }
    }

    fn member(&mut self, entry: &Entry) -> Option<(Rc<Shape>, Member)> {
        let shape = self.harness.shape(&entry.owner)?;
        let is_named = |member: &Member| match &entry.name {
            Some(name) => member.name == *name && member.role == Role::Method,
            None => member.role == Role::Constructor,
        };
        let member = self.pick(&shape, is_named)?;
        Some((shape, member))
    }

    /// The members that the script's package can see.
    pub(crate) fn visible<'s>(&self, shape: &'s Shape) -> Vec<&'s Member> {
        let is_near = match self.language {
            Language::Java => package_of(&shape.ty) == self.package,
            Language::CSharp => shape.is_own,
        };
        shape.members.iter().filter(|it| is_near || shape.is_public && it.is_public).collect()
    }

    fn pick(&mut self, shape: &Shape, wanted: impl Fn(&Member) -> bool) -> Option<Member> {
        let mut members = self.visible(shape);
        members.retain(|member| wanted(member));
        // Of two, the one that needs less.
        let pair = [self.random.choice(&members)?, self.random.choice(&members)?];
        pair.into_iter().min_by_key(|member| member.parameters.len()).map(|it| (*it).clone())
    }

    fn call(
        &mut self,
        owner: &str,
        member: &Member,
        receiver: Option<Value>,
        depth: usize,
    ) -> Value {
        let arguments = member.parameters.iter().map(|ty| self.argument(ty, depth + 1));
        Value::new(
            Form::Call(member.clone()),
            owner,
            receiver.into_iter().chain(arguments).collect(),
        )
    }

    fn argument(&mut self, ty: &str, depth: usize) -> Value {
        let is_primitive = !ty.contains(['.', '[']) && ty.starts_with(char::is_lowercase);
        let is_reference = self.harness.shape(ty).is_some_and(|shape| match shape.kind {
            ShapeKind::Bool | ShapeKind::Char | ShapeKind::Integer | ShapeKind::Real => {
                self.language == Language::Java && !is_primitive
            }
            _ => true,
        });
        match is_reference && self.chance(self.nulls) {
            true => Value::new(Form::Null, ty, Vec::new()),
            false => self.value(ty, depth),
        }
    }

    /// Null only if there is no way to make one.
    fn value(&mut self, ty: &str, depth: usize) -> Value {
        let made = self.harness.shape(ty).and_then(|shape| self.shaped(&shape, depth));
        made.unwrap_or_else(|| Value::new(Form::Null, ty, Vec::new()))
    }

    fn shaped(&mut self, shape: &Rc<Shape>, depth: usize) -> Option<Value> {
        let scalar = |text: String| (Form::Scalar(shape.kind, text), 0);
        let (form, count) = match shape.kind {
            ShapeKind::Bool => scalar(self.random.bool().to_string()),
            ShapeKind::Char => scalar(self.text().chars().next().unwrap_or('a').to_string()),
            ShapeKind::Integer | ShapeKind::Real => scalar(self.number().to_string()),
            ShapeKind::Text if self.guide.uses_files && self.chance(40) => (self.path(), 0),
            ShapeKind::Text => scalar(self.text()),
            ShapeKind::Path => (self.path(), 0),
            ShapeKind::Stream if self.chance(15) => (Form::Broken, 0),
            ShapeKind::Stream => (Form::Stream(self.lines()), 0),
            ShapeKind::List => (Form::List, self.length(depth)),
            ShapeKind::Map => (Form::Map, self.length(depth)),
            ShapeKind::Box => (Form::Box, 1),
            ShapeKind::Stub => {
                let real = (shape.is_own && self.chance(60)).then(|| self.object(shape, depth));
                return real.flatten().or(Some(Value::new(Form::Stub, &shape.ty, Vec::new())));
            }
            ShapeKind::Class if shape.is_value && !shape.is_own && self.chance(50) => return None,
            ShapeKind::Class => return self.object(shape, depth),
        };
        let items = shape.items.iter().cycle().take(count * shape.items.len());
        let mut parts: Vec<_> = items.map(|item| self.value(item, depth + 1)).collect();
        if form == Form::List {
            parts.retain(|item| item.form != Form::Null);
        }
        Some(Value::new(form, &shape.ty, parts))
    }

    /// By a constructor, a factory or a constant, of the type or of one that supplies it.
    fn object(&mut self, shape: &Rc<Shape>, depth: usize) -> Option<Value> {
        let made: Vec<_> = self.objects.iter().filter(|it| it.ty == shape.ty).cloned().collect();
        if !self.is_in_answer && !made.is_empty() && self.chance(30) {
            return self.random.choice(made);
        }
        if depth > MAX_DEPTH {
            return None;
        }
        let suppliers = if shape.is_own { self.index.suppliers(&shape.ty) } else { &[] };
        let own = self.pick(shape, |it| it.makes_owner && !it.has_receiver());
        let (owner, maker) = match own.filter(|_| suppliers.is_empty() || self.chance(80)) {
            Some(maker) => (Rc::clone(shape), maker),
            None => {
                (0..3).find_map(|_| self.random.choice(suppliers).and_then(|it| self.member(it)))?
            }
        };
        let receiver = match maker.has_receiver() {
            true => Some(self.object(&owner, depth + 1)?),
            false => None,
        };
        let call = self.call(&owner.ty, &maker, receiver, depth);
        if self.is_in_answer || maker.role == Role::Constant || !shape.is_own && !shape.is_closeable
        {
            return Some(call);
        }
        let shape = if maker.makes_owner && !maker.has_receiver() { &owner } else { shape };
        let object = self.script.push(call, &shape.ty);
        self.objects.push(object.clone());
        for _ in 0..self.random.usize(..=3usize.saturating_sub(depth / 2)) {
            self.use_object(shape, &object, depth + 1);
        }
        Some(object)
    }

    /// Adds a call that may change `object`.
    fn use_object(&mut self, shape: &Shape, object: &Value, depth: usize) {
        if !shape.is_own || self.script.steps.len() >= MAX_STEPS {
            return;
        }
        let is_useful = |it: &Member| {
            let name = it.name.to_lowercase();
            let only_reads = it.parameters.is_empty() && name.starts_with("get");
            let is_idle = ["close", "dispose", "equals", "hashcode", "tostring"].contains(&&*name);
            it.has_receiver() && !only_reads && !is_idle && !name.starts_with('<')
        };
        let related = &self.guide.related;
        let member = self.pick(shape, |it| is_useful(it) && related.contains(&it.name));
        let member = member.filter(|_| self.chance(75)).or_else(|| self.pick(shape, is_useful));
        if let Some(member) = member {
            let call = self.call(&shape.ty, &member, Some(object.clone()), depth);
            self.script.push(call, "");
        }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn length(&mut self, depth: usize) -> usize {
        self.random.usize(..=MAX_DEPTH.saturating_sub(depth))
    }

    fn number(&mut self) -> i64 {
        match self.random.choice(&self.guide.numbers).filter(|_| self.chance(35)) {
            Some(constant) => constant + self.random.i64(-1..=1),
            None => NUMBERS[self.random.usize(..NUMBERS.len())],
        }
    }

    fn text(&mut self) -> String {
        let word = WORDS[self.random.usize(..WORDS.len())];
        match (self.random.choice(&self.guide.texts), self.random.u8(..10)) {
            (Some(constant), 0 | 1) => constant.clone(),
            (Some(constant), 2) => format!("{word}{constant}{}", self.number()),
            _ => word.to_owned(),
        }
    }

    fn lines(&mut self) -> String {
        let are_numbers = self.random.bool();
        let lines = (0..self.random.usize(..4)).map(|_| match are_numbers {
            true => format!("{}\n", self.number()),
            false => self.text() + "\n",
        });
        lines.collect()
    }

    fn path(&mut self) -> Form {
        let names = self.file_names();
        Form::Path(match self.random.u8(..10) {
            0..=3 => FOLDER.to_owned(),
            4 => "new".to_owned(),
            5 => "b".to_owned(),
            _ => names[self.random.usize(..names.len())].clone(),
        })
    }

    /// With the extensions and file names that the code holds.
    fn file_names(&self) -> Vec<String> {
        let is_name = |text: &&String| {
            text.contains('.')
                && !text.ends_with('.')
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let named = self.guide.texts.iter().filter(is_name).take(3);
        let named = named.map(|it| if it.starts_with('.') { format!("a{it}") } else { it.clone() });
        ["a".to_owned()].into_iter().chain(named).collect()
    }

    fn files(&mut self) -> Vec<(String, Contents)> {
        let names = self.file_names();
        let in_folder = names.iter().map(|name| format!("{FOLDER}/{name}"));
        let all = in_folder.chain(names.clone()).chain(["b".to_owned()]);
        let contents = |name| match self.guide.uses_archives && self.chance(70) {
            true => (name, Contents::Archive(format!("a{}", self.text()))),
            false => (name, Contents::Text(self.lines())),
        };
        all.map(contents).collect()
    }
}

/// `a.b` for `a.b.C$D<x.Y>`.
pub(crate) fn package_of(ty: &str) -> &str {
    let bare = ty.split(['<', '[']).next().unwrap_or(ty);
    bare.rsplit_once('.').map_or("", |(package, _)| package)
}
