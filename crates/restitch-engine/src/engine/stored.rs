//! An engine as bytes, from which a later process takes up the work. Only the same program, with the
//! same library, can read them: whoever keeps them names both in the `key`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use rayon::prelude::*;
use restitch_analysis::{Library, StoredAnalysis};
use restitch_core::{Encoding, Language, SourceFile};
use restitch_ir::File;
use serde::{Deserialize, Serialize};

use super::{Engine, Unit, files_of, lower_all};
use crate::{Snapshot, guarded};

/// The whole text is kept, and compared: no time stamp and no hash decides that a file is unchanged.
#[derive(Serialize, Deserialize)]
struct StoredUnit<'a, Tree> {
    path: &'a str,
    encoding: Encoding,
    text: &'a str,
    file: Result<Tree, String>,
}

impl Engine {
    pub fn store(&self, key: &str, out: &mut dyn Write) -> io::Result<()> {
        write_frame(out, &(key, self.units.len()))?;
        for (path, Unit { source, file, .. }) in &self.units {
            let (encoding, text) = (source.encoding(), source.text());
            write_frame(out, &StoredUnit { path, encoding, text, file: file.clone() })?;
        }
        write_frame(out, &self.analysis.stored())
    }

    /// The same as [`Self::new`], with only that done again which differs from the stored engine.
    /// `None` if `bytes` are damaged, or were stored under another key.
    pub fn resume(
        key: &str,
        bytes: Vec<u8>,
        snapshot: &Snapshot,
        library: &Arc<Library>,
    ) -> Option<Self> {
        let (earlier, stored) = guarded(move || read(key, &bytes, snapshot)).ok()??;
        let units = lower_all(snapshot, &earlier);
        let analysis =
            guarded(|| stored.resume(files_of(&earlier), files_of(&units), library.clone()));
        Some(Self {
            affected: units.keys().cloned().collect(),
            snapshot: snapshot.clone(),
            units,
            library: library.clone(),
            analysis: analysis.ok()?,
        })
    }
}

fn read(
    key: &str,
    mut bytes: &[u8],
    snapshot: &Snapshot,
) -> Option<(BTreeMap<String, Unit>, StoredAnalysis)> {
    let (stored_key, count): (&str, usize) = Frame::take(&mut bytes)?.read()?;
    (stored_key == key).then_some(())?;
    let frames: Vec<_> = (0..count).map(|_| Frame::take(&mut bytes)).collect::<Option<_>>()?;
    let analysis = Frame::take(&mut bytes)?;
    let unit = |frame: Frame| {
        let StoredUnit::<File> { path, encoding, text, file } = frame.read()?;
        let same =
            snapshot.source(path).filter(|it| it.encoding() == encoding && it.text() == text);
        let source = match same {
            Some(source) => source.clone(),
            None => {
                Arc::new(SourceFile::new(path, Language::of_path(path)?, encoding, text.into()))
            }
        };
        let file = file.map(|mut file| {
            file.source = source.clone();
            Arc::new(file)
        });
        Some((path.to_owned(), Unit { source, file, checked: Arc::default() }))
    };
    let (units, analysis) =
        rayon::join(|| frames.into_par_iter().map(unit).collect::<Option<_>>(), || analysis.read());
    units.zip(analysis)
}

/// One value, after its length and its checksum.
struct Frame<'a> {
    checksum: u32,
    bytes: &'a [u8],
}

fn write_frame(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_allocvec(value).map_err(io::Error::other)?;
    out.write_all(&u32::try_from(bytes.len()).map_err(io::Error::other)?.to_le_bytes())?;
    out.write_all(&crc32fast::hash(&bytes).to_le_bytes())?;
    out.write_all(&bytes)
}

impl<'a> Frame<'a> {
    fn take(stream: &mut &'a [u8]) -> Option<Self> {
        let (length, rest) = stream.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        *stream = rest;
        Some(Self { checksum: u32::from_le_bytes(*checksum), bytes })
    }

    fn read<T: Deserialize<'a>>(&self) -> Option<T> {
        (crc32fast::hash(self.bytes) == self.checksum)
            .then(|| postcard::from_bytes(self.bytes).ok())?
    }
}
