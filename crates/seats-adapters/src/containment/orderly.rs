//! Asks some of a tree's processes to end, children before their parents.
//!
//! SIGTERM to all at once is not enough. When a shell or a sandbox ends, the CLI or the kernel kills
//! what is left below it, such as a git that was about to remove its lock.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::Target;
use super::handle::Handle;

/// On Linux, each takes a descriptor. The rest end as they would have anyway.
const MOST_TARGETS: usize = 128;

const POLL: Duration = Duration::from_millis(2);
const KILL_WAIT: Duration = Duration::from_secs(1);

/// Sends each target SIGTERM once its children have ended, and returns when all have, or after
/// `patience`. Each target must come after its parent. `paused` do not run meanwhile. Blocks.
pub(crate) fn end_in_order(targets: &[Target], paused: &[Target], patience: Duration) {
    let began = Instant::now();
    let _paused: Vec<_> = paused.iter().take(MOST_TARGETS).filter_map(Paused::new).collect();
    // A shell that is paused cannot go on to its next command when the present one ends.
    let mut waiting: Vec<_> = targets.iter().take(MOST_TARGETS).filter_map(Paused::new).collect();
    let mut ending: Vec<Paused> = Vec::new();
    let mut overdue_at = patience / 2;
    while !(waiting.is_empty() && ending.is_empty()) && began.elapsed() < patience {
        // A child that ignores the signal must leave its parents some of the time.
        if began.elapsed() >= overdue_at {
            ending.iter_mut().for_each(|process| process.holds_parent = false);
            overdue_at += (patience - overdue_at) / 2;
        }
        let holding = waiting.iter().chain(&ending).filter(|process| process.holds_parent);
        let parents: Vec<_> = holding.map(|process| process.target.parent).collect();
        for mut process in waiting.extract_if(.., |process| !parents.contains(&process.target.pid))
        {
            process.terminate();
            ending.push(process);
        }
        std::thread::sleep(POLL);
        ending.retain(|process| process.handle.is_alive());
    }
    waiting.iter_mut().rev().for_each(Paused::terminate);
}

/// Sends each target SIGKILL, and waits a moment for them to be gone. Blocks.
pub(crate) fn kill(targets: &[Target]) {
    let began = Instant::now();
    for targets in targets.chunks(MOST_TARGETS) {
        let mut handles: Vec<_> = targets.iter().filter_map(Handle::open).collect();
        handles.retain(|handle| handle.signal(Signal::KILL));
        while handles.iter().any(Handle::is_alive) && began.elapsed() < KILL_WAIT {
            std::thread::sleep(POLL);
        }
    }
}

/// A process that was sent SIGSTOP. It is resumed when this is dropped, at the latest.
struct Paused {
    target: Target,
    handle: Handle,
    is_resumed: bool,
    holds_parent: bool,
}

impl Paused {
    fn new(target: &Target) -> Option<Self> {
        let handle = Handle::open(target)?;
        let is_paused = handle.signal(Signal::STOP);
        is_paused.then(|| Self { target: *target, handle, is_resumed: false, holds_parent: true })
    }

    fn terminate(&mut self) {
        self.handle.signal(Signal::TERM);
        self.resume();
    }

    fn resume(&mut self) {
        if !std::mem::replace(&mut self.is_resumed, true) {
            self.handle.signal(Signal::CONT);
        }
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.resume();
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command, Stdio};

    use super::*;

    fn target(pid: i32) -> Target {
        Target::of(pid, &crate::containment::table::stat(pid).unwrap())
    }

    /// Starts a script that prints a pid once it is ready.
    fn start(script: &str) -> (Child, Target) {
        let mut child =
            Command::new("sh").args(["-c", script]).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        (child, target(line.trim().parse().unwrap()))
    }

    #[test]
    fn a_later_process_with_the_same_pid_is_left_alone() {
        let (mut child, found) = start("echo $$; exec sleep 60");
        let earlier = Target { started: found.started - 1, ..found };
        end_in_order(&[earlier], &[], Duration::from_secs(60));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
    }

    #[test]
    fn a_child_that_ignores_the_signal_does_not_shelter_its_parent() {
        let (mut parent, child) = start(r#"sh -c 'trap "" TERM; echo $$; exec sleep 60'; :"#);
        let stubborn = Handle::open(&child).unwrap();
        end_in_order(&[target(child.parent), child], &[], Duration::from_millis(200));
        assert_eq!(parent.wait().unwrap().signal(), Some(libc::SIGTERM));
        assert!(stubborn.is_alive() && stubborn.signal(Signal::KILL));
    }
}
