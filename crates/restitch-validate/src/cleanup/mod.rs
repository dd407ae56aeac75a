//! Ends child processes and removes scratch folders, also when a signal ends restitch.

#[cfg(windows)]
mod windows;

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{fs, io, thread, time::Duration};

#[cfg(windows)]
use self::windows::{end_group, watch_signals};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static WATCH: Once = Once::new();
static PENDING: Mutex<Vec<Leftover>> = Mutex::new(Vec::new());

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leftover {
    ProcessGroup(u32),
    Folder(PathBuf),
}

/// Clears its leftover when dropped.
pub(crate) struct Guard(Leftover);

/// Makes something and registers it as one step, so that no signal falls between the two.
pub(crate) fn guarded<T, E>(
    make: impl FnOnce() -> Result<(T, Leftover), E>,
) -> Result<(T, Guard), E> {
    WATCH.call_once(watch_signals);
    let mut pending = pending();
    let (made, leftover) = make()?;
    pending.push(leftover.clone());
    Ok((made, Guard(leftover)))
}

/// Runs `work` to its end before a signal can end the process. It must start no process.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    WATCH.call_once(watch_signals);
    let _held = pending();
    work()
}

/// A program with all that it starts. They end when this is dropped, or when restitch is killed.
pub(crate) struct Group {
    guard: Option<Guard>,
    watchdog: Option<Child>,
    #[cfg(windows)]
    _job: windows::Job,
}

impl Group {
    #[cfg(unix)]
    pub(crate) fn start(mut command: Command) -> io::Result<(Child, Self)> {
        use std::os::unix::process::CommandExt;
        use std::process::Stdio;

        // The watchdog leads the group. Its input closes however this process ends.
        let (watchdog, guard) = guarded(|| {
            let mut watchdog = Command::new("/bin/sh");
            watchdog.args(["-c", "read -r _; kill -s KILL 0"]).env_clear().process_group(0);
            let watchdog = watchdog
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?;
            let leftover = Leftover::ProcessGroup(watchdog.id());
            io::Result::Ok((watchdog, leftover))
        })?;
        command.process_group(watchdog.id() as i32);
        let group = Self { guard: Some(guard), watchdog: Some(watchdog) };
        // Under the lock, so that nothing starts once a signal is ending restitch.
        let child = {
            let _pending = pending();
            command.spawn()
        };
        Ok((child?, group))
    }

    /// A process id would not do: it is reused once the program ends, while what that started lives on.
    #[cfg(windows)]
    pub(crate) fn start(mut command: Command) -> io::Result<(Child, Self)> {
        let ((child, job), guard) = guarded(|| {
            let job = windows::Job::new()?;
            let (child, leftover) = (job.spawn(&mut command)?, Leftover::ProcessGroup(job.id()));
            io::Result::Ok(((child, job), leftover))
        })?;
        Ok((child, Self { guard: Some(guard), watchdog: None, _job: job }))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        drop(self.guard.take());
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.wait();
        }
    }
}

pub(crate) fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.clear();
        pending().retain(|leftover| *leftover != self.0);
    }
}

fn pending() -> MutexGuard<'static, Vec<Leftover>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a process that is being ended. The lock is to be held to the end, so that nothing new starts.
fn clear_all() -> MutexGuard<'static, Vec<Leftover>> {
    INTERRUPTED.store(true, Ordering::SeqCst);
    let mut pending = pending();
    // Processes go before folders.
    pending.sort();
    pending.iter().for_each(Leftover::clear);
    pending
}

impl Leftover {
    fn clear(&self) {
        match self {
            Self::ProcessGroup(leader) => end_group(*leader),
            Self::Folder(folder) => remove(folder),
        }
    }
}

/// Tries again, since a dying process may still write, and builds leave read-only folders.
pub(crate) fn remove(folder: &Path) {
    for _ in 0..3 {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            return;
        }
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_dir()) {
            crate::files::make_writable(entry.path());
        }
        thread::sleep(Duration::from_millis(100));
    }
}

#[cfg(unix)]
fn end_group(leader: u32) {
    // SAFETY: `killpg` touches no memory, and the group is one that this process started.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}

#[cfg(unix)]
fn watch_signals() {
    use libc::{SIGHUP, SIGINT, SIGTERM};

    // Under `nohup` a hang-up must stay ignored.
    let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let watched = [SIGINT, SIGTERM].into_iter().chain(hang_up);
    let Ok(mut signals) = signal_hook::iterator::Signals::new(watched) else { return };
    thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        let _held = clear_all();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
}

#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
