//! A flame graph as one SVG file, without scripts.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::tree::{CallTree, FrameId, NodeId, ROOT};
use super::{Body, Call, Frame, Measure, Profile, Result};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW: f64 = 18.0;
const CHARACTER: f64 = 7.3;
const NARROWEST: f64 = 0.5;

const STYLE: &str = "text{font:12px monospace;fill:#111;pointer-events:none}\
    rect{stroke:#fff;stroke-width:.5}.user rect{fill:#f9c74f}.library rect{fill:#cfd8dc}\
    .hot rect{fill:#c62828}.hot text{fill:#fff;font-weight:bold}";

/// Draws each measure of each named profile, without waits, and marks the `hot` calls.
pub fn flame_graph(
    profiles: &[(&str, &Profile)],
    is_user: &dyn Fn(&Frame) -> bool,
    hot: &[Call],
) -> Result<String> {
    let (mut body, mut top) = (String::new(), MARGIN);
    for (name, profile) in profiles {
        let users = profile.user_frames(is_user);
        for (&measure, tree) in &profile.trees {
            let title = format!("{name}: {} (yellow: your code, red: hot spots)", measure.name());
            top += ROW;
            _ = writeln!(body, r#"<text x="{MARGIN}" y="{top}">{}</text>"#, escape(&title));
            let graph = Graph::new(profile, tree, &users, measure, hot)?;
            top = graph.draw(&mut body, top + ROW / 2.0) + ROW;
        }
    }
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{top}\" \
         viewBox=\"0 0 {WIDTH} {top}\">\n<style>{STYLE}</style>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n"
    ))
}

/// Whether `text` is what [`flame_graph`] draws, in this release or an earlier one.
pub fn is_flame_graph(text: &str) -> bool {
    text.starts_with("<svg ")
        && [".user rect{", ".library rect{"].iter().all(|it| text.contains(it))
}

struct Graph<'a> {
    frames: &'a [Frame],
    users: &'a [bool],
    hot: Vec<&'a Call>,
    /// Threads, and the lines of one method, are merged.
    tree: CallTree<FrameId>,
    /// With everything that a node calls.
    totals: Vec<f64>,
}

struct Bar {
    node: NodeId,
    left: f64,
    depth: usize,
}

impl<'a> Graph<'a> {
    fn new(
        profile: &'a Profile,
        recorded: &CallTree<FrameId>,
        users: &'a [bool],
        measure: Measure,
        hot: &'a [Call],
    ) -> Result<Self> {
        let frames = profile.frames.all();
        let mut firsts = BTreeMap::new();
        let methods = frames.iter().enumerate().map(|(id, frame)| {
            *firsts.entry((&frame.owner, &frame.method, &frame.body)).or_insert(id)
        });
        let methods: Vec<FrameId> = methods.collect();

        let work = profile.work(recorded, users);
        let (mut tree, mut copies) = (CallTree::default(), vec![ROOT]);
        for (id, node) in recorded.nodes() {
            let parent = copies[node.parent];
            let is_thread = frames[node.key].body == Body::Thread;
            copies.push(if is_thread { parent } else { tree.child(parent, methods[node.key])? });
            tree.add(copies[id], work[id]);
        }
        let mut totals: Vec<f64> = (0..tree.len()).map(|id| tree.node(id).weight).collect();
        for (id, node) in tree.nodes().rev() {
            totals[node.parent] += totals[id];
        }
        let hot = hot.iter().filter(|call| call.measure == measure).collect();
        Ok(Self { frames, users, hot, tree, totals })
    }

    /// Returns where the drawing ends.
    fn draw(&self, svg: &mut String, top: f64) -> f64 {
        let bars = self.bars();
        let rows = bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0);
        for bar in bars {
            let frame = &self.frames[self.tree.node(bar.node).key];
            let (x, width) = (bar.left, self.width(bar.node));
            let y = top + (rows - 1 - bar.depth) as f64 * ROW;
            let percent = 100.0 * self.totals[bar.node] / self.totals[ROOT];
            let class = self.class(bar.node);
            let title = escape(&format!("{} ({percent:.1}%)", label(frame, &frame.to_string())));
            _ = write!(
                svg,
                r#"<g class="{class}"><title>{title}</title><rect x="{x:.1}" y="{y}" width="{width:.1}" height="{ROW}"/>"#
            );
            let room = ((width - 6.0) / CHARACTER) as usize;
            if room >= 3 {
                let short = Frame { owner: frame.type_name().to_owned(), ..frame.clone() };
                let text: String = label(frame, &short.to_string()).chars().take(room).collect();
                _ = write!(
                    svg,
                    r#"<text x="{:.1}" y="{}">{}</text>"#,
                    x + 3.0,
                    y + 13.0,
                    escape(&text)
                );
            }
            svg.push_str("</g>\n");
        }
        top + rows as f64 * ROW
    }

    /// The nodes that are wide enough to see, heavier ones to the left.
    fn bars(&self) -> Vec<Bar> {
        let mut children = BTreeMap::<NodeId, Vec<NodeId>>::new();
        for (id, node) in self.tree.nodes().filter(|&(id, _)| self.width(id) >= NARROWEST) {
            children.entry(node.parent).or_default().push(id);
        }
        let (mut bars, mut pending) = (Vec::new(), vec![(ROOT, MARGIN, 0)]);
        while let Some((parent, mut left, depth)) = pending.pop() {
            let mut nodes = children.remove(&parent).unwrap_or_default();
            nodes.sort_by(|&a, &b| self.totals[b].total_cmp(&self.totals[a]));
            for node in nodes {
                bars.push(Bar { node, left, depth });
                pending.push((node, left, depth + 1));
                left += self.width(node);
            }
        }
        bars
    }

    fn width(&self, node: NodeId) -> f64 {
        (WIDTH - 2.0 * MARGIN) * self.totals[node] / self.totals[ROOT]
    }

    fn class(&self, node: NodeId) -> &'static str {
        let node = self.tree.node(node);
        let is_call = |call: &&Call| {
            let caller = &self.frames[self.tree.node(node.parent).key];
            (&caller.owner, &caller.method) == (&call.caller.owner, &call.caller.method)
                && self.frames[node.key].source_name() == call.callee.source_name()
        };
        if self.users[node.key] {
            "user"
        } else if node.parent != ROOT && self.hot.iter().any(is_call) {
            "hot"
        } else {
            "library"
        }
    }
}

fn label(frame: &Frame, name: &str) -> String {
    match &frame.body {
        Body::Lambda => format!("{name} (lambda)"),
        Body::LocalFunction(local) => format!("{name}.{local}"),
        _ => name.to_owned(),
    }
}

fn escape(text: &str) -> String {
    let is_forbidden = |it: char| it.is_control() || matches!(it, '\u{FFFE}' | '\u{FFFF}');
    let text = text.replace(is_forbidden, "\u{FFFD}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
