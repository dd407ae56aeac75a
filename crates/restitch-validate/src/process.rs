//! Runs other programs: with a time limit, without secrets, and leaving no child behind.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

pub use crate::cleanup::uninterrupted;
use crate::cleanup::{self, Group};
use crate::secrets::SECRETS;

const CMD: &str = "cmd";

/// Of a longer stream only the end is kept.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error("`{program}` was not found: install it, or put it on PATH")]
    NotFound { program: String },
    #[error("cannot run `{program}`: {cause}")]
    Io { program: String, cause: io::Error },
}

#[derive(Debug, Clone, Default)]
pub struct Output {
    /// None if a signal or the time limit ended the program.
    pub code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Output {
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    /// Standard output, then standard error.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.stdout.trim_end(), self.stderr).trim().to_owned()
    }
}

#[derive(Debug, Clone)]
pub struct Command {
    program: OsString,
    arguments: Vec<OsString>,
    folder: Option<PathBuf>,
    variables: Vec<(OsString, Option<OsString>)>,
    time_limit: Duration,
}

impl Command {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            program: program.as_ref().to_owned(),
            arguments: Vec::new(),
            folder: None,
            variables: Vec::new(),
            time_limit: crate::Options::default().time_limit,
        }
    }

    /// A command line for the system's shell.
    pub fn shell(line: &str) -> Self {
        match cfg!(windows) {
            // With /S, `cmd` takes off the outer quotes and reads the rest as it was typed.
            true => Self::new(CMD).args(["/D", "/S", "/C", &format!("\"{line}\"")]),
            false => Self::new("/bin/sh").args(["-c", line]),
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder = Some(folder.as_ref().to_owned());
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().to_owned(), None));
        self
    }

    /// The same command, given as the last arguments of another program.
    pub(crate) fn through(mut self, program: PathBuf, options: Vec<&OsStr>) -> Self {
        let inner = std::mem::replace(&mut self.program, program.into());
        self.arguments.splice(..0, options.into_iter().map(OsStr::to_owned).chain([inner]));
        self
    }

    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Waits for the program, then ends whatever it left running in its process group.
    pub fn run(&self) -> Result<Output, Error> {
        let start = Instant::now();
        let (mut child, group) = Group::start(self.prepare()).map_err(|cause| self.error(cause))?;
        let (stdout, stderr) = (Capture::of(child.stdout.take()), Capture::of(child.stderr.take()));
        let (sender, exit) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait()));
        let status = exit.recv_timeout(self.time_limit).ok();
        let elapsed = start.elapsed();
        drop(group);
        if interrupted() {
            return Err(Error::Interrupted);
        }
        let status = status.transpose().map_err(|cause| self.error(cause))?;
        Ok(Output {
            code: status.and_then(|status| status.code()),
            timed_out: status.is_none(),
            stdout: stdout.finish(),
            stderr: stderr.finish(),
            elapsed,
        })
    }

    /// Starts a program that answers lines with lines. The time limit does not apply.
    pub fn start(&self) -> Result<Conversation, Error> {
        let mut command = self.prepare();
        command.stdin(Stdio::piped());
        let (mut child, group) = Group::start(command).map_err(|cause| self.error(cause))?;
        let (stdout, (sender, lines)) = (child.stdout.take(), mpsc::sync_channel(1));
        thread::spawn(move || {
            let (mut stdout, mut line) = (BufReader::new(stdout?), Vec::new());
            while let Ok(1..) =
                (&mut stdout).take(MAX_OUTPUT_BYTES as u64).read_until(b'\n', &mut line)
            {
                sender.send(String::from_utf8_lossy(&line).into_owned()).ok()?;
                line.clear();
            }
            Some(())
        });
        let errors = Some(Capture::of(child.stderr.take()));
        Ok(Conversation { child, lines, errors, group: Some(group) })
    }

    fn prepare(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.program);
        for argument in &self.arguments {
            // `cmd` does not undo the quoting that other programs expect.
            #[cfg(windows)]
            if self.program == CMD {
                std::os::windows::process::CommandExt::raw_arg(&mut command, argument);
                continue;
            }
            command.arg(argument);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &self.folder {
            command.current_dir(folder).env("PWD", folder);
        }
        for name in &SECRETS.withheld {
            command.env_remove(name);
        }
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    fn error(&self, cause: io::Error) -> Error {
        let program = self.program.to_string_lossy().into_owned();
        let folder_exists = self.folder.as_deref().is_none_or(Path::exists);
        match cause.kind() {
            io::ErrorKind::NotFound if folder_exists => Error::NotFound { program },
            _ => Error::Io { program, cause },
        }
    }
}

impl From<std::process::Command> for Command {
    fn from(command: std::process::Command) -> Self {
        let variables =
            command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into)));
        Self {
            folder: command.get_current_dir().map(Path::to_owned),
            variables: variables.collect(),
            ..Self::new(command.get_program()).args(command.get_args())
        }
    }
}

/// A running program. It ends, with all that it started, when this is dropped.
pub struct Conversation {
    child: Child,
    lines: mpsc::Receiver<String>,
    errors: Option<Capture>,
    group: Option<Group>,
}

impl Conversation {
    /// If the program has ended, [`Self::hear`] will tell.
    pub fn say(&mut self, line: &str) {
        let _ =
            self.child.stdin.as_mut().map(|input| input.write_all(format!("{line}\n").as_bytes()));
    }

    /// Its next line of output.
    pub fn hear(&self, deadline: Instant) -> Result<String, mpsc::RecvTimeoutError> {
        let left = deadline.checked_duration_since(Instant::now());
        self.lines.recv_timeout(left.ok_or(mpsc::RecvTimeoutError::Timeout)?)
    }

    /// Ends it, and gives its standard error.
    pub fn finish(mut self) -> String {
        drop(self.group.take());
        self.errors.take().map(Capture::finish).unwrap_or_default()
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        drop(self.group.take());
        let _ = self.child.wait();
    }
}

/// Whether Ctrl-C or another signal is ending restitch.
pub fn interrupted() -> bool {
    cleanup::interrupted()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ".bat"] } else { &[""] };
    env::split_paths(&env::var_os("PATH")?)
        .flat_map(|folder| endings.iter().map(move |end| folder.join(format!("{name}{end}"))))
        .find(|path| crate::files::is_executable(path))
        .and_then(|path| std::path::absolute(path).ok())
}

/// Drains a pipe on a thread of its own, so that the child never blocks on it.
struct Capture {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    closed: mpsc::Receiver<()>,
}

impl Capture {
    fn of(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(VecDeque::new()));
        let (sender, closed) = mpsc::channel();
        let shared = Arc::clone(&bytes);
        thread::spawn(move || {
            let mut pipe = pipe?;
            let mut chunk = [0; 16 << 10];
            while let Ok(count @ 1..) = pipe.read(&mut chunk) {
                let mut bytes = shared.lock().ok()?;
                bytes.extend(&chunk[..count]);
                let excess = bytes.len().saturating_sub(MAX_OUTPUT_BYTES);
                bytes.drain(..excess);
            }
            sender.send(()).ok()
        });
        Self { bytes, closed }
    }

    fn finish(self) -> String {
        // A daemon that left the process group may hold the pipe open for good.
        let _ = self.closed.recv_timeout(Duration::from_secs(5));
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let is_cut = bytes.len() == MAX_OUTPUT_BYTES;
        let text = String::from_utf8_lossy(bytes.make_contiguous());
        // A line without its start could hold the end of a secret.
        text.split_once('\n').filter(|_| is_cut).map_or(&*text, |(_, rest)| rest).to_owned()
    }
}
