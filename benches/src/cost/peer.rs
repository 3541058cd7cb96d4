//! The loop that a host would write for itself, with tokio and a process group.

use std::ffi::OsStr;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::system::signal_group;

pub(super) fn spawn(program: impl AsRef<OsStr>, args: &[&str]) -> io::Result<Child> {
    let mut command = Command::new(program);
    command.args(args).process_group(0).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

/// Reads the child's stdout, and sends SIGTERM to its group after a `window` without any.
pub(super) async fn supervise(mut child: Child, window: Duration) -> io::Result<()> {
    let mut stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut buffer = vec![0; 8192];
    loop {
        match tokio::time::timeout(window, stdout.read(&mut buffer)).await {
            Ok(Ok(1..)) => continue,
            Ok(_) => {}
            Err(_) => signal_group(&child, Signal::TERM),
        }
        return child.wait().await.map(drop);
    }
}
