//! The SQLite file.

use std::path::Path;
use std::time::Duration;

use restitch_core::{Kind, Language};
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, Row, Transaction, TransactionBehavior, params};
use serde::Serialize;

use crate::sparse::Postings;
use crate::words::hash;
use crate::{Entry, Error, Hit, obfuscate};

pub(crate) const FORMAT: i32 = 1;
/// "rstc"
const APPLICATION_ID: i32 = 0x7273_7463;
const COLUMNS: &str = "language, kind, rule, project, origin, message, before, after";
const SCHEMA: &str = "
    CREATE TABLE fixes (
        id INTEGER PRIMARY KEY, digest INTEGER NOT NULL UNIQUE, key TEXT NOT NULL,
        language TEXT NOT NULL, kind TEXT NOT NULL, rule TEXT NOT NULL, project TEXT NOT NULL,
        origin TEXT NOT NULL, message TEXT NOT NULL, before TEXT NOT NULL, after TEXT NOT NULL);
    CREATE INDEX fixes_by_shelf ON fixes (language, kind, project);
    CREATE TABLE terms (term INTEGER PRIMARY KEY, count INTEGER NOT NULL, fixes BLOB NOT NULL);
    CREATE TABLE embeddings (
        encoder TEXT NOT NULL, fix INTEGER NOT NULL REFERENCES fixes, vector BLOB NOT NULL,
        PRIMARY KEY (encoder, fix));";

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
        store.create_if_empty()?;
        store.write(|writer| {
            entries.into_iter().try_for_each(|entry| writer.add(&entry).map(drop))
        })?;
        Ok(store)
    }

    fn at(path: &Path, may_create: bool) -> Result<Self, Error> {
        let open = || {
            let mut store = Self { connection: Connection::open(path)? };
            store.connection.busy_timeout(Duration::from_secs(60))?;
            if may_create {
                store.create_if_empty()?;
            }
            Ok((store.pragma("application_id")?, store.pragma("user_version")?, store))
        };
        let path = path.to_owned();
        match open() {
            Ok((APPLICATION_ID, FORMAT, store)) => Ok(store),
            Ok((APPLICATION_ID, found, _)) => Err(Error::Newer { path, found }),
            Ok(_) => Err(Error::Foreign(path)),
            Err(rusqlite::Error::SqliteFailure(error, _))
                if error.code == ErrorCode::NotADatabase =>
            {
                Err(Error::Foreign(path))
            }
            Err(error) => Err(Error::Open { path, cause: error.to_string() }),
        }
    }

    fn pragma(&self, name: &str) -> rusqlite::Result<i32> {
        self.connection.pragma_query_value(None, name, |row| row.get(0))
    }

    fn create_if_empty(&mut self) -> rusqlite::Result<()> {
        let change = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if change.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
            change.execute_batch(SCHEMA)?;
            change.pragma_update(None, "application_id", APPLICATION_ID)?;
            change.pragma_update(None, "user_version", FORMAT)?;
        }
        change.commit()
    }

    /// Stores all that `fill` adds, or none of it.
    pub fn write<T, E: From<Error>>(
        &mut self,
        fill: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let change = self.connection.transaction_with_behavior(TransactionBehavior::Immediate);
        let mut writer =
            Writer { change: change.map_err(Error::from)?, postings: Postings::default() };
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

    /// The best `limit` of `scored` at or over `threshold`; of equals, the older.
    pub(crate) fn best(
        &self,
        mut scored: Vec<(u32, f32)>,
        threshold: f32,
        limit: usize,
    ) -> Result<Vec<Hit>, Error> {
        scored.retain(|&(_, similarity)| similarity >= threshold);
        scored.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut select =
            self.connection.prepare_cached(&format!("SELECT {COLUMNS} FROM fixes WHERE id = ?"))?;
        let hits = scored.into_iter().take(limit);
        hits.map(|(id, similarity)| {
            Ok(Hit { similarity, entry: select.query_row([id], entry_of)? })
        })
        .collect()
    }
}

pub struct Writer<'a> {
    pub(crate) change: Transaction<'a>,
    postings: Postings,
}

impl Writer<'_> {
    /// Returns false for a duplicate: the same change to the same code, names and layout aside.
    pub fn add(&mut self, entry: &Entry) -> Result<bool, Error> {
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
        if is_new {
            self.postings.add(&self.change, shelf, &key, self.change.last_insert_rowid() as u32)?;
        }
        Ok(is_new)
    }
}

/// The stored names of a language and kind. A search never looks beyond one shelf.
pub(crate) type Shelf = [&'static str; 2];

pub(crate) fn shelf(language: Language, kind: Kind) -> Shelf {
    [if language == Language::Java { "java" } else { "csharp" }, kind.name()]
}

fn shelf_of(row: &Row) -> rusqlite::Result<(Language, Kind)> {
    let language =
        if row.get_ref(0)?.as_str()? == "java" { Language::Java } else { Language::CSharp };
    let unknown = || rusqlite::Error::InvalidColumnType(1, "kind".to_owned(), Type::Text);
    Ok((language, Kind::from_name(row.get_ref(1)?.as_str()?).ok_or_else(unknown)?))
}

fn entry_of(row: &Row) -> rusqlite::Result<Entry> {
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
