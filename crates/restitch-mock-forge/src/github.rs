use restitch_testkit::http::{Request, Response};
use serde_json::{Value, json};

use crate::state::{base64, items, number, path, query, text};
use crate::{Anchor, State, TOKEN};

const LONGEST_BODY: usize = 65_536;

pub(crate) fn answer(state: &mut State, request: &Request) -> Response {
    if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
        return refuse(401, "Bad credentials");
    } else if path(request) == "/user" || request.method != "GET" && !state.may_write {
        return refuse(403, "Resource not accessible by integration");
    }
    let route = path(request).strip_prefix("/repos/acme/shop/").unwrap_or_default();
    let body = &request.body;
    match (request.method.as_str(), &route.split('/').collect::<Vec<_>>()[..]) {
        ("GET", ["pulls", "7"]) => {
            Response::new(200, json!({"head": {"sha": state.head(), "ref": "feature"}}))
        }
        ("GET", ["pulls", "7", "files"]) => page(state, request, files(state)),
        ("GET", ["pulls", "7", "reviews"]) => page(state, request, comments(state, false)),
        ("GET", ["pulls", "7", "comments"]) => page(state, request, comments(state, true)),
        ("POST", ["pulls", "7", "reviews"]) => add_review(state, body),
        ("POST", ["pulls", "7", "comments"]) => match anchor(state, body, &body["commit_id"]) {
            Ok(anchor) => {
                Response::new(201, json!({"id": state.add_comment(&body["body"], Some(anchor))}))
            }
            Err(message) => invalid(json!({
                "resource": "PullRequestReviewComment",
                "code": "custom",
                "message": message,
            })),
        },
        ("PUT", ["pulls", "7", "reviews", id]) => edit(state, id, body, false),
        ("PATCH", ["pulls", "comments", id]) => edit(state, id, body, true),
        ("GET", ["pulls"]) => {
            let head = query(request, "head").unwrap_or_default();
            let all = query(request, "state").is_some_and(|it| it == "all");
            let found = state.opened_from(head.strip_prefix("acme:").unwrap_or_default(), all);
            Response::new(200, found.map(|number| json!({"number": number})).collect::<Value>())
        }
        ("POST", ["pulls"]) if !state.may_open_requests => {
            refuse(403, "GitHub Actions is not permitted to create or approve pull requests")
        }
        ("POST", ["pulls"]) => {
            match state.open(
                &text(&body["head"]),
                &text(&body["base"]),
                &body["title"],
                &body["body"],
            ) {
                Some(number) => Response::new(201, json!({"number": number})),
                None => invalid(json!({"message": "A pull request already exists"})),
            }
        }
        ("GET", ["git", "commits", sha]) => Response::new(
            200,
            json!({"tree": {"sha": state.repository.commit_of(&format!("{sha}^{{tree}}"))}}),
        ),
        ("POST", ["git", kind]) => add_object(state, kind, body),
        _ => refuse(404, "Not Found"),
    }
}

pub(crate) fn accept(lines: &[&str], anchor: &Anchor, info: &str, text: &str) -> Option<String> {
    let parts = [&lines[..anchor.first - 1], &[text], &lines[anchor.last..]];
    (info == "suggestion").then(|| parts.concat().concat())
}

/// "Applying suggestions on deleted lines is not supported."
pub(crate) fn spans_deletion(state: &State, anchor: &Anchor) -> bool {
    let range = format!("main...{}", anchor.commit);
    let diff = state.repository.git(&["diff", "--unified=0", &range, "--", &anchor.path]);
    diff.lines().filter_map(|line| line.strip_prefix("@@ -")?.split_once(" +")).any(|(old, new)| {
        let new = new.split(' ').next().unwrap();
        let start: usize = new.split(',').next().unwrap().parse().unwrap();
        // With no new lines, git names the line before the deletion.
        let next_line = start + usize::from(new.ends_with(",0"));
        !old.ends_with(",0") && anchor.first < next_line && next_line <= anchor.last
    })
}

fn files(state: &State) -> Vec<Value> {
    let file = |file| match state.patch(&file) {
        Some(patch) => json!({"filename": file.path, "patch": patch}),
        None => json!({"filename": file.path}),
    };
    state.changed_files().into_iter().map(file).collect()
}

fn comments(state: &State, on_lines: bool) -> Vec<Value> {
    let listed = state.numbered_comments().filter(|(_, it)| it.anchor.is_some() == on_lines);
    let show = |(id, comment): (usize, &crate::Comment)| {
        let (login, kind) =
            if comment.is_foreign { ("guest", "User") } else { ("github-actions[bot]", "Bot") };
        let mut shown =
            json!({"id": id, "body": comment.body, "user": {"login": login, "type": kind}});
        if let Some(anchor) = &comment.anchor {
            shown["path"] = anchor.path.as_str().into();
            shown["line"] = (!state.is_outdated(anchor)).then_some(anchor.last).into();
        }
        shown
    };
    listed.map(show).collect()
}

