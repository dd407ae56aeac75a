//! Packages, and where the types of each are to be read when someone asks.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use restitch_core::Language;
use rustc_hash::FxHashSet;
use serde_bytes::Bytes;

use crate::jar::{Entry, Jar};
use crate::model::encode;
use crate::{TypeDef, assembly};

/// Written by `scripts/signatures`.
static INDEX: &[u8] = include_bytes!("../index/signatures.bin");

/// A larger assembly, or a larger file in an archive, is refused.
pub(crate) const MAX_BYTES: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it cannot be read: {}", .0.kind())]
    Io(#[from] std::io::Error),
    #[error("it is damaged: {0}")]
    Archive(#[from] rawzip::Error),
    #[error("it is damaged: {0}")]
    Metadata(#[from] clrmeta::Error),
    #[error("it is damaged, or no .NET assembly")]
    Malformed,
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

#[derive(Debug, Clone)]
enum Part {
    Packed(&'static [u8]),
    Classes(Arc<Jar>, Arc<[Entry]>),
    Types(Arc<[TypeDef]>),
}

/// One jar, Android archive, `ct.sym` or assembly.
#[derive(Debug)]
pub struct Binary {
    language: Language,
    packages: Vec<(String, Part)>,
}

/// In the order of their names, so that a package's position does not depend on who asks first.
#[derive(Debug, Clone, Default)]
pub struct Classpath {
    packages: Vec<(Language, String, Vec<Part>)>,
}

impl Binary {
    /// Of an archive it reads only the list of files.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::from(std::io::ErrorKind::InvalidInput).into());
        }
        let is_assembly = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("dll"));
        contained(|| if is_assembly { Self::assembly(path) } else { Self::jar(path) })
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.packages.retain(|(name, _)| is_wanted(name));
    }

    fn jar(path: &Path) -> Result<Self, ReadError> {
        let jar = Arc::new(Jar::at(path)?);
        let part =
            |(name, entries): (_, Vec<_>)| (name, Part::Classes(jar.clone(), entries.into()));
        let packages = jar.packages()?.into_iter().map(part).collect();
        Ok(Self { language: Language::Java, packages })
    }

    fn assembly(path: &Path) -> Result<Self, ReadError> {
        if path.metadata()?.len() > MAX_BYTES {
            return Err(ReadError::TooLarge);
        }
        let namespaces = assembly::read(&std::fs::read(path)?)?;
        let part = |(name, types): (_, Vec<_>)| (name, Part::Types(types.into()));
        Ok(Self {
            language: Language::CSharp,
            packages: namespaces.into_iter().map(part).collect(),
        })
    }
}

impl Classpath {
    /// Of two binaries that declare a type, the first wins.
    pub fn of(binaries: impl IntoIterator<Item = Binary>) -> Self {
        let mut packages = BTreeMap::<_, Vec<Part>>::new();
        for binary in binaries {
            for (name, part) in binary.packages {
                packages.entry((binary.language, name)).or_default().push(part);
            }
        }
        let packages = packages.into_iter().map(|((language, name), it)| (language, name, it));
        Self { packages: packages.collect() }
    }

    /// `binaries`, and after them the built-in index.
    pub fn with_builtin(binaries: Vec<Binary>) -> Self {
        let index: Vec<(Language, String, &[u8])> =
            postcard::from_bytes(INDEX).expect("an index that `pack` wrote");
        let builtin = index.into_iter().map(|(language, name, packed)| Binary {
            language,
            packages: vec![(name, Part::Packed(packed))],
        });
        // A class loader takes `java.*` from nowhere but the platform, whatever a jar holds.
        let binaries = binaries.into_iter().map(|mut binary| {
            binary.retain(|package| !package.starts_with("java."));
            binary
        });
        let mut classpath = Self::of(binaries.chain(builtin));
        // Old packages such as `System.Runtime` declare a part of the platform, as it once was.
        for (_, name, parts) in &mut classpath.packages {
            if name == "System" || name.starts_with("System.") {
                parts.sort_by_key(|part| !matches!(part, Part::Packed(_)));
            }
        }
        classpath
    }

    pub fn packages(&self) -> impl ExactSizeIterator<Item = (Language, &str)> {
        self.packages.iter().map(|(language, name, _)| (*language, name.as_str()))
    }

    /// The types of the package at this position, by name and then by arity.
    pub fn read(&self, position: usize) -> Vec<TypeDef> {
        let (language, package, parts) = &self.packages[position];
        let mut types: Vec<TypeDef> = parts.iter().flat_map(Part::read).collect();
        let key = |ty: &TypeDef| match language {
            Language::Java => 0,
            Language::CSharp => ty.bounds.len(),
        };
        types.sort_by(|a, b| (&a.name, key(a)).cmp(&(&b.name, key(b))));
        types.dedup_by(|a, b| (&a.name, key(a)) == (&b.name, key(b)));
        drop_hidden(package, &mut types);
        types
    }
}

impl Part {
    fn read(&self) -> Vec<TypeDef> {
        match self {
            Self::Packed(packed) => {
                let mut bytes = Vec::new();
                DeflateDecoder::new(*packed).read_to_end(&mut bytes).expect("a whole index");
                postcard::from_bytes(&bytes).expect("types that `pack` wrote")
            }
            Self::Classes(jar, entries) => jar.read(entries),
            Self::Types(types) => types.to_vec(),
        }
    }
}

/// The index of these packages, each compressed alone so that it can be read alone.
pub fn pack<'a>(packages: impl Iterator<Item = (Language, &'a str, Vec<TypeDef>)>) -> Vec<u8> {
    let compress = |types: &Vec<TypeDef>| {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&encode(types)).and_then(|()| encoder.finish()).expect("memory")
    };
    let packed: Vec<_> = packages
        .filter(|(_, _, types)| !types.is_empty())
        .map(|(language, name, types)| (language, name, compress(&types)))
        .collect();
    encode(&Vec::from_iter(
        packed.iter().map(|(language, name, it)| (language, name, Bytes::new(it))),
    ))
}

/// `StringBuilder` gets its methods from a class that is not public, so such classes stay.
fn drop_hidden(package: &str, types: &mut Vec<TypeDef>) {
    let mut kept = FxHashSet::default();
    let mut pending: Vec<usize> = (0..types.len()).filter(|&at| types[at].is_public).collect();
    while let Some(at) = pending.pop() {
        if kept.insert(at) {
            let above = types[at].supertypes.iter().filter_map(|ty| {
                let name = ty.qualified()?.strip_prefix(package)?.strip_prefix('.')?;
                types.binary_search_by(|it| it.name.as_str().cmp(name)).ok()
            });
            pending.extend(above);
        }
    }
    let mut positions = 0..;
    types.retain(|_| positions.next().is_some_and(|at| kept.contains(&at)));
}

/// The parsers index by what a file says, and may panic on a damaged one.
pub(crate) fn contained<T>(read: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or(Err(ReadError::Malformed))
}
