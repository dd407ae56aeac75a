use rustc_hash::FxHashMap;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("it is not among the project's source files")]
    NotFound,
    #[error("it lies outside the project")]
    Outside,
    #[error("it could be any of {}", .0.join(", "))]
    Ambiguous(Vec<String>),
}

/// Finds the file that another tool, perhaps on another machine, means by a path. Every answer is
/// one of the files it was given, so no path can lead out of the project.
pub struct PathIndex<'a> {
    roots: Vec<String>,
    by_name: FxHashMap<String, Vec<&'a str>>,
}

impl<'a> PathIndex<'a> {
    /// `roots` are the absolute paths of the project and its copies; `files` are relative to them.
    pub fn new(roots: Vec<String>, files: impl IntoIterator<Item = &'a str>) -> Self {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for file in files {
            let name = file.rsplit('/').next().unwrap_or(file);
            by_name.entry(name.to_lowercase()).or_default().push(file);
        }
        Self { roots, by_name }
    }

    /// As [`Self::resolve`], with folders that may tell like-named files apart.
    pub fn resolve_under(&self, folders: &[String], path: &str) -> Result<&'a str, PathError> {
        let unqualified = self.resolve(path);
        if !matches!(unqualified, Err(PathError::Ambiguous(_))) {
            return unqualified;
        }
        let qualified = folders.iter().map(|folder| self.resolve(&format!("{folder}/{path}")));
        only(qualified.flatten().collect()).or(unqualified)
    }

    pub fn resolve(&self, path: &str) -> Result<&'a str, PathError> {
        let foreign = Foreign::parse(path);
        let name = foreign.parts.last().map(|name| name.to_lowercase()).unwrap_or_default();
        let named = self.by_name.get(&name).map_or(&[][..], Vec::as_slice);
        let matches = named.iter().map(|file| foreign.compare(file)).filter(|it| it.shared > 0);
        let matches: Vec<Match> = matches.collect();
        let all = |keep: &dyn Fn(&Match) -> bool| {
            only(matches.iter().filter(|it| keep(it)).map(|it| it.file).collect())
        };
        let length = foreign.parts.len();

        if foreign.climbs {
            // A report written from a subfolder; one name alone would prove nothing.
            return all(&|it| it.shared == length && length > 1).or(Err(PathError::Outside));
        }
        if let Some(depth) = self.depth_in_root(&foreign) {
            return all(&|it| it.whole && it.shared == depth);
        }
        if !foreign.absolute
            && let Ok(exact) = all(&|it| it.whole && it.shared == length)
        {
            return Ok(exact);
        }
        let fits = |it: &Match| foreign.absolute || it.whole || it.shared == length;
        let rank = |it: &Match| (it.shared, it.whole);
        let best = matches.iter().filter(|it| fits(it)).map(rank).max();
        all(&|it| fits(it) && Some(rank(it)) == best)
    }

    /// How many of the path's parts lie below one of the roots, if it starts with one.
    fn depth_in_root(&self, foreign: &Foreign) -> Option<usize> {
        let roots = self.roots.iter().map(|root| Foreign::parse(root).parts);
        let inside = roots.filter(|root| foreign.absolute && foreign.parts.starts_with(root));
        inside.map(|root| foreign.parts.len() - root.len()).min()
    }
}

fn only(mut files: Vec<&str>) -> Result<&str, PathError> {
    files.sort_unstable();
    files.dedup();
    match files[..] {
        [] => Err(PathError::NotFound),
        [file] => Ok(file),
        _ => Err(PathError::Ambiguous(files.into_iter().map(str::to_owned).collect())),
    }
}

struct Match<'a> {
    file: &'a str,
    /// How many parts the two paths share at their ends.
    shared: usize,
    /// Those are all the parts of `file`.
    whole: bool,
}

struct Foreign<'p> {
    parts: Vec<&'p str>,
    absolute: bool,
    /// It starts with `..`, which `parts` leaves out.
    climbs: bool,
    from_windows: bool,
}

impl<'p> Foreign<'p> {
    fn parse(path: &'p str) -> Self {
        let has_drive = matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', ..]);
        let absolute = has_drive || path.starts_with(['/', '\\']);
        let (mut parts, mut climbs) = (Vec::new(), false);
        for part in path.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." => climbs |= parts.pop().is_none() && !absolute,
                _ => parts.push(part),
            }
        }
        Self { parts, absolute, climbs, from_windows: has_drive || path.contains('\\') }
    }

    fn compare<'a>(&self, file: &'a str) -> Match<'a> {
        let same = |(ours, theirs): &(&str, &&str)| {
            ours == *theirs || self.from_windows && ours.to_lowercase() == theirs.to_lowercase()
        };
        let shared = file.rsplit('/').zip(self.parts.iter().rev()).take_while(same).count();
        Match { file, shared, whole: shared == file.split('/').count() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index() -> PathIndex<'static> {
        let files = [
            "Orders.cs",
            "Web/Orders.cs",
            "a/src/demo/Cart.java",
            "b/src/demo/Cart.java",
            "b/src/demo/Shop.java",
        ];
        PathIndex::new(vec!["/home/me/shop".to_owned()], files)
    }

    #[test]
    fn finds_paths_of_this_and_other_machines() {
        for (path, file) in [
            ("Orders.cs", "Orders.cs"),
            ("./Web/../Orders.cs", "Orders.cs"),
            ("/home/me/shop/Web/Orders.cs", "Web/Orders.cs"),
            ("/ci/build/Orders.cs", "Orders.cs"),
            ("/ci/build/Web/Orders.cs", "Web/Orders.cs"),
            (r"D:\a\shop\web\orders.cs", "Web/Orders.cs"),
            ("demo/Shop.java", "b/src/demo/Shop.java"),
            ("shop/a/src/demo/Cart.java", "a/src/demo/Cart.java"),
            ("../Web/Orders.cs", "Web/Orders.cs"),
        ] {
            assert_eq!(index().resolve(path), Ok(file), "{path}");
        }
    }

    #[test]
    fn refuses_other_files_of_the_same_name() {
        for (path, error) in [
            ("other/Shop.java", PathError::NotFound),
            ("/home/me/shop/obj/Orders.cs", PathError::NotFound),
            ("web/orders.cs", PathError::NotFound),
            ("", PathError::NotFound),
            ("../Orders.cs", PathError::Outside),
            ("Web/../../secret/Orders.cs", PathError::Outside),
        ] {
            assert_eq!(index().resolve(path), Err(error), "{path}");
        }
    }

    #[test]
    fn only_a_source_folder_settles_an_ambiguous_path() {
        let both = vec!["a/src/demo/Cart.java".to_owned(), "b/src/demo/Cart.java".to_owned()];
        assert_eq!(index().resolve("demo/Cart.java"), Err(PathError::Ambiguous(both)));
        let folders = ["/ci/b/src".to_owned()];
        assert_eq!(index().resolve_under(&folders, "demo/Cart.java"), Ok("b/src/demo/Cart.java"));
    }
}
