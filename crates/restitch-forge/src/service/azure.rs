use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use restitch_http::Method;
use serde_json::{Value, json};

use super::{Service, State, Thread, number_at, text_at, unless_present};
use crate::api::{Client, MAX_PAGES, encode, malformed};
use crate::ci::Token;
use crate::comment::Comment;
use crate::proposal::{NewFile, Proposal};
use crate::{ForgeError, PullRequest};

/// The newest that Azure DevOps Server 2020 speaks. Later servers and the hosted service take it too.
const VERSION: &str = "api-version=6.0";
const ACTIVE: u8 = 1;
const FIXED: u8 = 2;
const CLOSED: u8 = 4;

pub(super) struct Azure<'a> {
    client: Client<'a>,
    request: &'a PullRequest,
    pull: String,
    /// The newest push, and its id for each changed file: with them a thread follows later pushes.
    iteration: u64,
    tracking_ids: BTreeMap<String, u64>,
}

pub(super) fn connect<'a>(
    request: &'a PullRequest,
    token: &Token,
    wait: &'a dyn Fn(Duration),
) -> Result<(Azure<'a>, State), ForgeError> {
    let authorization = match token {
        Token::Personal(secret) => {
            format!("Basic {}", BASE64_STANDARD.encode(format!(":{secret}")))
        }
        Token::Job(secret) => format!("Bearer {secret}"),
    };
    let headers = vec![("authorization", authorization), ("accept", "application/json".into())];
    let client = Client::new(request, headers, wait);
    let pull = format!("/pullRequests/{}", request.number);
    let branch = text_at(&client.get(&format!("{pull}?{VERSION}"))?, "/sourceRefName", &pull)?;
    let branch = branch.strip_prefix("refs/heads/").unwrap_or(&branch).to_owned();

    let path = format!("{pull}/iterations");
    let iterations = client.get(&format!("{path}?{VERSION}"))?;
    let newest = items(&iterations, "value").iter().max_by_key(|it| it["id"].as_u64());
    let newest = newest.ok_or_else(|| malformed(&path, "it lists no push"))?;
    let iteration = number_at(newest, "/id", &path)?;
    let head = text_at(newest, "/sourceRefCommit/commitId", &path)?;
    let tracking_ids = tracking_ids(&client, &format!("{path}/{iteration}/changes"))?;

    let azure = Azure { client, request, pull, iteration, tracking_ids };
    let threads = azure.threads()?;
    Ok((azure, State { head, branch, diffs: None, threads }))
}

fn tracking_ids(client: &Client, path: &str) -> Result<BTreeMap<String, u64>, ForgeError> {
    let (mut ids, mut skip) = (BTreeMap::new(), 0);
    for _ in 0..MAX_PAGES {
        let page = client.get(&format!("{path}?{VERSION}&$top=2000&$skip={skip}"))?;
        ids.extend(items(&page, "changeEntries").iter().filter_map(|change| {
            Some((
                change["item"]["path"].as_str()?.to_owned(),
                change["changeTrackingId"].as_u64()?,
            ))
        }));
        skip = page["nextSkip"].as_u64().unwrap_or(0);
        if skip == 0 {
            return Ok(ids);
        }
    }
    Err(malformed(path, "its pages do not end"))
}

fn items<'a>(answer: &'a Value, name: &str) -> &'a [Value] {
    answer[name].as_array().map_or(&[], Vec::as_slice)
}

