//! SpotBugs' and FindBugs' XML, with or without messages.

use restitch_core::limits::{MAX_XML_NESTING, xml_nests_too_deep};
use roxmltree::{Document, Node};

use super::{Place, Report, ReportError, Reported, Step, Subject, position, simple_name};
use crate::Frame;

pub(super) fn read(text: &str) -> Result<Report, ReportError> {
    let malformed = |cause| ReportError::Malformed { format: "SpotBugs XML", cause };
    if !text.contains("<BugCollection") {
        return Err(ReportError::UnknownFormat);
    }
    if xml_nests_too_deep(text) {
        return Err(malformed(format!("elements nest more than {MAX_XML_NESTING} deep")));
    }
    let document = Document::parse(text).map_err(|error| match error {
        roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode => {
            ReportError::CutOff(error.to_string())
        }
        _ => malformed(error.to_string()),
    })?;
    let root = document.root_element();
    if !root.has_tag_name("BugCollection") {
        return Err(ReportError::UnknownFormat);
    }
    // Maven's older `spotbugs.xml` has the same root, and would otherwise read as clean.
    if children(root, "file").next().is_some() {
        return Err(malformed(
            "this is Maven's site format; use target/spotbugsXml.xml".to_owned(),
        ));
    }
    let summary = children(root, "FindBugsSummary").next();
    // The count is also 0 when one run writes several formats, so bugs outweigh it.
    let no_classes = summary.is_some_and(|it| it.attribute("total_classes") == Some("0"));
    if no_classes && children(root, "BugInstance").next().is_none() {
        return Err(ReportError::NoAnalysis);
    }
    let folders = children(root, "Project").flat_map(|project| children(project, "SrcDir"));
    let analysed = summary.into_iter().flat_map(|summary| children(summary, "FileStats"));
    let analysed: Vec<_> =
        analysed.filter_map(|it| it.attribute("path")).map(str::to_owned).collect();
    // A bug with `last` is kept only as history.
    let bugs = children(root, "BugInstance").filter(|bug| !bug.has_attribute("last"));
    Ok(Report {
        results: bugs.map(convert).collect(),
        source_folders: folders.filter_map(|folder| folder.text()).map(str::to_owned).collect(),
        analysed_files: Some(analysed).filter(|files| !files.is_empty()),
        ..Report::default()
    })
}

fn convert(bug: Node) -> Reported {
    let rule = bug.attribute("type").unwrap_or("unknown-rule");
    let line = primary(bug, "SourceLine");
    // A bug in a whole method, field or class may have no line of its own.
    let enclosing = ["Method", "Field", "Class"].into_iter().filter_map(|tag| primary(bug, tag));
    let lines = line.into_iter().chain(enclosing.flat_map(|it| children(it, "SourceLine")));
    let places: Vec<Place> = lines.filter_map(place).collect();
    let related = children(bug, "SourceLine").filter(|other| Some(*other) != line);
    let steps = related.filter_map(|other| {
        let message = text_of(other, "Message").unwrap_or(Step::RELATED).to_owned();
        Some(Step { place: place(other)?, message })
    });
    let message = text_of(bug, "LongMessage").or_else(|| text_of(bug, "ShortMessage"));
    Reported {
        tool: "SpotBugs".to_owned(),
        rule: rule.to_owned(),
        categories: bug.attribute("category").map(str::to_owned).into_iter().collect(),
        message: message.unwrap_or(rule).to_owned(),
        place: places.iter().find(|place| place.line.is_some()).or(places.first()).cloned(),
        method: primary(bug, "Method").and_then(method),
        subjects: Some(subject(bug)).filter(|it| *it != Subject::default()).into_iter().collect(),
        trace: steps.collect(),
        suppressed: false,
    }
}

fn subject(bug: Node) -> Subject {
    let with_role = |tag, role| children(bug, tag).find(|it| it.attribute("role") == Some(role));
    let variables = children(bug, "LocalVariable").chain(children(bug, "Field"));
    let name = variables.filter_map(|it| it.attribute("name")).find(|name| *name != "?");
    let ty = with_role("Type", "TYPE_CLOSEIT").and_then(|ty| ty.attribute("descriptor"));
    Subject {
        name: name.map(str::to_owned),
        returned_by: with_role("Method", "METHOD_RETURN_VALUE_OF").and_then(method_name),
        passed_to: with_role("Method", "METHOD_CALLED").and_then(method_name),
        ty: ty.map(|ty| simple_name(ty.trim_end_matches(';')).to_owned()),
        origin_line: None,
    }
}

fn method(element: Node) -> Option<Frame> {
    Some(Frame::java(element.attribute("classname")?, element.attribute("name")?))
}

fn method_name(element: Node) -> Option<String> {
    Some(method(element)?.source_name().to_owned())
}

fn place(line: Node) -> Option<Place> {
    let number = |name| position(line.attribute(name)?.parse().ok());
    let path = line.attribute("sourcepath").or(line.attribute("sourcefile"))?.to_owned();
    Some(Place { path, line: number("start"), end_line: number("end"), ..Place::default() })
}

fn primary<'a, 'input>(bug: Node<'a, 'input>, tag: &'static str) -> Option<Node<'a, 'input>> {
    let marked = children(bug, tag).find(|child| child.attribute("primary") == Some("true"));
    marked.or_else(|| children(bug, tag).next())
}

fn text_of<'a>(node: Node<'a, '_>, tag: &'static str) -> Option<&'a str> {
    children(node, tag).next()?.text()
}

fn children<'a, 'input>(
    node: Node<'a, 'input>,
    tag: &'static str,
) -> impl Iterator<Item = Node<'a, 'input>> {
    node.children().filter(move |child| child.has_tag_name(tag))
}
