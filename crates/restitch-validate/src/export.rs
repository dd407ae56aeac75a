//! Compiles a version of the project into a folder of its own, for a runtime to load.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use restitch_core::Language;

use crate::baseline::Workbench;
use crate::process::Command;
use crate::scratch::copy_folder;
use crate::steps::{self, CLASS_PATH_FILE, Step, loose};
use crate::{Error, FileChange, excerpt, files};

/// What one step of the build makes of some of the sources.
#[derive(Debug, Clone)]
pub struct Program {
    pub language: Language,
    pub files: Vec<String>,
    /// The class path, or the folder of assemblies. The error is the compiler's.
    pub path: Result<Vec<PathBuf>, String>,
}

/// Which programs there are depends on the paths of `changes` alone.
pub(crate) fn compile(
    bench: &mut Workbench,
    changes: &[FileChange],
) -> Result<Vec<Program>, Error> {
    let located = changes.iter().map(|change| bench.scratch.locate(&change.path));
    let located = located.collect::<Result<Vec<_>, _>>()?;
    let mut plan = bench.plan(&located)?;
    // The user's command may prepare the copy, but does not say where its output lies.
    if bench.options.build_command.is_some() {
        plan = bench.plan_of(steps::detect(&bench.scratch.layout, &located))?;
    }
    let (mut left, mut programs) = (Vec::from_iter(changes.iter().zip(&located)), Vec::new());
    let program = |own: &[(&FileChange, &PathBuf)], path| {
        let files: Vec<_> = own.iter().map(|(change, _)| change.path.clone()).collect();
        Language::of_path(&files[0]).map(|language| Program { language, files, path })
    };
    for step in &plan.working {
        let own: Vec<_> = left.extract_if(.., |(_, file)| step.covers(file)).collect();
        if !own.is_empty() {
            programs.extend(program(&own, export(bench, &**step, changes)?));
        }
    }
    for file in left {
        programs.extend(plan.problem(file.1).and_then(|problem| program(&[file], Err(problem))));
    }
    Ok(programs)
}

fn export(
    bench: &mut Workbench,
    step: &dyn Step,
    changes: &[FileChange],
) -> Result<Result<Vec<PathBuf>, String>, Error> {
    let output = new_folder(bench)?;
    let is_built_by_tool = step.system().is_some();
    let libraries = if is_built_by_tool { class_path(bench, step)? } else { step.libraries() };
    bench.lay(changes)?;
    bench.options.report(&format!("compiling {}, to run it", step.name()));
    let command = if is_built_by_tool {
        // Maven and Gradle take long to start, and all else is compiled already.
        let edited = bench.kept.iter().chain(changes).map(|it| bench.scratch.locate(&it.path));
        let mut edited = edited.collect::<Result<BTreeSet<_>, _>>()?;
        edited.retain(|file| files::has_extension(file, &["java"]) && step.covers(file));
        loose::javac(edited, BTreeSet::new(), libraries.clone(), &output)
    } else {
        bench.built.clear();
        step.export(&output)
    };
    Ok(run(bench, command)?.map(|()| [vec![output], libraries].concat()))
}

/// One file that needs nothing of the project. Gives the folder of its classes or its assembly.
pub(crate) fn compile_alone(
    bench: &mut Workbench,
    name: &str,
    text: &str,
) -> Result<Result<PathBuf, String>, Error> {
    let output = new_folder(bench)?;
    let file = output.join(name);
    fs::write(&file, text).map_err(Error::io("write", &file))?;
    let command = match Language::of_path(name) {
        Some(Language::Java) | None => {
            loose::javac([file].into(), BTreeSet::new(), Vec::new(), &output)
        }
        Some(Language::CSharp) => loose::csc([file].into(), true, &output),
    };
    Ok(run(bench, command)?.map(|()| output))
}

fn run(bench: &Workbench, command: io::Result<Command>) -> Result<Result<(), String>, Error> {
    let output = match command {
        Ok(command) => bench.scratch.run(command, bench.options.time_limit)?,
        Err(error) => return Ok(Err(error.to_string())),
    };
    Ok(if output.success() { Ok(()) } else { Err(excerpt::of(&output)) })
}

fn new_folder(bench: &Workbench) -> Result<PathBuf, Error> {
    let work = &bench.scratch.layout.work;
    Ok(tempfile::tempdir_in(work).map_err(Error::io("make a folder in", work))?.keep())
}

/// The classes of the untouched project, and its dependencies. Later builds leave them alone.
fn class_path(bench: &mut Workbench, step: &dyn Step) -> Result<Vec<PathBuf>, Error> {
    if let Some(known) = bench.class_paths.get(&step.name()) {
        return Ok(known.clone());
    }
    let kept = std::mem::take(&mut bench.kept);
    let laid = bench.lay(&[]);
    bench.kept = kept;
    laid?;
    bench.options.report(&format!("listing the class path of {}", step.name()));
    let (copies, tree) = (new_folder(bench)?, bench.scratch.layout.tree.clone());
    // If it fails, the compiler will name what is missing.
    let _ = run(bench, step.export(&copies))?;
    let mut entries: Vec<PathBuf> = Vec::new();
    for list in files::find(&tree, &["classpath"]).iter().filter(|it| it.ends_with(CLASS_PATH_FILE))
    {
        let own = files::folder_of(list).join("classes");
        for entry in [own].into_iter().chain(env::split_paths(files::text(list).trim())) {
            if entry.exists() && !entries.contains(&entry) {
                entries.push(entry);
            }
        }
    }
    for (number, entry) in entries.iter_mut().enumerate().filter(|it| it.1.starts_with(&tree)) {
        let copy = copies.join(format!("{number}-{}", files::name_of(entry)));
        copy_folder(entry, &copy).map_err(Error::io("copy", Path::new(entry)))?;
        *entry = copy;
    }
    bench.class_paths.insert(step.name(), entries.clone());
    Ok(entries)
}
