//! Which process is a run's host, as Linux's `/proc` shows it.
//!
//! A host holds a lock for as long as it lives, and that is all that other systems go by. But a
//! child that it forked can keep the lock after it, and a lock does not show a suspension.

use std::fs;
use std::io::ErrorKind;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

static VIEW: LazyLock<Option<String>> = LazyLock::new(view);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Host {
    /// The other two mean the same only to a process that has the same view.
    view: String,
    pid: u32,
    /// In clock ticks since the boot. It tells the host from a later process with its pid.
    started: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Running,
    Suspended,
    Dead,
}

impl Host {
    pub(super) fn current() -> Option<Self> {
        let Stat { pid, started, .. } = Stat::parse(&fs::read("/proc/self/stat").ok()?)?;
        Some(Self { view: VIEW.clone()?, pid, started })
    }

    /// `None` if it cannot be seen from here, as in another container.
    pub(super) fn life(&self) -> Option<Life> {
        VIEW.as_ref().filter(|view| **view == self.view)?;
        match fs::read(format!("/proc/{}/stat", self.pid)) {
            Ok(stat) => {
                let Stat { started, life, .. } = Stat::parse(&stat)?;
                Some(if started == self.started { life } else { Life::Dead })
            }
            Err(error) => (error.kind() == ErrorKind::NotFound).then_some(Life::Dead),
        }
    }
}

/// The boot, the mount of `/proc`, and the time namespace, which shifts start times.
#[cfg(target_os = "linux")]
fn view() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let mount = std::os::unix::fs::MetadataExt::dev(&fs::metadata("/proc").ok()?);
    let clock = fs::read_link("/proc/self/ns/time").unwrap_or_default();
    Some(format!("{} {mount} {}", boot.trim(), clock.display()))
}

#[cfg(not(target_os = "linux"))]
fn view() -> Option<String> {
    None
}

struct Stat {
    pid: u32,
    life: Life,
    started: u64,
}

impl Stat {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        // The name between the brackets may hold any byte.
        let (pid, rest) = (text.split_once(' ')?.0, text.rsplit_once(')')?.1);
        let fields: Vec<_> = rest.split_whitespace().collect();
        let (state, threads, started) = (*fields.first()?, *fields.get(17)?, fields.get(19)?);
        let life = match state {
            "T" | "t" => Life::Suspended,
            // A process whose first thread has exited is a zombie while its others go on.
            "Z" | "X" if threads == "1" => Life::Dead,
            _ => Life::Running,
        };
        Some(Self { pid: pid.parse().ok()?, life, started: started.parse().ok()? })
    }
}