/// One bad comment fails the whole review.
fn add_review(state: &mut State, review: &Value) -> Response {
    let comments = items(&review["comments"]);
    let anchors = comments.iter().map(|comment| anchor(state, comment, &review["commit_id"]));
    let anchors = match check_body(review).and(anchors.collect::<Result<Vec<_>, _>>()) {
        Ok(anchors) => anchors,
        Err(message) => return invalid(message.into()),
    };
    if review["event"] != "COMMENT" {
        return Response::new(200, json!({"state": "PENDING"}));
    }
    let id = state.add_comment(&review["body"], None);
    for (comment, anchor) in comments.iter().zip(anchors) {
        state.add_comment(&comment["body"], Some(anchor));
    }
    Response::new(200, json!({"id": id}))
}

fn anchor(state: &State, comment: &Value, commit: &Value) -> Result<Anchor, &'static str> {
    check_body(comment)?;
    let (path, start) = (text(&comment["path"]), number(&comment["start_line"]));
    let sides_given =
        comment["side"] == "RIGHT" && (start.is_none() || comment["start_side"] == "RIGHT");
    let last = number(&comment["line"]).filter(|_| sides_given && *commit == state.head());
    let last = last.ok_or("Line could not be resolved")?;
    let shown = state.shown_lines(&path);
    let (hunk, _) = shown.get(&last).ok_or("line must be part of the diff")?;
    match start {
        Some(first) if first >= last => Err("start line must precede the end line"),
        Some(first) if shown.get(&first).is_none_or(|it| it.0 != *hunk) => {
            Err("start line must be part of the same hunk as the line")
        }
        _ => Ok(Anchor {
            commit: text(commit),
            path,
            first: start.unwrap_or(last),
            last,
            offsets: (0, 0),
        }),
    }
}

fn check_body(comment: &Value) -> Result<(), &'static str> {
    match text(&comment["body"]).chars().count() {
        0 => Err("Body can't be blank"),
        1..=LONGEST_BODY => Ok(()),
        _ => Err("Body is too long (maximum is 65536 characters)"),
    }
}

fn edit(state: &mut State, id: &str, change: &Value, on_lines: bool) -> Response {
    match (check_body(change), state.own_comment(id).filter(|it| it.anchor.is_some() == on_lines)) {
        (Err(message), _) => invalid(message.into()),
        (_, None) => refuse(404, "Not Found"),
        (_, Some(comment)) => {
            comment.body = text(&change["body"]);
            Response::new(200, json!({"id": id}))
        }
    }
}

fn add_object(state: &State, kind: &str, body: &Value) -> Response {
    let repository = &state.repository;
    let entry = |entry: &Value| {
        let content = entry["content"].as_str().map(|text| repository.blob(text.as_bytes()));
        [text(&entry["mode"]), content.unwrap_or_else(|| text(&entry["sha"])), text(&entry["path"])]
    };
    let sha = match kind {
        "blobs" if body["encoding"] == "base64" => Some(repository.blob(&base64(&body["content"]))),
        "trees" => repository.tree(
            body["base_tree"].as_str(),
            &items(&body["tree"]).iter().map(entry).collect::<Vec<_>>(),
        ),
        "commits" => {
            let [tree, parent, message] =
                [&body["tree"], &body["parents"][0], &body["message"]].map(text);
            Some(repository.git(&["commit-tree", &tree, "-p", &parent, "-m", &message]))
        }
        "refs" => match text(&body["ref"]).strip_prefix("refs/heads/") {
            Some(name) if repository.create_branch(name, &text(&body["sha"])) => {
                Some(text(&body["sha"]))
            }
            _ => return refuse(422, "Reference already exists"),
        },
        _ => None,
    };
    sha.map_or_else(
        || refuse(422, "Invalid request"),
        |sha| Response::new(201, json!({"sha": sha})),
    )
}

fn page(state: &State, request: &Request, items: Vec<Value>) -> Response {
    let (items, next) = state.page(request, items, 30);
    let Some(next) = next else { return Response::new(200, items) };
    let size = query(request, "per_page").unwrap_or("30".into());
    let url =
        format!("http://{}{}?per_page={size}", request.header("host").unwrap(), path(request));
    let links = format!("<{url}&page=1>; rel=\"first\", <{url}&page={next}>; rel=\"next\"");
    Response::new(200, items).header("link", &links)
}

fn invalid(error: Value) -> Response {
    Response::new(422, json!({"message": "Validation Failed", "errors": [error]}))
}

fn refuse(status: u16, message: &str) -> Response {
    Response::new(status, json!({"message": message}))
}
