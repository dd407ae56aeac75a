//! The SQLite file.

use std::path::Path;
use std::time::Duration;

use restitch_core::{Kind, Language};
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, Row, Transaction, TransactionBehavior, params};
use serde::Serialize;

use crate::schema::{self, FORMAT};
use crate::sparse::Postings;
use crate::words::hash;
use crate::{Entry, Error, Hit, obfuscate};

pub(crate) const COLUMNS: &str = "language, kind, rule, project, origin, message, before, after";

/// How long to wait for another run's write, which for an import lasts as long as it does.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Store {
    pub(crate) connection: Connection,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Count {
    pub language: Language,
    pub kind: Kind,
    pub fixes: u32,
    pub projects: u32,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.is_file() {
            return Err(Error::Missing(path.to_owned()));
        }
        Self::at(path, false)
    }

    pub fn open_or_create(path: &Path) -> Result<Self, Error> {
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(|error| Error::Open { path: path.to_owned(), cause: error.to_string() })?;
        Self::at(path, true)
    }

    pub fn in_memory(entries: impl IntoIterator<Item = Entry>) -> Result<Self, Error> {
        let mut store = Self { connection: Connection::open_in_memory()? };
        store.write(|writer| {
            entries.into_iter().try_for_each(|entry| writer.add(&entry).map(drop))
        })?;
        Ok(store)
    }

    fn at(path: &Path, may_create: bool) -> Result<Self, Error> {
        let open = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(PATIENCE)?;
            Ok((schema::format_of(&connection)?, Self { connection }))
        };
        let path = path.to_owned();
        match open() {
            // A first run that was killed leaves an empty file.
            Ok((Some(0), _)) if !may_create => Self::in_memory([]),
            Ok((Some(0), mut store)) => store.write(|_| Ok(())).map(|()| store),
            Ok((Some(1..=FORMAT), store)) => Ok(store),
            Ok((Some(found), _)) => Err(Error::Newer { path, found }),
            Ok((None, _)) => Err(Error::Foreign(path)),
            Err(rusqlite::Error::SqliteFailure(error, _))
                if error.code == ErrorCode::NotADatabase =>
            {
                Err(Error::Foreign(path))
            }
            Err(error) => Err(Error::Open { path, cause: error.to_string() }),
        }
    }

    /// Stores all that `fill` adds, or none of it.
    pub fn write<T, E: From<Error>>(
        &mut self,
        fill: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let change = self.connection.transaction_with_behavior(TransactionBehavior::Immediate);
        let mut writer =
            Writer { change: change.map_err(Error::from)?, postings: Postings::default() };
        schema::upgrade(&writer.change).map_err(Error::from)?;
        let result = fill(&mut writer)?;
        writer.postings.flush(&writer.change)?;
        writer.change.commit().map_err(Error::from)?;
        Ok(result)
    }

    pub fn counts(&self) -> Result<Vec<Count>, Error> {
        let mut select = self.connection.prepare(
            "SELECT language, kind, count(*), count(DISTINCT project) FROM fixes GROUP BY 1, 2",
        )?;
        let counts = select.query_map([], |row| {
            let (language, kind) = shelf_of(row)?;
            Ok(Count { language, kind, fixes: row.get(2)?, projects: row.get(3)? })
        })?;
        let mut counts: Vec<Count> = counts.collect::<Result<_, _>>()?;
        counts.sort_by_key(|count| (count.language, count.kind));
        Ok(counts)
    }

    /// In the order in which they were added.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        let select = self.connection.prepare(&format!("SELECT {COLUMNS} FROM fixes ORDER BY id"));
        let mut select = select.map_err(Error::from)?;
        let mut entries = select.query_map([], entry_of).map_err(Error::from)?;
        entries.try_for_each(|entry| visit(entry.map_err(Error::from)?))
    }

    pub fn fixes_of(&self, kind: Kind) -> Result<Vec<Entry>, Error> {
        let mut select = self
            .connection
            .prepare(&format!("SELECT {COLUMNS} FROM fixes WHERE kind = ? ORDER BY id"))?;
        Ok(select.query_map([kind.name()], entry_of)?.collect::<Result<_, _>>()?)
    }

    /// The best `limit` of `scored` at or over `threshold`: the team's own first, and of equals
    /// the older.
    pub(crate) fn best(
        &self,
        mut scored: Vec<(u32, f32)>,
        threshold: f32,
        limit: usize,
    ) -> Result<Vec<Hit>, Error> {
        scored.retain(|&(_, similarity)| similarity >= threshold);
        let own = self.own_among(scored.iter().map(|&(id, _)| id))?;
        let is_other = |id| !own.contains(&id);
        scored.sort_by(|a, b| {
            is_other(a.0).cmp(&is_other(b.0)).then(b.1.total_cmp(&a.1)).then(a.0.cmp(&b.0))
        });
        let mut select =
            self.connection.prepare_cached(&format!("SELECT {COLUMNS} FROM fixes WHERE id = ?"))?;
        let hits = scored.into_iter().take(limit);
        hits.map(|(id, similarity)| {
            Ok(Hit { similarity, own: !is_other(id), entry: select.query_row([id], entry_of)? })
        })
        .collect()
    }
}

