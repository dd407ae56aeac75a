use restitch_testkit::http::{Request, Response};
use serde_json::{Value, json};

use crate::state::{base64, items, number, path, query, text};
use crate::{Anchor, Comment, State, TOKEN};

const REPOSITORY: &str = "/acme/Web%20Shop/_apis/git/repositories/shop/";
/// As on Azure DevOps Server 2020.
const NEWEST_API: f32 = 6.0;
const LONGEST_DESCRIPTION: usize = 4000;

pub(crate) fn answer(state: &mut State, request: &Request) -> Response {
    let version = query(request, "api-version").and_then(|it| it.split('-').next()?.parse().ok());
    if !is_signed_in(request) {
        return Response::new(203, "<html><title>Azure DevOps Services | Sign In</title></html>");
    } else if version.is_none() {
        return refuse(400, "No api-version was supplied");
    } else if version > Some(NEWEST_API) {
        return refuse(400, "The requested REST API version is out of range for this server");
    } else if path(request) == "/acme/_apis/connectionData" {
        return Response::new(200, json!({"authenticatedUser": {"id": "build"}}));
    } else if request.method != "GET" && !state.may_write {
        return refuse(403, "TF401027: You need the Git 'PullRequestContribute' permission");
    }
    let route = path(request).strip_prefix(REPOSITORY).unwrap_or_default().to_lowercase();
    let body = &request.body;
    match (request.method.as_str(), &route.split('/').collect::<Vec<_>>()[..]) {
        ("GET", ["pullrequests", "7"]) => {
            Response::new(200, json!({"sourceRefName": "refs/heads/feature"}))
        }
        ("GET", ["pullrequests", "7", "iterations"]) => list(vec![
            json!({"id": 1, "sourceRefCommit": {"commitId": state.merge_base()}}),
            json!({"id": 2, "sourceRefCommit": {"commitId": state.head()}}),
        ]),
        ("GET", ["pullrequests", "7", "iterations", "2", "changes"]) => changes(state, request),
        ("GET", ["pullrequests", "7", "threads"]) => {
            list(state.numbered_comments().map(thread).collect())
        }
        ("POST", ["pullrequests", "7", "threads"]) => {
            match body.get("threadContext").map(|_| anchor(state, body).ok_or(())).transpose() {
                Ok(anchor) => Response::new(
                    200,
                    json!({"id": state.add_comment(&body["comments"][0]["content"], anchor)}),
                ),
                Err(()) => refuse(400, "The thread's context is not valid"),
            }
        }
        ("PATCH", ["pullrequests", "7", "threads", id, rest @ ..]) => {
            match (state.own_comment(id), rest) {
                (Some(comment), []) => comment.is_resolved = body["status"] == 2,
                (Some(comment), ["comments", "1"]) => comment.body = text(&body["content"]),
                _ => return refuse(403, "Only the author may edit a comment"),
            }
            Response::new(200, json!({}))
        }
        ("POST", ["pushes"]) => push(state, body),
        ("GET", ["pullrequests"]) => {
            let source = query(request, "searchCriteria.sourceRefName").unwrap_or_default();
            let all = query(request, "searchCriteria.status").is_some_and(|it| it == "all");
            list(
                state
                    .opened_from(branch(&source), all)
                    .map(|id| json!({"pullRequestId": id}))
                    .collect(),
            )
        }
        ("POST", ["pullrequests"]) => open(state, body),
        _ => refuse(404, "The resource was not found"),
    }
}

/// Replaces a range of UTF-16 units, not whole lines.
pub(crate) fn accept(lines: &[&str], anchor: &Anchor, info: &str, text: &str) -> Option<String> {
    let units: Vec<_> = lines.concat().encode_utf16().collect();
    let at =
        |line: usize, offset: usize| lines[..line - 1].concat().encode_utf16().count() + offset - 1;
    let (start, end) = (at(anchor.first, anchor.offsets.0), at(anchor.last, anchor.offsets.1));
    let [before, after] = [&units[..start], &units[end..]].map(String::from_utf16_lossy);
    (info == "suggestion").then(|| format!("{before}{text}{after}"))
}

fn is_signed_in(request: &Request) -> bool {
    match request.header("authorization").and_then(|value| value.split_once(' ')) {
        Some(("Bearer", token)) => token == TOKEN,
        Some(("Basic", pair)) => base64(&pair.into()) == format!(":{TOKEN}").as_bytes(),
        _ => false,
    }
}

