//! What can make a descriptor ready.

use std::time::Duration;

use super::super::process::{Process, Source, Wait};
use super::call::Direction;
use super::descriptors::{Holders, Open, details, values};
use super::peer;
use super::sockets::{Namespaces, Socket};

/// How deep one `epoll` may be inside others.
const MOST_NESTING: u8 = 3;

pub(super) struct Sources<'a> {
    holders: &'a Holders,
    namespaces: Namespaces,
}

impl<'a> Sources<'a> {
    pub(super) fn new(holders: &'a Holders) -> Self {
        Self { holders, namespaces: Namespaces::default() }
    }

    /// Adds to `wait` whatever is behind this descriptor.
    pub(super) fn add(
        &self,
        process: &Process,
        number: i32,
        direction: Direction,
        wait: &mut Wait,
    ) {
        let is_read = self.try_add(process, (number, direction), wait, 0).is_some();
        if !is_read || self.holders.is_out_of_time() {
            wait.sources.push(Source::Unknown);
        }
    }

    fn try_add(
        &self,
        process: &Process,
        (number, direction): (i32, Direction),
        wait: &mut Wait,
        depth: u8,
    ) -> Option<()> {
        let pid = process.pid;
        let open = self.holders.command.get(pid, number)?;
        let source = match open {
            _ if depth > MOST_NESTING || self.holders.is_out_of_time() => return None,
            Open::Special(kind) if kind == "eventpoll" => {
                let entries = epoll_entries(&details(pid, number)?)?;
                let added =
                    entries.into_iter().map(|it| self.try_add(process, it, wait, depth + 1));
                let failures = added.filter(Option::is_none).count();
                wait.sources.push(if failures == 0 { Source::WakeUp } else { Source::Unknown });
                return Some(());
            }
            Open::Special(kind) if kind == "timerfd" => {
                let time = timer(&details(pid, number)?)?;
                wait.timeout = wait.timeout.into_iter().chain(time).min();
                Source::WakeUp
            }
            Open::Special(kind) => self.special(kind, process, number)?,
            Open::Pipe(inode, _) => {
                self.channel(pid, open, &Open::other_end(*inode, direction), direction)
            }
            Open::Socket(inode) => self.socket(pid, *inode, direction)?,
            Open::Path(path) => {
                self.device(path, pid, number).filter(|_| direction == Direction::Read)?
            }
        };
        wait.sources.push(source);
        Some(())
    }

    fn special(&self, kind: &str, process: &Process, number: i32) -> Option<Source> {
        let details = || details(process.pid, number);
        Some(match kind {
            "eventfd" => Source::WakeUp,
            "inotify" if values(&details()?, "inotify wd:").next().is_some() => Source::Files,
            "inotify" => Source::WakeUp,
            "signalfd" if process.has_children => Source::Child,
            "signalfd" => Source::Signal,
            "pidfd" => {
                let awaited = values(&details()?, "Pid:").next()?.parse().ok()?;
                if self.holders.pids.contains(&awaited) { Source::Child } else { Source::Outside }
            }
            _ => return None,
        })
    }

    /// Of the files that have a path, only terminals are understood. Anyone may open a FIFO.
    fn device(&self, path: &str, pid: i32, number: i32) -> Option<Source> {
        if matches!(path, "/dev/ptmx" | "/dev/pts/ptmx") {
            let index = values(&details(pid, number)?, "tty-index:").next()?.to_owned();
            let is_own = self.holders.command.holds(&Open::Path(format!("/dev/pts/{index}")));
            return Some(if is_own { Source::OwnTerminal } else { Source::Outside });
        }
        // Any other may be a line to another program.
        let is_its_own = || self.is_stdio(&Open::Path(path.to_owned()));
        (path == "/dev/tty" || path.starts_with("/dev/pts/") && is_its_own())
            .then_some(Source::Terminal)
    }

