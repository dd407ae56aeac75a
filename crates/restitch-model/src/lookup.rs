//! The questions about the project that a model or an agent may ask.

use serde::Deserialize;

use crate::index::{Declaration, Index};
use crate::listing::{Excerpt, Listing, Section};

/// A name that fits more declarations has to be qualified.
const MOST_MEANINGS: usize = 6;
const MOST_LINES: u32 = 200;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    what: Aspect,
    name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Aspect {
    Definition,
    Callers,
    Writers,
    Uses,
    Lines,
}

impl Lookup {
    /// From words such as `callers Orders.label`.
    pub(crate) fn parse(words: &str) -> Option<Self> {
        let (what, name) = words.trim().split_once(' ')?;
        let what = serde_json::from_value(what.to_lowercase().into()).ok()?;
        Some(Self { what, name: name.trim().trim_matches('`').to_owned() })
    }

    /// The code that was asked for, in about `tokens`, or why there is none.
    pub fn answer(&self, index: &dyn Index, tokens: usize) -> Result<String, String> {
        self.answer_in(&mut Listing::default(), index, tokens)
    }

    pub(crate) fn answer_in(
        &self,
        listing: &mut Listing,
        index: &dyn Index,
        tokens: usize,
    ) -> Result<String, String> {
        let sections = match self.what {
            Aspect::Lines => vec![self.lines(listing, index)?],
            Aspect::Definition => {
                let found = self.declarations(index)?;
                let excerpts = found.iter().map(|it| Excerpt::definition(it, &[]));
                vec![Section::new(&format!("Definition of {}", self.name), excerpts)]
            }
            Aspect::Callers | Aspect::Writers | Aspect::Uses => {
                self.declarations(index)?.iter().flat_map(|it| self.references(it, index)).collect()
            }
        };
        // What one section leaves is the next one's.
        let mut text = String::new();
        for (done, section) in sections.iter().enumerate() {
            let room = tokens.saturating_sub(crate::estimate_tokens(&text));
            text += &listing.show(section, room / (sections.len() - done));
        }
        Ok(text)
    }

    fn declarations(&self, index: &dyn Index) -> Result<Vec<Declaration>, String> {
        let (name, found) = (&self.name, index.declarations(&self.name));
        match found.len() {
            0 => Err(format!("the project's sources do not declare `{name}`")),
            many if many > MOST_MEANINGS && !name.contains('.') => {
                let some: Vec<_> =
                    found.iter().take(MOST_MEANINGS).map(Declaration::name).collect();
                Err(format!("`{name}` has {many} meanings; name one, such as {}", some.join(", ")))
            }
            _ => Ok(found.into_iter().take(MOST_MEANINGS).collect()),
        }
    }

    fn references(&self, of: &Declaration, index: &dyn Index) -> Vec<Section> {
        let references = index.references(of);
        match self.what {
            _ if !of.is_field() => vec![Section::callers(of, &references)],
            Aspect::Writers => vec![Section::writers(of, &references)],
            _ => vec![Section::writers(of, &references), Section::readers(of, &references)],
        }
    }

    fn lines(&self, listing: &Listing, index: &dyn Index) -> Result<Section, String> {
        let (name, first, last) =
            line_span(&self.name).ok_or("write the lines as in `Orders.java:10-40`")?;
        let file = index.file(listing.paths(name).next().unwrap_or(name));
        let file =
            file.ok_or_else(|| format!("`{name}` is not the name of just one source file"))?;
        let count = file.source.line_count();
        if first > count {
            return Err(format!("{name} has {count} lines"));
        }
        let excerpt = Excerpt::lines(&file, first..=last.min(count).min(first + MOST_LINES));
        Ok(Section::new(&format!("Lines of {name}"), [excerpt]))
    }
}

/// Reads `File.java:10` and `File.java:10-40`.
pub(crate) fn line_span(text: &str) -> Option<(&str, u32, u32)> {
    let (name, lines) = text.rsplit_once(':')?;
    let (first, last) = lines.split_once(['-', '–']).unwrap_or((lines, lines));
    let (first, last) = (first.parse().ok()?, last.parse().ok()?);
    (1 <= first && first <= last).then_some((name, first, last))
}
