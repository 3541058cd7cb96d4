//! What the descriptors of a run's processes lead to, and so who holds the other end of each.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use super::call::Direction;
use super::files;

/// A process with more is unreadable.
const MOST_DESCRIPTORS: usize = 16_384;

/// What a descriptor leads to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Open {
    /// With its inode, and whether this end is for writing.
    Pipe(u64, bool),
    Socket(u64),
    /// Such as `eventpoll`.
    Special(String),
    Path(String),
}

impl Open {
    pub(super) fn parse(link: &str, is_writable: impl FnOnce() -> bool) -> Self {
        let inode = |start| link.strip_prefix(start)?.strip_suffix(']')?.parse().ok();
        match (inode("pipe:["), inode("socket:["), link.strip_prefix("anon_inode:")) {
            (Some(inode), _, _) => Self::Pipe(inode, is_writable()),
            (_, Some(inode), _) => Self::Socket(inode),
            (_, _, Some(kind)) => Self::Special(kind.trim_matches(['[', ']']).to_owned()),
            _ if link.starts_with("pidfd:") => Self::Special("pidfd".to_owned()),
            _ => Self::Path(link.to_owned()),
        }
    }

    /// The end of a pipe that would satisfy a wait in this direction.
    pub(super) fn other_end(inode: u64, direction: Direction) -> Self {
        Self::Pipe(inode, direction == Direction::Read)
    }
}

/// The descriptors of some processes.
#[derive(Default)]
pub(super) struct Table {
    by_number: BTreeMap<(i32, i32), Open>,
    by_target: HashMap<Open, Vec<(i32, i32)>>,
    pub(super) is_incomplete: bool,
}

impl Table {
    fn read(pids: &[i32], deadline: Instant) -> Self {
        let mut table = Self::default();
        for &pid in pids {
            table.is_incomplete |= table.add(pid, deadline).is_none();
        }
        table
    }

    fn add(&mut self, pid: i32, deadline: Instant) -> Option<()> {
        let is_in_time = || (Instant::now() < deadline).then_some(());
        is_in_time()?;
        for number in files::numbered(&format!("/proc/{pid}/fd"), MOST_DESCRIPTORS)? {
            is_in_time()?;
            let path = format!("/proc/{pid}/fd/{number}");
            let Some(link) = files::link(&path) else { continue };
            // The link's own permissions say how it was opened.
            let mode = || fs::symlink_metadata(&path).map_or(0, |it| it.permissions().mode());
            let open = Open::parse(&link, || mode() & 0o200 != 0);
            self.by_target.entry(open.clone()).or_default().push((pid, number));
            self.by_number.insert((pid, number), open);
        }
        Some(())
    }

    pub(super) fn get(&self, pid: i32, number: i32) -> Option<&Open> {
        self.by_number.get(&(pid, number))
    }

    /// The pid and number of each descriptor that leads there.
    pub(super) fn holding(&self, open: &Open) -> &[(i32, i32)] {
        self.by_target.get(open).map_or(&[], Vec::as_slice)
    }

    pub(super) fn holds(&self, open: &Open) -> bool {
        self.by_target.contains_key(open)
    }
}

/// Every process that is known to seats. Those outside the command are read only if needed.
pub(super) struct Holders {
    pub(super) command: Table,
    pub(super) pids: Vec<i32>,
    supervisors: (Vec<i32>, OnceCell<Table>),
    others: (Vec<i32>, OnceCell<Table>),
    deadline: Instant,
}

impl Holders {
    pub(super) fn read(
        command: &[i32],
        supervisors: Vec<i32>,
        others: Vec<i32>,
        deadline: Instant,
    ) -> Self {
        Self {
            command: Table::read(command, deadline),
            pids: command.to_vec(),
            supervisors: (supervisors, OnceCell::new()),
            others: (others, OnceCell::new()),
            deadline,
        }
    }

    /// This process, the keeper, the CLI and its launchers.
    pub(super) fn supervisors(&self) -> &Table {
        self.supervisors.1.get_or_init(|| Table::read(&self.supervisors.0, self.deadline))
    }

    /// The rest of the run, such as other commands.
    pub(super) fn others(&self) -> &Table {
        self.others.1.get_or_init(|| Table::read(&self.others.0, self.deadline))
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Those of the command's other processes that read this one's stdout.
    pub(super) fn readers_of_stdout(&self, pid: i32, parent: i32) -> Vec<i32> {
        match self.command.get(pid, 1) {
            Some(Open::Pipe(inode, _)) => {
                let readers = self.command.holding(&Open::other_end(*inode, Direction::Write));
                readers.iter().map(|(reader, _)| *reader).filter(|reader| *reader != pid).collect()
            }
            // Node reads a child through a pair of sockets.
            own @ Some(Open::Socket(_))
                if self.pids.contains(&parent) && self.command.get(parent, 1) != own =>
            {
                vec![parent]
            }
            _ => Vec::new(),
        }
    }
}

/// What `fdinfo` says of a descriptor.
pub(super) fn details(pid: i32, number: i32) -> Option<String> {
    files::text(&format!("/proc/{pid}/fdinfo/{number}"))
}

/// The rest of each line of those details that starts with this key.
pub(super) fn values<'a>(details: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    details.lines().filter_map(move |line| Some(line.strip_prefix(key)?.trim()))
}