    fn socket(&self, pid: i32, inode: u64, direction: Direction) -> Option<Source> {
        let sockets = self.namespaces.of(pid)?;
        let is_held = |inode| self.holders.command.holds(&Open::Socket(inode));
        let socket = sockets.get(inode);
        match socket {
            Some(Socket::Listener(port)) => return Some(Source::Listener(port)),
            Some(Socket::Accepted) => return Some(Source::Client),
            Some(Socket::Outbound(port)) => return Some(Source::Connection(Some(port))),
            Some(Socket::Other) => return None,
            // A sandbox's stdin is not in the sandbox's table.
            Some(Socket::Local { .. }) | None => {}
        }
        let Some(peer) = peer::of(inode) else {
            // The kernel names no peer in another network namespace, but lists both ends there.
            let is_closed = socket.is_some() && sockets.local().all(is_held);
            let is_alone = |inode| self.is_only_in(pid, &Open::Socket(inode));
            return is_closed.then(|| inside(direction, sockets.local().all(is_alone)));
        };
        let peer = Open::Socket(peer);
        Some(match self.channel(pid, &Open::Socket(inode), &peer, direction) {
            Source::Outside if socket == Some(Socket::Local { is_named: true }) => Source::Client,
            Source::Outside if !self.is_stdio(&Open::Socket(inode)) => Source::Connection(None),
            source => source,
        })
    }

    /// A pipe or a pair of local sockets, by who holds its far end.
    fn channel(&self, pid: i32, near: &Open, far: &Open, direction: Direction) -> Source {
        let (command, supervisors) = (&self.holders.command, self.holders.supervisors());
        if command.is_incomplete {
            return Source::Unknown;
        }
        if self.holders.others().holds(far) {
            return Source::Outside;
        }
        let is_stdin = command.holding(near).iter().any(|(_, number)| *number == 0);
        // A CLI may hide its descriptors, but it made the stdin of the command that it started.
        let first_stdin = self.holders.pids.first().and_then(|first| command.get(*first, 0));
        let is_hidden = supervisors.is_incomplete && first_stdin == Some(near);
        match (command.holds(far), supervisors.holds(far)) {
            (true, false) => inside(direction, self.is_only_in(pid, far)),
            (false, is_held)
                if (is_held || is_hidden) && is_stdin && direction == Direction::Read =>
            {
                Source::Stdin
            }
            _ => Source::Outside,
        }
    }

    fn is_only_in(&self, pid: i32, open: &Open) -> bool {
        self.holders.command.holding(open).iter().all(|(holder, _)| *holder == pid)
    }

    fn is_stdio(&self, open: &Open) -> bool {
        self.holders.command.holding(open).iter().any(|(_, number)| *number <= 2)
    }
}

/// For a channel whose far end only the command holds.
fn inside(direction: Direction, is_same_process: bool) -> Source {
    match direction {
        Direction::Write => Source::FullPipe,
        Direction::Read if is_same_process => Source::WakeUp,
        Direction::Read => Source::Member,
    }
}

/// The descriptors that an `epoll` waits for.
pub(super) fn epoll_entries(details: &str) -> Option<Vec<(i32, Direction)>> {
    let mut entries = Vec::new();
    for line in values(details, "tfd:") {
        let mut words = line.split_ascii_whitespace();
        let (number, mask) = (words.next()?.parse().ok()?, words.nth(1)?);
        let direction = Direction::of_mask(u32::from_str_radix(mask, 16).ok()?);
        entries.extend(direction.map(|direction| (number, direction)));
    }
    Some(entries)
}

/// A `timerfd`'s period, or else the time that it has left. `Some(None)` if it is not set.
pub(super) fn timer(details: &str) -> Option<Option<Duration>> {
    let time = |key| {
        let pair = values(details, key).next()?.trim_matches(['(', ')']);
        let (seconds, nanoseconds) = pair.split_once(", ")?;
        let seconds = Duration::from_secs(seconds.parse().ok()?);
        seconds.checked_add(Duration::from_nanos(nanoseconds.parse().ok()?))
    };
    let (left, period) = (time("it_value:")?, time("it_interval:")?);
    Some((!left.is_zero()).then_some(left.max(period)))
}
