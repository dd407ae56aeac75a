//! The tables of each format. A file keeps its format until it is next written.

use rusqlite::Connection;

pub(crate) const FORMAT: i32 = STEPS.len() as i32;
/// "rstc"
const APPLICATION_ID: i32 = 0x7273_7463;

/// What leads from an empty file to each format in turn. Users' files have been through these, so
/// a change is always a new step.
const STEPS: [&str; 2] = [
    "CREATE TABLE fixes (
        id INTEGER PRIMARY KEY, digest INTEGER NOT NULL UNIQUE, key TEXT NOT NULL,
        language TEXT NOT NULL, kind TEXT NOT NULL, rule TEXT NOT NULL, project TEXT NOT NULL,
        origin TEXT NOT NULL, message TEXT NOT NULL, before TEXT NOT NULL, after TEXT NOT NULL);
    CREATE INDEX fixes_by_shelf ON fixes (language, kind, project);
    CREATE TABLE terms (term INTEGER PRIMARY KEY, count INTEGER NOT NULL, fixes BLOB NOT NULL);
    CREATE TABLE embeddings (
        encoder TEXT NOT NULL, fix INTEGER NOT NULL REFERENCES fixes, vector BLOB NOT NULL,
        PRIMARY KEY (encoder, fix));",
    "CREATE TABLE own (fix INTEGER PRIMARY KEY REFERENCES fixes);
    CREATE TABLE files (digest INTEGER PRIMARY KEY, deflated BLOB NOT NULL);
    CREATE TABLE provenance (
        fix INTEGER PRIMARY KEY REFERENCES fixes, json TEXT NOT NULL,
        before INTEGER NOT NULL REFERENCES files, after INTEGER NOT NULL REFERENCES files);
    CREATE TABLE commits (
        pass TEXT NOT NULL, id TEXT NOT NULL, introduced TEXT NOT NULL,
        PRIMARY KEY (pass, id)) WITHOUT ROWID;",
];

/// 0 for an empty file, and `None` for another program's.
pub(crate) fn format_of(connection: &Connection) -> rusqlite::Result<Option<i32>> {
    // One statement sees one state of the file, though another run is creating it.
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let facts = connection.prepare_cached(sql)?.query_row([], |row| row.try_into())?;
    Ok(match facts {
        (APPLICATION_ID, format, _) => Some(format),
        (0, _, 0) => Some(0),
        _ => None,
    })
}

/// To be called within a write, with which it then stands or falls.
pub(crate) fn upgrade(change: &Connection) -> rusqlite::Result<()> {
    let Some(format @ 0..FORMAT) = format_of(change)? else { return Ok(()) };
    STEPS[format as usize..].iter().try_for_each(|step| change.execute_batch(step))?;
    change.pragma_update(None, "application_id", APPLICATION_ID)?;
    change.pragma_update(None, "user_version", FORMAT)
}
