//! What mining adds to a base: whose each fix is, where it came from, and which commits were read.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rusqlite::{OptionalExtension, params};
use rustc_hash::FxHashSet;

use crate::store::{COLUMNS, Inserted, entry_of, own_shelf};
use crate::words::hash;
use crate::{Error, FullEntry, Provenance, Store, Writer, schema};

/// A commit that need not be analysed again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MinedCommit {
    pub id: String,
    /// The fingerprints of the findings that it brought in.
    pub introduced: Vec<String>,
}

impl Store {
    /// In the order in which they were added.
    pub fn for_each_full<E: From<Error>>(
        &self,
        mut visit: impl FnMut(FullEntry) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut last = 0;
        // A row at a time: a lock that a slow `visit` held would stop every writer.
        while let Some((id, entry)) = self.full_entry_after(last)? {
            visit(entry)?;
            last = id;
        }
        Ok(())
    }

    /// `pass` names a way of mining; each has its own list.
    pub fn mined(&self, pass: &str, commit: &str) -> Result<Option<MinedCommit>, Error> {
        if !self.has_history()? {
            return Ok(None);
        }
        let sql = "SELECT introduced FROM commits WHERE pass = ? AND id = ?";
        let mut select = self.connection.prepare_cached(sql)?;
        let found = select.query_row([pass, commit], |row| row.get::<_, String>(0)).optional()?;
        Ok(found.map(|introduced| MinedCommit::new(commit, &introduced)))
    }

    pub(crate) fn for_each_mined(
        &self,
        mut visit: impl FnMut(&str, &MinedCommit) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.has_history()? {
            return Ok(());
        }
        let mut select = self.connection.prepare("SELECT pass, id, introduced FROM commits")?;
        let mut rows = select.query_map([], |row| <(String, String, String)>::try_from(row))?;
        rows.try_for_each(|row| {
            let (pass, id, introduced) = row?;
            visit(&pass, &MinedCommit::new(&id, &introduced))
        })
    }

    pub(crate) fn own_among(
        &self,
        ids: impl Iterator<Item = u32>,
    ) -> Result<FxHashSet<u32>, Error> {
        if !self.has_history()? {
            return Ok(FxHashSet::default());
        }
        let sql = "SELECT fix FROM own WHERE fix IN (SELECT value FROM json_each(?))";
        let mut select = self.connection.prepare_cached(sql)?;
        let ids = serde_json::Value::from_iter(ids).to_string();
        Ok(select.query_map([ids], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// The first format had none of these tables.
    fn has_history(&self) -> Result<bool, Error> {
        Ok(schema::format_of(&self.connection)? > Some(1))
    }

    fn full_entry_after(&self, last: u32) -> Result<Option<(u32, FullEntry)>, Error> {
        let sql = format!("SELECT {COLUMNS}, id FROM fixes WHERE id > ? ORDER BY id LIMIT 1");
        let mut select = self.connection.prepare_cached(&sql)?;
        let row = select.query_row([last], |row| Ok((row.get("id")?, entry_of(row)?)));
        let Some((id, entry)) = row.optional()? else { return Ok(None) };
        let own = !self.own_among([id].into_iter())?.is_empty();
        Ok(Some((id, FullEntry { entry, own, provenance: self.provenance_of(id)? })))
    }

    fn provenance_of(&self, id: u32) -> Result<Option<Provenance>, Error> {
        if !self.has_history()? {
            return Ok(None);
        }
        let mut select = self.connection.prepare_cached(
            "SELECT json, old.deflated, new.deflated FROM provenance
             JOIN files old ON old.digest = before JOIN files new ON new.digest = after
             WHERE fix = ?",
        )?;
        let row = select.query_row([id], |row| <(String, Vec<u8>, Vec<u8>)>::try_from(row));
        let Some((json, before, after)) = row.optional()? else { return Ok(None) };
        let (file_before, file_after) = (inflate(&before)?, inflate(&after)?);
        let rest = serde_json::from_str(&json).map_err(damaged)?;
        Ok(Some(Provenance { file_before, file_after, ..rest }))
    }
}

impl Writer<'_> {
    /// Like [`Self::add`]. The fix that a duplicate repeats becomes the team's own if that is.
    pub fn add_full(&mut self, full: &FullEntry) -> Result<bool, Error> {
        let Inserted { id, key, is_new } = self.insert(&full.entry)?;
        if full.own && self.change.execute("INSERT OR IGNORE INTO own VALUES (?)", [id])? > 0 {
            let shelf = own_shelf(full.entry.language, full.entry.kind);
            self.postings.add(&self.change, shelf, &key, id)?;
        }
        if let Some(mut provenance) = full.provenance.clone().filter(|_| is_new) {
            let before = self.add_file(&std::mem::take(&mut provenance.file_before))?;
            let after = self.add_file(&std::mem::take(&mut provenance.file_after))?;
            let row = params![id, serde_json::json!(provenance).to_string(), before, after];
            self.change.execute("INSERT INTO provenance VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(is_new)
    }

    pub fn add_mined(&mut self, pass: &str, commit: &MinedCommit) -> Result<(), Error> {
        let mut insert = self.change.prepare_cached(
            "INSERT INTO commits VALUES (?, ?, ?) ON CONFLICT DO UPDATE
             SET introduced = excluded.introduced WHERE introduced != excluded.introduced",
        )?;
        insert.execute([pass, &commit.id, &commit.introduced.join(" ")])?;
        Ok(())
    }

    /// The fixes of one commit share their files.
    fn add_file(&self, text: &str) -> Result<i64, Error> {
        let digest = hash([text]);
        let mut select = self.change.prepare_cached("SELECT 1 FROM files WHERE digest = ?")?;
        if !select.exists([digest])? {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
            let deflated = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
            let row = params![digest, deflated.map_err(damaged)?];
            self.change.execute("INSERT INTO files VALUES (?, ?)", row)?;
        }
        Ok(digest)
    }
}

impl MinedCommit {
    fn new(id: &str, introduced: &str) -> Self {
        let introduced = introduced.split_whitespace().map(String::from).collect();
        Self { id: id.to_owned(), introduced }
    }
}

fn inflate(deflated: &[u8]) -> Result<String, Error> {
    let mut text = String::new();
    DeflateDecoder::new(deflated).read_to_string(&mut text).map_err(damaged)?;
    Ok(text)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Sqlite(format!("the record of a fix is damaged: {cause}"))
}
