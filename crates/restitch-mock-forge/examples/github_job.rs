//! Serves a repository's branch `feature` as a pull request on GitHub, for tests written in shell.
//! It prints a job's variables and an empty line, and ends when its input does.

use std::{env, io};

use restitch_mock_forge::{Kind, MockForge, Repository};

fn main() -> io::Result<()> {
    let source = env::args().nth(1).expect("usage: github_job REPOSITORY");
    let repository = Repository::with_branch(&[], &[]);
    repository.git(&["fetch", "--update-head-ok", &source, "+main:main", "+feature:feature"]);
    let forge = MockForge::start(Kind::GitHub, &repository);
    for (name, value) in forge.variables() {
        println!("{name}={value}");
    }
    println!();
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
