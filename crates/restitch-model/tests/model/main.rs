mod answers;
mod batches;
mod damage;
mod faults;
mod prompts;
mod providers;

use std::sync::Arc;

use restitch_core::{
    Finding, Kind, LanguageLevel, Location, Origin, SourceFile, TextRange, TraceStep,
};
use restitch_ir::File;
use restitch_model::{
    Answer, Client, ClientOptions, Declaration, Finish, Index, Input, Message, Prompt, Purpose,
    References, Role, Sampling, Task,
};
use restitch_testkit::http::Mock;

const KEY: &str = "sk-test-0123456789";

/// The finding lies between `«` and `»` in the first file, and a step of its trace at each `‹`.
fn task(files: &[(&str, &str)]) -> Task {
    let (mut lowered, mut site, mut trace) = (Vec::<Arc<File>>::new(), None, Vec::new());
    for (path, marked) in files {
        let plain = |text: &str| text.replace(['«', '»', '‹'], "");
        let source = Arc::new(SourceFile::decode(path, plain(marked).as_bytes()).unwrap());
        let offset = |at: usize| plain(&marked[..at]).len() as u32;
        if let Some((start, end)) = marked.find('«').zip(marked.find('»')) {
            site = Some(Location::new(&source, TextRange::new(offset(start), offset(end))));
        }
        trace.extend(marked.match_indices('‹').map(|(at, _)| TraceStep {
            location: Location::new(&source, TextRange::empty(offset(at))),
            message: "null comes from here".to_owned(),
        }));
        lowered.push(Arc::new(restitch_syntax::lower(source).unwrap()));
    }
    let finding = Finding {
        kind: Kind::Null,
        rule: "null-dereference".to_owned(),
        location: site.unwrap(),
        scope: String::new(),
        subject: String::new(),
        message: "`name` may be null".to_owned(),
        trace,
        fingerprint: "f1".to_owned(),
        origin: Origin::Builtin,
        hotspot: None,
        confidence: 1.0,
        signs: Vec::new(),
    };
    let level = LanguageLevel { version: Some(8), ..LanguageLevel::default() };
    Task::new(&finding, &[], level, &Files(lowered)).unwrap()
}

/// A project in which no name is resolved. The command line's tests cover those that are.
struct Files(Vec<Arc<File>>);

impl Index for Files {
    fn file(&self, path: &str) -> Option<Arc<File>> {
        self.0.iter().find(|file| file.path() == path).cloned()
    }

    fn targets(&self, _: &Location) -> Vec<Declaration> {
        Vec::new()
    }

    fn declarations(&self, _: &str) -> Vec<Declaration> {
        Vec::new()
    }

    fn references(&self, _: &Declaration) -> References {
        References::default()
    }
}

fn answer(text: &str) -> Answer {
    Answer { text: text.to_owned(), log_probability: None, finish: Finish::Complete }
}

fn chat(text: &str) -> Prompt {
    let messages = vec![Message::new(Role::System, "Repair."), Message::new(Role::User, text)];
    Prompt {
        id: text.to_owned(),
        input: Input::Chat(messages),
        stem: String::new(),
        answer_tokens: 1024,
        purpose: Purpose::Patch,
    }
}

fn options(mock: &Mock, samples: u32) -> ClientOptions {
    let sampling = Sampling { samples: Some(samples), ..Sampling::default() };
    ClientOptions { url: Some(mock.url()), sampling, ..ClientOptions::default() }
}

/// With [`KEY`] in every provider's variable.
fn client(model: &str, options: ClientOptions) -> Client {
    let env = |name: &str| name.ends_with("_API_KEY").then(|| KEY.to_owned());
    Client::new(model.parse().unwrap(), options, &env).unwrap()
}
