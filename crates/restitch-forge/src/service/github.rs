use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use restitch_core::count;
use restitch_http::Method;
use serde_json::{Value, json};

use super::{Service, State, Thread, number_at, text_at, unless_present};
use crate::api::{Client, encode};
use crate::ci::Token;
use crate::comment::Comment;
use crate::proposal::{NewFile, Proposal};
use crate::{ForgeError, PullRequest};

pub(super) struct GitHub<'a> {
    client: Client<'a>,
    request: &'a PullRequest,
    pull: String,
}

pub(super) fn connect<'a>(
    request: &'a PullRequest,
    token: &Token,
    wait: &'a dyn Fn(Duration),
) -> Result<(GitHub<'a>, State), ForgeError> {
    let headers = vec![
        ("authorization", format!("Bearer {}", token.secret())),
        ("accept", "application/vnd.github+json".to_owned()),
    ];
    let (client, pull) =
        (Client::new(request, headers, wait), format!("/pulls/{}", request.number));
    let github = GitHub { client, request, pull };
    let facts = github.client.get(&github.pull)?;
    let files = github.client.list(&format!("{}/files", github.pull))?;
    let diff =
        |file: &Value| Some((file["filename"].as_str()?.into(), file["patch"].as_str()?.into()));
    let state = State {
        head: text_at(&facts, "/head/sha", &github.pull)?,
        branch: text_at(&facts, "/head/ref", &github.pull)?,
        diffs: Some(files.iter().filter_map(diff).collect()),
        threads: github.threads()?,
    };
    Ok((github, state))
}

impl GitHub<'_> {
    fn threads(&self) -> Result<Vec<Thread>, ForgeError> {
        // The token of a workflow or an app has no user; its comments are a bot's.
        let owner = self.client.identity("/user")?;
        let is_ours = |item: &&Value| match &owner {
            Some(owner) => item["user"]["login"] == owner["login"],
            None => item["user"]["type"] != "User",
        };
        let reviews = format!("{}/reviews", self.pull);
        let lists =
            [(&reviews, &*reviews), (&format!("{}/comments", self.pull), "/pulls/comments")];
        let mut threads = Vec::new();
        for (list, home) in lists {
            threads.extend(self.client.list(list)?.iter().filter(is_ours).filter_map(|item| {
                let address = format!("{home}/{}", item["id"].as_u64()?);
                Some(Thread {
                    comment_address: address.clone(),
                    address,
                    body: item["body"].as_str()?.to_owned(),
                    path: item["path"].as_str().map(str::to_owned),
                    is_outdated: item.get("line").is_some_and(Value::is_null),
                })
            }));
        }
        Ok(threads)
    }

    fn post_review(&self, body: &str, comments: Vec<Value>) -> Result<(), ForgeError> {
        // Without `event` a review stays pending, and nobody sees it.
        let head = &self.request.head;
        let review =
            json!({"commit_id": head, "event": "COMMENT", "body": body, "comments": comments});
        self.client.post(&format!("{}/reviews", self.pull), review).map(drop)
    }

    /// Posts to `path`, and returns the name of the git object that this made.
    fn create(&self, path: &str, object: Value) -> Result<String, ForgeError> {
        text_at(&self.client.post(path, object)?, "/sha", path)
    }

    fn tree_entry(&self, file: &NewFile) -> Result<Value, ForgeError> {
        let mode = if file.executable { "100755" } else { "100644" };
        let mut entry = json!({"path": file.path, "mode": mode, "type": "blob"});
        if let Ok(text) = std::str::from_utf8(&file.bytes) {
            entry["content"] = text.into();
        } else {
            let blob =
                json!({"content": BASE64_STANDARD.encode(&file.bytes), "encoding": "base64"});
            entry["sha"] = self.create("/git/blobs", blob)?.into();
        }
        Ok(entry)
    }
}

impl Service for GitHub<'_> {
    fn post_together(
        &self,
        comments: &[&Comment],
        summary: Option<&str>,
    ) -> Result<bool, ForgeError> {
        let later = format!("**restitch:** {}.", count(comments.len(), "new finding"));
        let comments = comments.iter().map(|comment| placed(comment)).collect();
        match self.post_review(summary.unwrap_or(&later), comments) {
            Err(error) if error.is_objection() => Ok(false),
            result => result.map(|()| true),
        }
    }

    fn post_comment(&self, comment: &Comment) -> Result<(), ForgeError> {
        let mut comment = placed(comment);
        comment["commit_id"] = self.request.head.as_str().into();
        self.client.post(&format!("{}/comments", self.pull), comment).map(drop)
    }

    fn post_summary(&self, body: &str) -> Result<(), ForgeError> {
        self.post_review(body, Vec::new())
    }

    fn update_summary(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.client.send(Method::PUT, &thread.address, json!({"body": body})).map(drop)
    }

    /// The REST API cannot resolve a thread.
    fn mark_fixed(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.client.send(Method::PATCH, &thread.address, json!({"body": body})).map(drop)
    }

    fn find_request(&self, branch: &str) -> Result<Option<u64>, ForgeError> {
        let owner = self.request.repository.split('/').nth(2).unwrap_or_default();
        let found =
            self.client.get(&format!("/pulls?state=all&head={owner}:{}", encode(branch)))?;
        Ok(found[0]["number"].as_u64())
    }

    fn open_request(&self, proposal: &Proposal, target: &str) -> Result<u64, ForgeError> {
        let Proposal { branch, title, description, files } = proposal;
        let head = &self.request.head;
        let parent = format!("/git/commits/{head}");
        // Without `base_tree`, the commit would delete every other file.
        let base_tree = text_at(&self.client.get(&parent)?, "/tree/sha", &parent)?;
        let entries =
            files.iter().map(|file| self.tree_entry(file)).collect::<Result<Vec<_>, _>>()?;
        let tree = self.create("/git/trees", json!({"base_tree": base_tree, "tree": entries}))?;
        let commit = json!({"message": title, "tree": tree, "parents": [head]});
        let sha = self.create("/git/commits", commit)?;
        let reference = json!({"ref": format!("refs/heads/{branch}"), "sha": sha});
        unless_present(self.client.post("/git/refs", reference))?;
        let pull = json!({"title": title, "head": branch, "base": target, "body": description});
        number_at(&self.client.post("/pulls", pull)?, "/number", "/pulls")
    }
}

fn placed(Comment { path, span, body, .. }: &Comment) -> Value {
    let mut comment = json!({"path": path, "body": body, "line": span.last, "side": "RIGHT"});
    if span.first < span.last {
        comment["start_line"] = span.first.into();
        comment["start_side"] = "RIGHT".into();
    }
    comment
}
