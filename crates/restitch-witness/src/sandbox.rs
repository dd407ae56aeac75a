//! Confines code that runs on made-up input, with bubblewrap: no network, no variable of the
//! user's, no new process, limited memory, and of the disk only what it must read.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use restitch_validate::process::{Command, find_program};
use tempfile::NamedTempFile;

use crate::Error;

/// The one writable folder. It lies in memory, and ends with the process.
pub(crate) const SCRATCH: &str = "/scratch";
const SCRATCH_BYTES: usize = 64 << 20;
/// For the heap, thread stacks and the runtime together.
const MEMORY_KIB: usize = 2 << 20;

/// What any program needs to start.
const SYSTEM: &[&str] = &[
    "/etc/ld.so.cache",
    "/lib",
    "/lib64",
    "/nix/store",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/zoneinfo",
];

pub(crate) struct Sandbox {
    bubblewrap: PathBuf,
    filter: NamedTempFile,
}

impl Sandbox {
    /// Fails unless a confined program really starts.
    pub(crate) fn new() -> Result<Self, Error> {
        let find = |name| {
            find_program(name).ok_or_else(|| Error::NoSandbox(format!("`{name}` is not on PATH")))
        };
        let bubblewrap = find("bwrap")?;
        let filter = filter_file().map_err(|error| Error::NoSandbox(error.to_string()))?;
        let (sandbox, trial) = (Self { bubblewrap, filter }, find("true")?);
        let command = sandbox.command(&trial, std::slice::from_ref(&trial), &[]);
        match command.time_limit(Duration::from_secs(60)).run() {
            Ok(output) if output.success() => Ok(sandbox),
            Ok(output) => Err(Error::NoSandbox(output.text())),
            Err(error) => Err(Error::NoSandbox(error.to_string())),
        }
    }

    /// Runs `program` in [`SCRATCH`]. Its own arguments may be added.
    pub(crate) fn command(
        &self,
        program: &Path,
        readable: &[PathBuf],
        variables: &[(&str, &str)],
    ) -> Command {
        // Bubblewrap sets no limits, and takes its filter as an open file.
        let start = format!(r#"ulimit -c 0 && ulimit -d {MEMORY_KIB} && exec "$@" 3<"$0""#);
        let mut command = Command::shell(&start).args([self.filter.path(), &self.bubblewrap]);
        command = command.args(["--unshare-all", "--die-with-parent", "--new-session"]);
        // As the first process, the program has no other whose environment it could read.
        command = command.args(["--as-pid-1", "--cap-drop", "ALL", "--seccomp", "3", "--clearenv"]);
        for (name, value) in [("HOME", SCRATCH), ("LANG", "C.UTF-8")].iter().chain(variables) {
            command = command.args(["--setenv", name, value]);
        }
        for path in SYSTEM.iter().map(Path::new).chain(readable.iter().map(PathBuf::as_path)) {
            command = command.arg("--ro-bind-try").args([path, path]);
        }
        command
            .args(["--proc", "/proc", "--dev", "/dev"])
            .args(["--size", &SCRATCH_BYTES.to_string(), "--tmpfs", SCRATCH, "--chdir", SCRATCH])
            .args(["/proc", "/dev", "/"].into_iter().flat_map(|path| ["--remount-ro", path]))
            .arg(program)
    }
}

/// A seccomp filter that refuses new processes, and allows threads. A limit on their number would
/// not bind root.
#[cfg(target_os = "linux")]
fn filter_file() -> Result<NamedTempFile, Box<dyn std::error::Error>> {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    let thread = SeccompCmpOp::MaskedEq(libc::CLONE_THREAD as u64);
    let is_process = SeccompCondition::new(0, SeccompCmpArgLen::Dword, thread, 0)?;
    let rules = [
        (libc::SYS_clone, vec![SeccompRule::new(vec![is_process])?]),
        // A filter cannot read its flags. Refused as unknown, it makes the C library use `clone`.
        (libc::SYS_clone3, Vec::new()),
        (libc::SYS_unshare, Vec::new()),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_fork, Vec::new()),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_vfork, Vec::new()),
    ];
    let (refuse, machine) =
        (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into()?);
    let program: BpfProgram =
        SeccompFilter::new(rules.into(), SeccompAction::Allow, refuse, machine)?.try_into()?;
    let bytes = program
        .iter()
        .flat_map(|it| [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat());
    let file = NamedTempFile::new()?;
    fs::write(&file, Vec::from_iter(bytes))?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn filter_file() -> Result<NamedTempFile, Box<dyn std::error::Error>> {
    Err("it runs on Linux only".into())
}
