//! Processes that a test did not start itself, but that its own have named.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

/// One process, as opposed to whichever has its pid.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) started: u64,
}

impl Process {
    /// Reads a line of `/proc/PID/stat`. `None` for a zombie.
    pub(crate) fn parse(stat: &str) -> Option<Self> {
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (pid, started) = (stat.split_once(' ')?.0.parse().ok()?, fields.get(19)?.parse().ok()?);
        (fields[0] != "Z").then_some(Self { pid, started })
    }

    pub(crate) fn with_pid(pid: u32) -> Option<Self> {
        Self::parse(&fs::read_to_string(format!("/proc/{pid}/stat")).ok()?)
    }

    pub(crate) fn is_alive(self) -> bool {
        Self::with_pid(self.pid) == Some(self)
    }

    /// Whether it was there to take the signal.
    pub(crate) fn signal(self, name: &str) -> bool {
        let mut kill = Command::new("sh");
        kill.arg("-c").arg(format!("kill -{name} {}", self.pid)).stderr(Stdio::null());
        self.is_alive() && kill.status().unwrap().success()
    }

    /// The detached runner that this tick has started, if it has come so far.
    pub(crate) fn runner(self) -> Option<Self> {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid)).ok()?;
        let mut children = children.split(' ').filter_map(|pid| Self::with_pid(pid.parse().ok()?));
        children.find(|child| child.command_line().contains("pipeline serve"))
    }

    pub(crate) fn command_line(self) -> String {
        fs::read_to_string(format!("/proc/{}/cmdline", self.pid))
            .unwrap_or_default()
            .replace('\0', " ")
    }
}

/// The command lines of the processes that work in a folder.
pub(crate) fn working_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter(|entry| entry.path().join("cwd").read_link().is_ok_and(|at| at.starts_with(folder)))
        .filter_map(|entry| Process::with_pid(entry.file_name().to_str()?.parse().ok()?))
        .map(Process::command_line)
        .collect()
}
