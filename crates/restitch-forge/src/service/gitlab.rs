use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use restitch_http::Method;
use serde_json::{Value, json};

use super::{Service, State, Thread, number_at, text_at, unless_present};
use crate::api::{Client, encode};
use crate::ci::Token;
use crate::comment::Comment;
use crate::proposal::{NewFile, Proposal};
use crate::{ForgeError, PullRequest};

pub(super) struct GitLab<'a> {
    client: Client<'a>,
    merge_request: String,
    /// The newest version of the diff, whose commits every position repeats.
    version: Value,
}

pub(super) fn connect<'a>(
    request: &'a PullRequest,
    token: &Token,
    wait: &'a dyn Fn(Duration),
) -> Result<(GitLab<'a>, State), ForgeError> {
    let client = Client::new(request, vec![("private-token", token.secret().to_owned())], wait);
    let merge_request = format!("/merge_requests/{}", request.number);
    let branch = text_at(&client.get(&merge_request)?, "/source_branch", &merge_request)?;
    let path = format!("{merge_request}/versions");
    let versions = client.get(&path)?;
    let head = text_at(&versions, "/0/head_commit_sha", &path)?;
    let gitlab = GitLab { client, merge_request, version: versions[0].clone() };
    let threads = gitlab.threads()?;
    Ok((gitlab, State { head, branch, diffs: None, threads }))
}

impl GitLab<'_> {
    fn threads(&self) -> Result<Vec<Thread>, ForgeError> {
        let owner = self.client.identity("/user")?;
        let list = format!("{}/discussions", self.merge_request);
        let thread = |discussion: &Value| {
            let note = &discussion["notes"][0];
            if owner.as_ref().is_some_and(|owner| owner["id"] != note["author"]["id"]) {
                return None;
            }
            let address = format!("{list}/{}", encode(discussion["id"].as_str()?));
            Some(Thread {
                comment_address: format!("{address}/notes/{}", note["id"].as_u64()?),
                address,
                body: note["body"].as_str()?.to_owned(),
                path: note["position"]["new_path"].as_str().map(str::to_owned),
                is_outdated: note["suggestions"][0]["appliable"] == false,
            })
        };
        Ok(self.client.list(&list)?.iter().filter_map(thread).collect())
    }

    fn rewrite(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.client.send(Method::PUT, &thread.comment_address, json!({"body": body})).map(drop)
    }
}

impl Service for GitLab<'_> {
    fn post_comment(&self, comment: &Comment) -> Result<(), ForgeError> {
        let mut position = json!({
            "position_type": "text",
            "base_sha": self.version["base_commit_sha"],
            "start_sha": self.version["start_commit_sha"],
            "head_sha": self.version["head_commit_sha"],
            "old_path": comment.old_path,
            "new_path": comment.path,
            "new_line": comment.span.gitlab_line(),
        });
        if let Some(line) = comment.old_line {
            position["old_line"] = line.into();
        }
        let discussion = json!({"body": comment.body, "position": position});
        self.client.post(&format!("{}/discussions", self.merge_request), discussion).map(drop)
    }

    /// A note, since a discussion would have to be resolved before merging.
    fn post_summary(&self, body: &str) -> Result<(), ForgeError> {
        self.client.post(&format!("{}/notes", self.merge_request), json!({"body": body})).map(drop)
    }

    fn update_summary(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.rewrite(thread, body)
    }

    fn mark_fixed(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.client.send(Method::PUT, &thread.address, json!({"resolved": true}))?;
        self.rewrite(thread, body)
    }

    fn find_request(&self, branch: &str) -> Result<Option<u64>, ForgeError> {
        let path = format!("/merge_requests?state=all&source_branch={}", encode(branch));
        Ok(self.client.get(&path)?[0]["iid"].as_u64())
    }

    fn open_request(&self, proposal: &Proposal, target: &str) -> Result<u64, ForgeError> {
        let Proposal { branch, title, description, files } = proposal;
        let action = |file: &NewFile| {
            let content = BASE64_STANDARD.encode(&file.bytes);
            json!({
                "action": "update",
                "file_path": file.path,
                "content": content,
                "encoding": "base64",
            })
        };
        let commit = json!({
            "branch": branch,
            "start_sha": self.version["head_commit_sha"],
            "commit_message": title,
            "actions": files.iter().map(action).collect::<Vec<_>>(),
        });
        unless_present(self.client.post("/repository/commits", commit))?;
        let request = json!({
            "source_branch": branch,
            "target_branch": target,
            "title": title,
            "description": description,
            "remove_source_branch": true,
        });
        number_at(&self.client.post("/merge_requests", request)?, "/iid", "/merge_requests")
    }
}
