//! The sockets of a network namespace, from its tables in `/proc/<pid>/net`.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::files;

const TCP_LISTEN: &str = "0A";
const CONNECTED: &str = "01";
const LOCAL_LISTENS: u32 = 1 << 16;

/// From here on, Linux gives ports to clients that ask for none.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Socket {
    Listener(Option<u16>),
    Accepted,
    /// With the port at its other end.
    Outbound(u16),
    /// A connected Unix socket. One that was accepted has its listener's name.
    Local {
        is_named: bool,
    },
    Other,
}

/// By inode.
#[derive(Default)]
pub(super) struct Sockets(HashMap<u64, Socket>);

impl Sockets {
    /// Each table may be several files' text, one after another.
    pub(super) fn parse(tcp: &str, udp: &str, unix: &str) -> Self {
        let tcp = || tcp.lines().filter_map(Row::parse);
        let listeners = tcp().filter(|row| row.state == TCP_LISTEN);
        let served: HashSet<_> = listeners.map(|row| row.port).collect();
        let tcp = tcp().map(|row| match row.state {
            TCP_LISTEN => (row.inode, Socket::Listener(Some(row.port))),
            _ if served.contains(&row.port) => (row.inode, Socket::Accepted),
            _ => (row.inode, Socket::Outbound(row.far_port)),
        });
        let udp = udp.lines().filter_map(Row::parse).map(|row| match row.state {
            CONNECTED => (row.inode, Socket::Outbound(row.far_port)),
            _ if row.port < FIRST_EPHEMERAL_PORT => (row.inode, Socket::Listener(Some(row.port))),
            _ => (row.inode, Socket::Other),
        });
        // A closed TCP connection has the inode 0, and so has a local one that is not yet accepted.
        let internet = tcp.chain(udp).filter(|(inode, _)| *inode != 0);
        Self(internet.chain(unix.lines().filter_map(parse_local)).collect())
    }

    pub(super) fn get(&self, inode: u64) -> Option<Socket> {
        self.0.get(&inode).copied()
    }

    /// The inodes of its connected Unix sockets.
    pub(super) fn local(&self) -> impl Iterator<Item = u64> {
        let local = self.0.iter().filter(|(_, socket)| matches!(socket, Socket::Local { .. }));
        local.map(|(inode, _)| *inode)
    }
}

/// A line of a TCP or UDP table.
struct Row<'a> {
    port: u16,
    far_port: u16,
    state: &'a str,
    inode: u64,
}

impl<'a> Row<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let port = |address: &str| u16::from_str_radix(address.split_once(':')?.1, 16).ok();
        let mut fields = line.split_ascii_whitespace();
        Some(Self {
            port: port(fields.nth(1)?)?,
            far_port: port(fields.next()?)?,
            state: fields.next()?,
            inode: fields.nth(5)?.parse().ok()?,
        })
    }
}

fn parse_local(line: &str) -> Option<(u64, Socket)> {
    let mut fields = line.split_ascii_whitespace();
    let flags = u32::from_str_radix(fields.nth(3)?, 16).ok()?;
    let (kind, state, inode) = (fields.next()?, fields.next()?, fields.next()?.parse().ok()?);
    let is_named = fields.next().is_some();
    let socket = match (kind, state) {
        _ if flags & LOCAL_LISTENS != 0 => Socket::Listener(None),
        // Anyone may send a datagram to a name, and it may have been connected to anything.
        ("0002", _) | (_, "01") => Socket::Other,
        _ => Socket::Local { is_named },
    };
    Some((inode, socket))
}

/// Reads each namespace's tables once.
#[derive(Default)]
pub(super) struct Namespaces(RefCell<HashMap<String, Rc<Sockets>>>);

impl Namespaces {
    pub(super) fn of(&self, pid: i32) -> Option<Rc<Sockets>> {
        let namespace = files::link(&format!("/proc/{pid}/ns/net"))?;
        let read = || {
            let table = |name| files::text(&format!("/proc/{pid}/net/{name}")).unwrap_or_default();
            let (tcp, udp) = (table("tcp") + &table("tcp6"), table("udp") + &table("udp6"));
            Rc::new(Sockets::parse(&tcp, &udp, &table("unix")))
        };
        Some(self.0.borrow_mut().entry(namespace).or_insert_with(read).clone())
    }
}
