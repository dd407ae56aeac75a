//! Embeds every file of `library/`, so that adding facts needs no change to the code.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=library");
    let mut names = Vec::new();
    for entry in fs::read_dir("library")? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    let entry = |name: &String| {
        format!(
            r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/library/{name}"))),"#
        )
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("library.rs"), format!("&[{}]", names.iter().map(entry).collect::<String>()))
}
