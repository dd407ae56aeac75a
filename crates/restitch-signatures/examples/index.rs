//! Writes the built-in index to standard output. `scripts/signatures` runs it.
//!
//! Each line of input is the path of a binary, then a tab and any packages to limit it to.

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;
use restitch_signatures::{Binary, Classpath, pack};

/// Packages with one of these in their name are not meant for users, or have few.
const UNUSED: [&str; 11] = [
    "internal",
    "Internal",
    "shaded",
    "repackaged",
    "asm",
    "cglib",
    "omg",
    "Intrinsics",
    "incubator",
    "plaf",
    "renderscript",
];

fn main() -> Result<(), Box<dyn Error>> {
    let mut binaries = Vec::new();
    for line in io::stdin().lines() {
        let line = line?;
        let (path, wanted) = line.split_once('\t').unwrap_or((&line, ""));
        let mut binary =
            Binary::open(Path::new(path)).map_err(|error| format!("{path}: {error}"))?;
        binary.retain(|package| {
            let is_listed = wanted.split(' ').any(|pattern| match pattern.strip_suffix('*') {
                Some(prefix) => format!("{package}.").starts_with(prefix),
                None => pattern.is_empty() || pattern == package,
            });
            is_listed && !package.split('.').any(|part| UNUSED.contains(&part))
        });
        binaries.push(binary);
    }
    let classpath = Classpath::of(binaries);
    let packages: Vec<_> = classpath.packages().collect();
    let read = |(at, (language, name))| (language, name, classpath.read(at));
    let types: Vec<_> = packages.into_par_iter().enumerate().map(read).collect();
    Ok(io::stdout().write_all(&pack(types.into_iter()))?)
}
