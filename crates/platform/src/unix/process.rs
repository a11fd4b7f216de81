//! This process, and talking to others.

use std::io::{self, PipeReader};
use std::path::Path;

use nix::unistd::{User, getuid};
use rustix::process::{Pid, Resource, getrlimit, test_kill_process};
use tokio::io::AsyncRead;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

/// What runs a command line that is added to it.
pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];

pub fn user_name() -> Option<String> {
    std::env::var("USER").ok().filter(|name| !name.is_empty()).or_else(|| Some(User::from_uid(getuid()).ok()??.name))
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// In bytes, if it is limited.
pub fn address_space() -> Option<u64> {
    getrlimit(Resource::As).current
}

/// Whether it is certain that no process has this number.
pub fn is_absent(pid: i32) -> bool {
    pid > 0 && Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

/// From now on, a request to end this process calls `handler` instead. Call it inside a runtime.
pub fn catch_interrupts(handler: impl Fn() + Copy + Send + 'static) {
    for mut signals in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().flat_map(signal) {
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                handler();
            }
        });
    }
}

pub async fn connect_socket(path: impl AsRef<Path>) -> io::Result<UnixStream> {
    UnixStream::connect(path).await
}

pub fn read_pipe(reader: PipeReader) -> io::Result<impl AsyncRead + Unpin> {
    pipe::Receiver::from_owned_fd(reader.into())
}

/// Plugins ignore interrupts and a closed standard input, so nothing else would end them after a `kill -9`.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only the child can ask for its parent-death signal, between fork and exec")]
pub fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
    let parent = getpid();
    let hook = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // We may have died before the signal was set.
        if getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the hook makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(hook) };
}

#[cfg(not(target_os = "linux"))]
pub fn die_with_parent(_: &mut Command) {}
