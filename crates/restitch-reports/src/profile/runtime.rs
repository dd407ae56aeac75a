//! The frames of the two runtimes that are no work of the program. A name matches by its start.

use super::Frame;

/// Where a thread sleeps or blocks, as (type, method). Native code has no type.
const WAITS: &[(&str, &str)] = &[
    // .NET
    ("Monitor", "Wait"),
    ("Monitor", "ObjWait"),
    ("WaitHandle", "Wait"),
    ("WaitSubsystem", "Wait"),
    ("WaitSubsystem", "Sleep"),
    ("LowLevelLifoSemaphore", "Wait"),
    ("LowLevelMonitor", "Wait"),
    ("ManualResetEventSlim", "Wait"),
    ("SemaphoreSlim", "WaitUntilCountOrTimeout"),
    ("Thread", "Sleep"),
    ("Thread", "Join"),
    ("SocketAsyncEngine", "EventLoop"),
    ("IOCompletionPoller", "Poll"),
    ("Socket", "Poll"),
    ("Socket", "Select"),
    ("Socket", "Accept"),
    ("Socket", "Receive"),
    ("Console", "Read"),
    ("RunningInstance", "TryReadEvent"),
    ("Sys", "Poll"),
    ("Sys", "Wait"),
    ("Sys", "ReadStdin"),
    // Java
    ("Object", "wait"),
    ("Thread", "sleep"),
    ("Unsafe", "park"),
    ("LockSupport", "park"),
    ("Reference", "waitForReferencePendingList"),
    ("EPoll", "wait"),
    ("EPollArrayWrapper", "epollWait"),
    ("Native", "epollWait"),
    ("KQueue", "poll"),
    ("WEPoll", "wait"),
    ("Net", "poll"),
    ("Net", "accept"),
    ("PlainSocketImpl", "socketAccept"),
    ("SocketInputStream", "socketRead"),
    ("ProcessHandleImpl", "waitForProcessExit"),
    // Native code, with its leading underscores dropped
    ("", "pthread_cond_"),
    ("", "futex_"),
    ("", "epoll_wait"),
    ("", "epoll_pwait"),
    ("", "nanosleep"),
    ("", "clock_nanosleep"),
    ("", "psynch_cvwait"),
    // Leaves that TraceEvent adds
    ("", "AWAIT_TIME"),
    ("", "BLOCKED_TIME"),
];

/// Types whose methods compilers call on the program's behalf, so that no line of it names them.
const HELPERS: &[&str] = &[
    "System.Runtime.CompilerServices.Async",
    "System.Runtime.CompilerServices.CastHelpers",
    "System.Runtime.CompilerServices.Configured",
    "System.Runtime.CompilerServices.GenericsHelpers",
    "System.Runtime.CompilerServices.InitHelpers",
    "System.Runtime.CompilerServices.StaticsHelpers",
    "System.Runtime.CompilerServices.TaskAwaiter",
    "System.Runtime.CompilerServices.ValueTaskAwaiter",
    "System.Runtime.CompilerServices.VirtualDispatchHelpers",
    "java.lang.invoke.MethodHandleNatives",
];

/// Types that only pass a call on.
const GLUE: &[&str] = &[
    "java.lang.invoke.LambdaForm",
    "java.lang.invoke.Invokers",
    "java.lang.invoke.DirectMethodHandle",
    "java.lang.invoke.DelegatingMethodHandle",
];

impl Frame {
    pub(super) fn is_wait(&self) -> bool {
        let method = self.method.trim_start_matches('_');
        let is_platform = ["System.", "Interop", "java.", "jdk.", "sun.", "io.netty."]
            .iter()
            .any(|namespace| self.owner.starts_with(namespace));
        (is_platform || self.owner.is_empty())
            && !method.ends_with("Async")
            && WAITS.iter().any(|(ty, start)| self.type_name() == *ty && method.starts_with(start))
    }

    /// Whether a line of source could be what calls it.
    pub(super) fn is_callable(&self) -> bool {
        !self.owner.is_empty()
            && !HELPERS.iter().any(|helper| self.owner.starts_with(helper))
            && !self.method.starts_with("PollGC")
    }

    pub(super) fn is_glue(&self) -> bool {
        self.owner.contains("$$")
            || GLUE.iter().any(|glue| self.owner.starts_with(glue))
            || self.owner.is_empty() && self.method.ends_with("table stub")
    }
}
