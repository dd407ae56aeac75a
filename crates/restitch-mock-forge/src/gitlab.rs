use restitch_testkit::http::{Request, Response};
use serde_json::{Value, json};

use crate::state::{base64, items, number, path, query, text};
use crate::{Anchor, Comment, State, TOKEN};

const OWNER: u64 = 5;
const NO_SUCH_LINE: &str =
    r#"400 Bad request - Note {:line_code=>["can't be blank", "must be a valid line code"]}"#;
const ALREADY_OPEN: &str = "Another open merge request already exists for this source branch";

pub(crate) fn answer(state: &mut State, request: &Request) -> Response {
    if request.header("private-token") != Some(TOKEN) {
        return refuse(401, "401 Unauthorized".into());
    } else if path(request) == "/api/v4/user" {
        return Response::new(200, json!({"id": OWNER}));
    } else if request.method != "GET" && !state.may_write {
        return Response::new(403, json!({"error": "insufficient_scope"}));
    }
    let route = path(request).strip_prefix("/api/v4/projects/42/").unwrap_or_default();
    let body = &request.body;
    match (request.method.as_str(), &route.split('/').collect::<Vec<_>>()[..]) {
        ("GET", ["merge_requests", "7"]) => Response::new(200, json!({"source_branch": "feature"})),
        ("GET", ["merge_requests", "7", "versions"]) => {
            let [base, start, head] = commits(state);
            let version = json!({
                "base_commit_sha": base,
                "start_commit_sha": start,
                "head_commit_sha": head,
            });
            Response::new(200, json!([version]))
        }
        ("GET", ["merge_requests", "7", "discussions"]) => {
            let all = state.numbered_comments().map(|(id, it)| discussion(state, id, it)).collect();
            let (items, next) = state.page(request, all, 20);
            Response::new(200, items)
                .header("x-next-page", &next.map(|it| it.to_string()).unwrap_or_default())
        }
        ("POST", ["merge_requests", "7", "discussions"]) => {
            match anchor(state, &body["position"]) {
                Some(anchor) => Response::new(
                    201,
                    json!({"id": state.add_comment(&body["body"], Some(anchor))}),
                ),
                None => refuse(400, NO_SUCH_LINE.into()),
            }
        }
        ("POST", ["merge_requests", "7", "notes"]) => {
            Response::new(201, json!({"id": state.add_comment(&body["body"], None)}))
        }
        ("PUT", ["merge_requests", "7", "discussions", id, rest @ ..]) => {
            let id = id.trim_start_matches('d');
            match (state.own_comment(id), rest) {
                (Some(comment), []) if comment.anchor.is_some() => {
                    comment.is_resolved = body["resolved"] == true
                }
                (Some(comment), ["notes", note]) if *note == id => {
                    comment.body = text(&body["body"])
                }
                _ => return refuse(403, "403 Forbidden".into()),
            }
            Response::new(200, json!({}))
        }
        ("POST", ["repository", "commits"]) => commit(state, body),
        ("GET", ["merge_requests"]) => {
            let branch = query(request, "source_branch").unwrap_or_default();
            let found =
                state.opened_from(&branch, query(request, "state").is_none_or(|it| it == "all"));
            Response::new(200, found.map(|number| json!({"iid": number})).collect::<Value>())
        }
        ("POST", ["merge_requests"]) if !state.may_open_requests => {
            refuse(403, "403 Forbidden".into())
        }
        ("POST", ["merge_requests"]) => {
            let [source, target] = [&body["source_branch"], &body["target_branch"]].map(text);
            match state.open(&source, &target, &body["title"], &body["description"]) {
                Some(number) => Response::new(201, json!({"iid": number})),
                None => refuse(409, json!([ALREADY_OPEN])),
            }
        }
        _ => refuse(404, "404 Not found".into()),
    }
}

/// The last line that is replaced keeps its ending.
pub(crate) fn accept(lines: &[&str], anchor: &Anchor, info: &str, text: &str) -> Option<String> {
    let (above, below) = info.strip_prefix("suggestion:-")?.split_once('+')?;
    let [above, below] = [above, below].map(|count| count.parse::<usize>().unwrap().min(100));
    let (first, last) = (anchor.last - above, anchor.last + below);
    let ending = &lines[last - 1][lines[last - 1].trim_end_matches(['\r', '\n']).len()..];
    Some([&lines[..first - 1], &[text, ending], &lines[last..]].concat().concat())
}

fn commits(state: &State) -> [String; 3] {
    [state.merge_base(), state.repository.commit_of("main"), state.head()]
}

fn discussion(state: &State, id: usize, comment: &Comment) -> Value {
    let author = if comment.is_foreign { OWNER + 1 } else { OWNER };
    let mut note = json!({"id": id, "body": comment.body, "author": {"id": author}});
    if let Some(anchor) = &comment.anchor {
        note["position"] = json!({"new_path": anchor.path});
        note["suggestions"] = json!([{"appliable": !state.is_outdated(anchor)}]);
    }
    json!({"id": format!("d{id}"), "notes": [note]})
}

/// An unchanged line needs both of its numbers, and an added one only the new.
fn anchor(state: &State, position: &Value) -> Option<Anchor> {
    let (path, line) = (text(&position["new_path"]), number(&position["new_line"])?);
    let file = state.changed_files().into_iter().find(|file| file.path == path)?;
    let (_, old_line) = *state.shown_lines(&path).get(&line)?;
    let is_valid = position["position_type"] == "text"
        && ["base_sha", "start_sha", "head_sha"].map(|name| text(&position[name]))
            == commits(state)
        && position["old_path"] == file.old_path
        && number(&position["old_line"]) == old_line;
    is_valid.then(|| Anchor {
        commit: state.head(),
        path,
        first: line,
        last: line,
        offsets: (0, 0),
    })
}

fn commit(state: &State, body: &Value) -> Response {
    let file = |action: &Value| {
        let is_update = action["action"] == "update" && action["encoding"] == "base64";
        is_update.then(|| (text(&action["file_path"]), base64(&action["content"])))
    };
    let files = items(&body["actions"]).iter().map(file).collect::<Option<Vec<_>>>();
    let (parent, message) = (text(&body["start_sha"]), text(&body["commit_message"]));
    match files.and_then(|files| state.repository.child(&parent, &message, &files)) {
        Some(id) if state.repository.create_branch(&text(&body["branch"]), &id) => {
            Response::new(201, json!({"id": id}))
        }
        Some(_) => refuse(400, "A branch with this name already exists".into()),
        None => refuse(400, "A file with this name doesn't exist".into()),
    }
}

fn refuse(status: u16, message: Value) -> Response {
    Response::new(status, json!({"message": message}))
}
