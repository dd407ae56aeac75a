use std::path::PathBuf;

use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no knowledge base at {}; `restitch kb import` makes one", .0.display())]
    Missing(PathBuf),
    #[error("{} is not a restitch knowledge base; name another file with --kb", .0.display())]
    Foreign(PathBuf),
    #[error("{} has format {found}, and this restitch reads {}; upgrade restitch", path.display(), crate::schema::FORMAT)]
    Newer { path: PathBuf, found: i32 },
    #[error("cannot open the knowledge base {}: {cause}", path.display())]
    Open { path: PathBuf, cause: String },
    #[error("the knowledge base failed: {0}")]
    Sqlite(String),
    #[error("cannot import {from}: {cause}")]
    Import { from: String, cause: String },
    #[error("cannot export to {}: {cause}", to.display())]
    Export { to: PathBuf, cause: String },
    #[error("the encoder failed: {0}")]
    Encoder(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let advice = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                "; what it held is safe, so free some space on its disk and run again"
            }
            Some(ErrorCode::DatabaseBusy) => {
                "; run again when the other run that uses it has ended"
            }
            _ => "",
        };
        Self::Sqlite(format!("{error}{advice}"))
    }
}