pub struct Writer<'a> {
    pub(crate) change: Transaction<'a>,
    pub(crate) postings: Postings,
}

impl Writer<'_> {
    /// Returns false for a duplicate: the same change to the same code, names and layout aside.
    pub fn add(&mut self, entry: &Entry) -> Result<bool, Error> {
        Ok(self.insert(entry)?.is_new)
    }

    pub(crate) fn insert(&mut self, entry: &Entry) -> Result<Inserted, Error> {
        let Entry { language, kind, rule, project, origin, message, before, after } = entry;
        let shelf = shelf(*language, *kind);
        let key = obfuscate(*language, before);
        // Obfuscated together, the two keep what was renamed between them.
        let pair = obfuscate(*language, &format!("{before}\n=>\n{after}"));
        let digest = hash([shelf[0], shelf[1], &pair]);
        let mut insert = self.change.prepare_cached(&format!(
            "INSERT OR IGNORE INTO fixes (digest, key, {COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?)"
        ))?;
        let row =
            params![digest, key, shelf[0], shelf[1], rule, project, origin, message, before, after];
        let is_new = insert.execute(row)? > 0;
        let mut select =
            self.change.prepare_cached("SELECT id, key FROM fixes WHERE digest = ?")?;
        let (id, key): (u32, String) =
            select.query_row([digest], |row| Ok((row.get(0)?, row.get(1)?)))?;
        if is_new {
            self.postings.add(&self.change, shelf, &key, id)?;
        }
        Ok(Inserted { id, key, is_new })
    }
}

/// The row that holds a fix, or the one that it repeats.
pub(crate) struct Inserted {
    pub(crate) id: u32,
    pub(crate) key: String,
    pub(crate) is_new: bool,
}

/// The stored names of a language and kind. A search never looks beyond one shelf.
pub(crate) type Shelf = [&'static str; 2];

pub(crate) fn shelf(language: Language, kind: Kind) -> Shelf {
    [language.id(), kind.name()]
}

/// The team's own fixes are indexed here a second time, so that no import can crowd them out.
pub(crate) fn own_shelf(language: Language, kind: Kind) -> Shelf {
    match language {
        Language::Java => ["own java", kind.name()],
        Language::CSharp => ["own csharp", kind.name()],
    }
}

fn shelf_of(row: &Row) -> rusqlite::Result<(Language, Kind)> {
    let language =
        if row.get_ref(0)?.as_str()? == "java" { Language::Java } else { Language::CSharp };
    let unknown = || rusqlite::Error::InvalidColumnType(1, "kind".to_owned(), Type::Text);
    Ok((language, Kind::from_name(row.get_ref(1)?.as_str()?).ok_or_else(unknown)?))
}

pub(crate) fn entry_of(row: &Row) -> rusqlite::Result<Entry> {
    let (language, kind) = shelf_of(row)?;
    Ok(Entry {
        language,
        kind,
        rule: row.get(2)?,
        project: row.get(3)?,
        origin: row.get(4)?,
        message: row.get(5)?,
        before: row.get(6)?,
        after: row.get(7)?,
    })
}
