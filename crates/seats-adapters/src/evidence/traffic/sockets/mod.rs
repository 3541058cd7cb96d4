//! Reads the TCP connections that some processes hold.
//!
//! The kernel finds a socket by its address, and `/proc` gives only its inode. So the host's
//! sockets are listed when a new one appears, and from then on it is asked for alone. Where that
//! list is long, or would not have it, a socket is read through a copy of its descriptor.

mod held;
mod netlink;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;

use self::held::Held;
use self::netlink::Netlink;
use self::wire::Address;
use super::connection::{Connection, Counters, Reading, State};
use crate::containment::procfs;
use crate::evidence::inspect;

/// Processes with more sockets are judged by this many.
const MOST_SOCKETS: usize = 512;

/// A socket that is not connected is in no list. It is sought again after this many looks.
const LOOKS_BETWEEN_SEARCHES: u32 = 8;

/// A list of more sockets than this takes over a millisecond.
const LONG_LIST: usize = 1000;

#[derive(Clone, Default)]
pub(super) struct Sockets {
    /// By inode.
    places: HashMap<u32, Place>,
    is_list_long: bool,
    has_a_copy_failed: bool,
}

#[derive(Clone, Copy)]
enum Place {
    At(Address),
    Copied,
    Unlisted { looks: u32 },
}

impl Sockets {
    pub(super) fn read(&mut self, pids: impl IntoIterator<Item = i32>) -> Reading {
        let (held, mut is_complete) = held_by(pids);
        let (mut netlink, mut found) = (None, Vec::new());
        self.locate(&held, &mut netlink);
        for socket in &held {
            match self.read_one(socket, &mut netlink) {
                Ok(read) => found.extend(read.map(|(port, counters)| (socket, port, counters))),
                Err(Unreadable) => is_complete = false,
            }
        }
        let (listeners, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, _, counters)| counters.state == State::Listening);
        let served: HashSet<_> = listeners.iter().map(|(_, port, _)| *port).collect();
        let connections = others.into_iter().map(|(socket, port, counters)| Connection {
            inode: socket.inode,
            pid: socket.pid,
            is_accepted: served.contains(&port),
            counters,
        });
        Reading { connections: connections.collect(), is_complete }
    }

    /// Gives each of these sockets a place, and forgets all others.
    fn locate(&mut self, held: &[Held], netlink: &mut Option<Netlink>) {
        let known = std::mem::take(&mut self.places);
        let mut families = HashSet::new();
        for socket in held {
            let place = match known.get(&socket.inode) {
                None if self.is_list_long && !self.has_a_copy_failed => Place::Copied,
                None if socket.is_elsewhere() => Place::Copied,
                None => Place::Unlisted { looks: 0 },
                Some(Place::Unlisted { looks }) => Place::Unlisted { looks: looks.wrapping_add(1) },
                Some(place) => *place,
            };
            // A new one may have been just about to connect.
            let is_due = |looks| looks == 1 || looks % LOOKS_BETWEEN_SEARCHES == 0;
            if matches!(place, Place::Unlisted { looks } if is_due(looks)) {
                families.insert(socket.family);
            }
            self.places.insert(socket.inode, place);
        }
        for family in families {
            if self.search(family, netlink).is_err() {
                let unlisted = self.places.values_mut();
                unlisted
                    .filter(|place| matches!(place, Place::Unlisted { .. }))
                    .for_each(|place| *place = Place::Copied);
            }
        }
    }

    fn search(&mut self, family: u8, netlink: &mut Option<Netlink>) -> Result<(), Unreadable> {
        let mut count = 0;
        let note = |inode, address| {
            count += 1;
            self.is_list_long |= count > LONG_LIST;
            self.places.entry(inode).and_modify(|place| *place = Place::At(address));
        };
        opened(netlink)?.list(family, note).map_err(|_| {
            // The rest of the list would pass for the next answer.
            *netlink = None;
            Unreadable
        })
    }

    /// Its local port and its counters. `None` if it is not connected.
    fn read_one(
        &mut self,
        socket: &Held,
        netlink: &mut Option<Netlink>,
    ) -> Result<Option<(u16, Counters)>, Unreadable> {
        match self.places.get(&socket.inode).copied() {
            Some(Place::At(address)) => {
                let counters = opened(netlink)?.counters(socket.inode, &address);
                let counters = counters.map_err(|_| Unreadable)?;
                if counters.is_none() {
                    self.places.insert(socket.inode, Place::Unlisted { looks: 0 });
                }
                Ok(counters.map(|counters| (address.local_port(), counters)))
            }
            Some(Place::Copied) => socket.read_a_copy().map(Some).ok_or_else(|| {
                // Whatever kept it out of the list may pass.
                self.places.remove(&socket.inode);
                self.has_a_copy_failed = true;
                Unreadable
            }),
            Some(Place::Unlisted { .. }) | None => Ok(None),
        }
    }
}

struct Unreadable;

/// Each socket once, and whether that is all of them.
fn held_by(pids: impl IntoIterator<Item = i32>) -> (Vec<Held>, bool) {
    let (mut held, mut inodes, mut is_complete) = (Vec::new(), HashSet::new(), true);
    if !(inspect::has_details() && procfs::is_usable()) {
        return (held, false);
    }
    for pid in pids {
        match Held::by(pid) {
            Ok(sockets) => held.extend(sockets.filter(|socket| inodes.insert(socket.inode))),
            Err(error) => is_complete &= error.kind() == ErrorKind::NotFound,
        }
        if held.len() > MOST_SOCKETS {
            held.truncate(MOST_SOCKETS);
            return (held, false);
        }
    }
    (held, is_complete)
}

/// Processes without a TCP socket cost no query.
fn opened(netlink: &mut Option<Netlink>) -> Result<&mut Netlink, Unreadable> {
    if netlink.is_none() {
        *netlink = Netlink::open().ok();
    }
    netlink.as_mut().ok_or(Unreadable)
}