impl Azure<'_> {
    fn threads(&self) -> Result<Vec<Thread>, ForgeError> {
        let connection =
            self.client.identity(&format!("/_apis/connectionData?{VERSION}-preview"))?;
        let owner = connection.as_ref().and_then(|it| it.pointer("/authenticatedUser/id"));
        let list = format!("{}/threads", self.pull);
        let thread = |thread: &Value| {
            let comment = &thread["comments"][0];
            if thread["isDeleted"] == true || owner.is_some_and(|id| *id != comment["author"]["id"])
            {
                return None;
            }
            let address = format!("{list}/{}", thread["id"].as_u64()?);
            let path = thread["threadContext"]["filePath"].as_str();
            Some(Thread {
                comment_address: format!("{address}/comments/{}", comment["id"].as_u64()?),
                address,
                body: comment["content"].as_str()?.to_owned(),
                path: path.map(|path| path.trim_start_matches('/').to_owned()),
                is_outdated: false,
            })
        };
        let answer = self.client.get(&format!("{list}?{VERSION}"))?;
        // Taking a strange answer for "no threads" would post everything again.
        let threads =
            answer["value"].as_array().ok_or_else(|| malformed(&list, "it is not a list"))?;
        Ok(threads.iter().filter_map(thread).collect())
    }

    fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, ForgeError> {
        self.client.send(method, &format!("{path}?{VERSION}"), body)
    }

    fn post_thread(&self, content: &str, mut thread: Value) -> Result<(), ForgeError> {
        thread["comments"] = json!([{"parentCommentId": 0, "content": content, "commentType": 1}]);
        self.send(Method::POST, &format!("{}/threads", self.pull), thread).map(drop)
    }

    fn rewrite(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.send(Method::PATCH, &thread.comment_address, json!({"content": body})).map(drop)
    }
}

impl Service for Azure<'_> {
    fn post_comment(&self, Comment { path, span, body, .. }: &Comment) -> Result<(), ForgeError> {
        let path = format!("/{path}");
        // A suggestion replaces exactly these characters, and the end is exclusive.
        let mut thread = json!({"status": ACTIVE, "threadContext": {
            "filePath": path,
            "rightFileStart": {"line": span.first, "offset": 1},
            "rightFileEnd": {"line": span.last, "offset": span.last_length + 1},
        }});
        if let Some(id) = self.tracking_ids.get(&path) {
            let iteration = self.iteration;
            thread["pullRequestThreadContext"] = json!({
                "changeTrackingId": id,
                "iterationContext": {
                    "firstComparingIteration": iteration,
                    "secondComparingIteration": iteration,
                },
            });
        }
        self.post_thread(body, thread)
    }

    /// Closed, since a branch policy may hold the merge until no thread is active.
    fn post_summary(&self, body: &str) -> Result<(), ForgeError> {
        self.post_thread(body, json!({"status": CLOSED}))
    }

    fn update_summary(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.rewrite(thread, body)
    }

    fn mark_fixed(&self, thread: &Thread, body: &str) -> Result<(), ForgeError> {
        self.send(Method::PATCH, &thread.address, json!({"status": FIXED}))?;
        self.rewrite(thread, body)
    }

    fn find_request(&self, branch: &str) -> Result<Option<u64>, ForgeError> {
        let source = encode(&format!("refs/heads/{branch}"));
        let query = format!("searchCriteria.status=all&searchCriteria.sourceRefName={source}");
        let found = self.client.get(&format!("/pullrequests?{VERSION}&{query}"))?;
        Ok(found["value"][0]["pullRequestId"].as_u64())
    }

    fn open_request(&self, proposal: &Proposal, target: &str) -> Result<u64, ForgeError> {
        let Proposal { branch, title, description, files } = proposal;
        let source = format!("refs/heads/{branch}");
        let change = |file: &NewFile| {
            let content = BASE64_STANDARD.encode(&file.bytes);
            json!({
                "changeType": "edit",
                "item": {"path": format!("/{}", file.path)},
                "newContent": {"content": content, "contentType": "base64encoded"},
            })
        };
        let changes: Vec<_> = files.iter().map(change).collect();
        let push = json!({
            "refUpdates": [{"name": source, "oldObjectId": self.request.head}],
            "commits": [{"comment": title, "changes": changes}],
        });
        unless_present(self.send(Method::POST, "/pushes", push))?;
        let pull = json!({
            "sourceRefName": source,
            "targetRefName": format!("refs/heads/{target}"),
            "title": title,
            "description": description,
        });
        number_at(
            &self.send(Method::POST, "/pullrequests", pull)?,
            "/pullRequestId",
            "/pullrequests",
        )
    }
}
