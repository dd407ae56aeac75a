//! Job objects in place of process groups, and the console's handler in place of signals.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{Child, Command};

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::core::BOOL;

/// Its processes end when it is closed, which happens however restitch ends.
pub(super) struct Job(OwnedHandle);

impl Job {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: both pointers may be null.
        let handle = unsafe { CreateJobObjectW(std::ptr::null(), std::ptr::null()) };
        checked((!handle.is_null()).into())?;
        // SAFETY: the handle is new, and nothing else closes it.
        let job = Self(unsafe { OwnedHandle::from_raw_handle(handle) });
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` is the structure of that class, and has that size.
        checked(unsafe {
            SetInformationJobObject(handle, class, (&raw const limits).cast(), size)
        })?;
        Ok(job)
    }

    /// What the program starts once it has joined is in the job too.
    pub(super) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut child = command.spawn()?;
        // SAFETY: both handles are open.
        let joined = checked(unsafe {
            AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle())
        });
        match joined {
            // One that has already ended cannot join.
            Err(error) if child.try_wait()?.is_none() => child.kill().and(Err(error)),
            _ => Ok(child),
        }
    }

    /// Only the lower 32 bits of a handle count.
    pub(super) fn id(&self) -> u32 {
        self.0.as_raw_handle() as usize as u32
    }
}

pub(super) fn end_group(job: u32) {
    // SAFETY: a group's leftover is cleared before its job is closed.
    unsafe { TerminateJobObject(job as usize as _, 1) };
}

pub(super) fn watch_signals() {
    /// Runs on a thread of its own. After `FALSE`, the default handler ends the process.
    unsafe extern "system" fn on_interrupt(_event: u32) -> BOOL {
        std::mem::forget(super::clear_all());
        0
    }
    // SAFETY: the handler is a plain function, which outlives the process's threads.
    unsafe { SetConsoleCtrlHandler(Some(on_interrupt), 1) };
}

fn checked(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