fn changes(state: &State, request: &Request) -> Response {
    let option = |name| query(request, name).and_then(|value| value.parse().ok());
    let (skip, top) = (option("$skip").unwrap_or(0), option("$top").unwrap_or(100));
    if top > 2000 {
        return refuse(400, "$top is at most 2000");
    }
    let (files, size) = (state.changed_files(), top.min(state.page_size));
    let entries = (1..).zip(&files).skip(skip).take(size);
    let entries = entries.map(
        |(id, file)| json!({"changeTrackingId": id, "item": {"path": format!("/{}", file.path)}}),
    );
    let next = if skip + size < files.len() { skip + size } else { 0 };
    Response::new(200, json!({"changeEntries": entries.collect::<Value>(), "nextSkip": next}))
}

fn thread((id, comment): (usize, &Comment)) -> Value {
    let author = if comment.is_foreign { "guest" } else { "build" };
    let context = comment.anchor.as_ref().map(|it| json!({"filePath": format!("/{}", it.path)}));
    json!({
        "id": id,
        "status": if comment.is_resolved { "fixed" } else { "active" },
        "threadContext": context,
        "comments": [{"id": 1, "content": comment.body, "author": {"id": author}}],
    })
}

/// Stricter than the service, which takes a range with no end and then cannot show the page.
fn anchor(state: &State, thread: &Value) -> Option<Anchor> {
    let context = &thread["threadContext"];
    let path = context["filePath"].as_str()?.strip_prefix('/')?.to_owned();
    let end = |name: &str| number(&context[name]["line"]).zip(number(&context[name]["offset"]));
    let ((first, start), (last, end)) = (end("rightFileStart")?, end("rightFileEnd")?);
    let tracking_id = state.changed_files().iter().position(|file| file.path == path)? + 1;
    let is_valid = thread["pullRequestThreadContext"]["changeTrackingId"] == tracking_id
        && start > 0
        && (first, start) <= (last, end)
        && !state.collapsed.contains(&path);
    is_valid.then(|| Anchor { commit: state.head(), path, first, last, offsets: (start, end) })
}

fn push(state: &State, body: &Value) -> Response {
    let file = |change: &Value| {
        let content = &change["newContent"];
        let path = change["item"]["path"].as_str()?.strip_prefix('/')?.to_owned();
        let is_edit = change["changeType"] == "edit" && content["contentType"] == "base64encoded";
        is_edit.then(|| (path, base64(&content["content"])))
    };
    let (update, commit) = (&body["refUpdates"][0], &body["commits"][0]);
    let files = items(&commit["changes"]).iter().map(file).collect::<Option<Vec<_>>>();
    let (parent, message) = (text(&update["oldObjectId"]), text(&commit["comment"]));
    match files.and_then(|files| state.repository.child(&parent, &message, &files)) {
        Some(id) if state.repository.create_branch(branch(&text(&update["name"])), &id) => {
            Response::new(201, json!({"pushId": 1}))
        }
        Some(_) => {
            refuse(409, "TF401028: The reference has already been updated by another client")
        }
        None => refuse(400, "The path does not exist at the commit"),
    }
}

fn open(state: &mut State, body: &Value) -> Response {
    if !state.may_open_requests {
        return refuse(403, "TF401027: You need the Git 'PullRequestContribute' permission");
    } else if text(&body["description"]).encode_utf16().count() > LONGEST_DESCRIPTION {
        return refuse(
            400,
            "A description for a pull request must not be longer than 4000 characters",
        );
    }
    let [source, target] = [&body["sourceRefName"], &body["targetRefName"]].map(text);
    match state.open(branch(&source), branch(&target), &body["title"], &body["description"]) {
        Some(id) => Response::new(201, json!({"pullRequestId": id})),
        None => refuse(
            409,
            "TF401179: An active pull request for the source and target branch already exists",
        ),
    }
}

/// Only a full name names a branch.
fn branch(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").unwrap_or_default()
}

fn list(items: Vec<Value>) -> Response {
    Response::new(200, json!({"count": items.len(), "value": items}))
}

fn refuse(status: u16, message: &str) -> Response {
    Response::new(status, json!({"message": message}))
}
