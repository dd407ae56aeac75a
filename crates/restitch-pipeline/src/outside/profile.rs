use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use restitch_placement::{UserCode, hot_spots};
use restitch_reports::{Frame, Profile, flame_graph};

use super::{Gathered, Sources};
use crate::session::Session;
use crate::write::Artifact;

const DEFAULT_MIN_SHARE: f64 = 0.05;
const MAX_PDB_BYTES: u64 = 256 << 20;

pub(super) fn gather(session: &Session, sources: &Sources, gathered: &mut Gathered) -> Result<()> {
    let user = UserCode::new(&session.engine);
    let is_user = |frame: &Frame| user.contains(frame);
    let min_share = sources.min_share.unwrap_or(DEFAULT_MIN_SHARE);
    let (mut profiles, mut hot) = (Vec::new(), Vec::new());
    for path in &sources.profiles {
        session.setup.observer.status(&format!("reading {}", path.display()));
        let placed = read(session, path).and_then(|profile| {
            let calls = profile.calls(&is_user)?;
            let spots = hot_spots(&session.engine, &user, &calls, min_share);
            if let Some(top) =
                calls.first().filter(|top| spots.calls.is_empty() && top.share < min_share)
            {
                session.setup.observer.note(&format!(
                    "No call in {} reaches --min-share; the largest is {} from {}, at {:.1}%.",
                    path.display(),
                    top.callee,
                    top.caller,
                    top.share * 100.0
                ));
            }
            hot.extend(spots.calls);
            profiles.push((path.file_name().unwrap_or_default().to_string_lossy(), profile));
            Ok(spots.placed)
        });
        gathered.add_file(session, "profile", path, placed);
    }
    if let Some(path) = sources.flame_graph.as_ref().filter(|_| !profiles.is_empty()) {
        let named: Vec<_> = profiles.iter().map(|(name, profile)| (&**name, profile)).collect();
        Artifact::FlameGraph.write(path, flame_graph(&named, &is_user, &hot)?.as_bytes())?;
    }
    Ok(())
}

fn read(session: &Session, path: &Path) -> Result<Profile> {
    let (file, root) = (File::open(path)?, session.setup.layout.root());
    let folder = dunce::canonicalize(path)?.with_file_name("");
    let symbols = |module: &str| {
        let small = |pdb: &PathBuf| {
            pdb.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_PDB_BYTES)
        };
        pdb_paths(module, root, &folder).into_iter().filter(small).flat_map(fs::read).collect()
    };
    Ok(Profile::read(file, &symbols)?)
}

/// Where a module's PDB may lie: beside the profile, or in the project under any tail of the
/// recorded path. That path is the profile's word, so it is never opened as it stands.
fn pdb_paths(module: &str, root: &Path, profile_folder: &Path) -> Vec<PathBuf> {
    let parts: Vec<_> = module.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    let tail = |start: usize| parts[start..].iter().collect::<PathBuf>().with_extension("pdb");
    let in_project = (0..parts.len()).map(|start| (root, tail(start)));
    let beside = parts.len().checked_sub(1).map(|last| (profile_folder, tail(last)));
    let inside = |(folder, tail): (&Path, PathBuf)| {
        dunce::canonicalize(folder.join(tail)).ok().filter(|path| path.starts_with(folder))
    };
    in_project.chain(beside).filter_map(inside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_sought_only_in_the_project_and_beside_the_profile() {
        let folder = restitch_testkit::project(&[
            ("app/bin/A.pdb", ""),
            ("traces/A.pdb", ""),
            ("other/B.pdb", ""),
        ]);
        let top = dunce::canonicalize(folder.path()).unwrap();
        let found = |module: &str| pdb_paths(module, &top.join("app"), &top.join("traces"));
        assert_eq!(
            found(r"C:\ci\bin\A.dll"),
            [top.join("app/bin/A.pdb"), top.join("traces/A.pdb")]
        );
        assert!(found("../other/B.dll").is_empty());
        assert!(found(&top.join("other/B.dll").to_string_lossy()).is_empty());
    }
}
