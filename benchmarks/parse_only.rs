//! Parses every Java and C# file below a folder and does nothing else: the baseline of `speed.py`.

use std::error::Error;

use restitch_core::{Language, SourceFile};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("name a folder")?;
    let mut lines = 0;
    for entry in ignore::Walk::new(folder) {
        let path = entry?.into_path();
        let name = path.to_string_lossy();
        if path.is_file()
            && Language::of_path(&name).is_some()
            && let Ok(source) = SourceFile::decode(&name, &std::fs::read(&path)?)
        {
            restitch_syntax::parse_only(&source);
            lines += u64::from(source.line_count());
        }
    }
    println!("{lines}");
    Ok(())
}
