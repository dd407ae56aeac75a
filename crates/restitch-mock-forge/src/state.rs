use std::collections::BTreeMap;

use restitch_testkit::http::{Request, Response};
use serde_json::Value;

use crate::{NUMBER, Repository};

type Interference = Box<dyn FnMut(&Request) -> Option<Response> + Send>;

pub struct State {
    pub comments: Vec<Comment>,
    pub opened: Vec<Opened>,
    pub is_fork: bool,
    pub may_write: bool,
    pub may_open_requests: bool,
    /// The most items of a page, whatever the client asks for.
    pub page_size: usize,
    /// Files too large for the forge to show their diff.
    pub collapsed: Vec<String>,
    pub(crate) repository: Repository,
    pub(crate) interfere: Option<Interference>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Comment {
    pub body: String,
    pub anchor: Option<Anchor>,
    pub is_resolved: bool,
    /// Whether someone other than the token's owner wrote it.
    pub is_foreign: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Anchor {
    pub commit: String,
    pub path: String,
    pub first: usize,
    pub last: usize,
    /// Azure DevOps only: where the range starts in the first line and ends in the last.
    pub offsets: (usize, usize),
}

#[derive(Debug, Clone)]
pub struct Opened {
    pub branch: String,
    pub target: String,
    pub title: String,
    pub description: String,
    pub is_open: bool,
}

pub(crate) struct ChangedFile {
    pub(crate) old_path: String,
    pub(crate) path: String,
}

/// A line that the diff shows: its hunk, and its old number unless it was added.
pub(crate) type ShownLine = (usize, Option<usize>);

impl State {
    pub(crate) fn new(repository: Repository) -> Self {
        Self {
            comments: Vec::new(),
            opened: Vec::new(),
            is_fork: false,
            may_write: true,
            may_open_requests: true,
            page_size: 100,
            collapsed: Vec::new(),
            repository,
            interfere: None,
        }
    }

    pub(crate) fn head(&self) -> String {
        self.repository.commit_of("feature")
    }

    pub(crate) fn merge_base(&self) -> String {
        self.repository.git(&["merge-base", "main", "feature"])
    }

    pub(crate) fn changed_files(&self) -> Vec<ChangedFile> {
        let listing = self.repository.git(&["diff", "--name-status", "-M", "-z", "main...feature"]);
        let (mut fields, mut files) = (listing.split_terminator('\0'), Vec::new());
        while let (Some(status), Some(old_path)) = (fields.next(), fields.next()) {
            let path = if status.starts_with('R') { fields.next().unwrap() } else { old_path };
            files.push(ChangedFile { old_path: old_path.into(), path: path.into() });
        }
        files
    }

    /// From its first `@@`.
    pub(crate) fn patch(&self, file: &ChangedFile) -> Option<String> {
        let args = ["diff", "-M", "main...feature", "--", &file.old_path, &file.path];
        let diff = String::from_utf8_lossy(&self.repository.run(&args, b"", false)?).into_owned();
        let start = diff.find("\n@@ ").filter(|_| !self.collapsed.contains(&file.path))?;
        Some(diff[start + 1..].to_owned())
    }

    pub(crate) fn shown_lines(&self, path: &str) -> BTreeMap<usize, ShownLine> {
        let file = self.changed_files().into_iter().find(|file| file.path == path);
        let patch = format!("\n{}", file.and_then(|file| self.patch(&file)).unwrap_or_default());
        let mut shown = BTreeMap::new();
        for (hunk, text) in patch.split("\n@@ -").skip(1).enumerate() {
            let leading =
                |text: &str| text.split([',', ' ']).next().unwrap().parse::<usize>().unwrap();
            let (mut old, mut new) = (leading(text), leading(text.split_once('+').unwrap().1));
            for sign in text.split('\n').skip(1).filter_map(|line| line.chars().next()) {
                if sign == ' ' || sign == '+' {
                    shown.insert(new, (hunk, (sign == ' ').then_some(old)));
                    new += 1;
                }
                old += usize::from(sign == ' ' || sign == '-');
            }
        }
        shown
    }

    /// Whether a push has changed the lines of `anchor`.
    pub(crate) fn is_outdated(&self, anchor: &Anchor) -> bool {
        let text = |commit| {
            let bytes = self.repository.read(commit, &anchor.path).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let old = text(&anchor.commit);
        let lines = old.split_inclusive('\n').take(anchor.last).skip(anchor.first - 1);
        !text("feature").contains(&lines.collect::<String>())
    }

    /// Returns its id.
    pub(crate) fn add_comment(&mut self, body: &Value, anchor: Option<Anchor>) -> usize {
        self.comments.push(Comment { body: text(body), anchor, ..Comment::default() });
        self.comments.len()
    }

    pub(crate) fn numbered_comments(&self) -> impl Iterator<Item = (usize, &Comment)> {
        (1..).zip(&self.comments)
    }

    pub(crate) fn own_comment(&mut self, id: &str) -> Option<&mut Comment> {
        let index = id.parse::<usize>().ok()?.checked_sub(1)?;
        self.comments.get_mut(index).filter(|comment| !comment.is_foreign)
    }

    /// The number of the new pull request; none if a branch is missing or one is open already.
    pub(crate) fn open(
        &mut self,
        branch: &str,
        target: &str,
        title: &Value,
        description: &Value,
    ) -> Option<u64> {
        let is_duplicate = self.opened.iter().any(|it| it.branch == branch && it.is_open);
        if is_duplicate || ![branch, target].iter().all(|name| self.repository.has_branch(name)) {
            return None;
        }
        let (title, description) = (text(title), text(description));
        self.opened.push(Opened {
            branch: branch.into(),
            target: target.into(),
            title,
            description,
            is_open: true,
        });
        Some(NUMBER + self.opened.len() as u64)
    }

    pub(crate) fn opened_from(&self, branch: &str, closed_too: bool) -> impl Iterator<Item = u64> {
        let numbered = (NUMBER + 1..).zip(&self.opened);
        numbered
            .filter(move |(_, it)| it.branch == branch && (closed_too || it.is_open))
            .map(|it| it.0)
    }

    /// One page of `items`, and the number of the next.
    pub(crate) fn page(
        &self,
        request: &Request,
        items: Vec<Value>,
        default: usize,
    ) -> (Value, Option<usize>) {
        let number = |name| query(request, name).and_then(|value| value.parse().ok());
        let (size, page) = (
            number("per_page").unwrap_or(default).min(self.page_size),
            number("page").unwrap_or(1),
        );
        let next = (items.len() > page * size).then_some(page + 1);
        (items.into_iter().skip((page - 1) * size).take(size).collect(), next)
    }
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn number(value: &Value) -> Option<usize> {
    Some(value.as_u64()? as usize)
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn path(request: &Request) -> &str {
    request.path.split('?').next().unwrap()
}

pub(crate) fn query(request: &Request, name: &str) -> Option<String> {
    let mut pairs = request.path.split_once('?')?.1.split('&').filter_map(|it| it.split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value.replace("%2F", "/"))
}

pub(crate) fn base64(content: &Value) -> Vec<u8> {
    base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text(content)).unwrap()
}
