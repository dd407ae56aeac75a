mod change;
mod history;
mod import;
mod retrieval;
mod speed;
mod store;

use restitch_core::{Kind, Language};
use restitch_knowledge::{Entry, Query};

fn entry(origin: &str, before: &str) -> Entry {
    Entry {
        language: Language::Java,
        kind: Kind::Leak,
        rule: "resource-leak".to_owned(),
        project: "shop".to_owned(),
        origin: origin.to_owned(),
        message: String::new(),
        before: before.to_owned(),
        after: format!("synchronized {before}"),
    }
}

fn query(code: &str) -> Query<'_> {
    Query { language: Language::Java, kind: Kind::Leak, code, limit: 2, threshold: None }
}
