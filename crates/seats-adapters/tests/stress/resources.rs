//! What this process holds, to be compared before and after.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{getpid, set_child_subreaper};

/// For what should happen at once, on however busy a machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Debug, PartialEq)]
pub(crate) struct Resources {
    pub(crate) children: Vec<Process>,
    pub(crate) descriptors: usize,
    pub(crate) threads: usize,
    pub(crate) tasks: usize,
}

impl Resources {
    /// From here on, a process that escapes its run becomes a child of this one, and so is seen.
    pub(crate) fn baseline() -> Self {
        set_child_subreaper(Some(getpid())).unwrap();
        Self::now()
    }

    pub(crate) fn now() -> Self {
        let targets = numbers_in("/proc/self/fd")
            .filter_map(|fd| fs::read_link(format!("/proc/self/fd/{fd}")).ok());
        let (images, others): (Vec<_>, Vec<_>) =
            targets.partition(|target| target.to_string_lossy().contains("seats-keeper"));
        Self {
            children: Process::all().filter(Process::is_child).collect(),
            // The first run opens the keeper's image, which all later ones share.
            descriptors: others.len() + images.len().saturating_sub(1),
            threads: threads(),
            tasks: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
        }
    }

    /// Waits until no more is held than was then. A dropped run is cleared up in the background.
    pub(crate) async fn restored(&self, meanwhile: impl Fn()) {
        let began = Instant::now();
        while Self::now() != *self && began.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_millis(10)).await;
            meanwhile();
        }
        assert_eq!(Self::now(), *self, "something was left over");
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) parent: u32,
    pub(crate) name: String,
    pub(crate) is_zombie: bool,
}

impl Process {
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        let is_zombie = fields.next()? == "Z";
        Some(Self { pid, parent: fields.next()?.parse().ok()?, name: name.to_owned(), is_zombie })
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        numbers_in("/proc").filter_map(Self::of)
    }

    pub(crate) fn is_child(&self) -> bool {
        self.parent == std::process::id()
    }

    pub(crate) fn is_descendant(&self) -> bool {
        self.is_child() || Self::of(self.parent).is_some_and(|parent| parent.is_descendant())
    }
}

/// A listing of `/proc/self/task` can skip a thread while another ends.
fn threads() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let count = status.lines().find_map(|line| line.strip_prefix("Threads:"));
    count.unwrap().trim().parse().unwrap()
}

fn numbers_in(folder: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(folder).unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}
