//! The bytes of sock_diag(7) and of `struct tcp_info`.

#[cfg(test)]
mod fuzz;

use std::time::Duration;

use crate::evidence::traffic::connection::{Counters, Flow, State};

const HEADER_BYTES: usize = 16;
const ERROR: u16 = 2;
const DONE: u16 = 3;
const BY_FAMILY: u16 = 20;

/// The size of `struct inet_diag_msg`, which attributes follow.
const SOCKET_BYTES: usize = 72;
const INFO_ATTRIBUTE: u16 = 2;

const ESTABLISHED: u8 = 1;
const SYN_SENT: u8 = 2;
const SYN_RECEIVED: u8 = 3;
const FIN_WAIT_1: u8 = 4;
const FIN_WAIT_2: u8 = 5;
const TIME_WAIT: u8 = 6;
const LISTEN: u8 = 10;

/// No process holds a socket in these two states, and a busy host has many.
const HELD_STATES: u32 = !(1 << SYN_RECEIVED | 1 << TIME_WAIT);

/// What the kernel finds one socket by, without a search.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Address {
    family: u8,
    /// `struct inet_diag_sockid`: both ports and hosts, the interface and a cookie.
    id: [u8; 48],
}

impl Address {
    pub(super) fn local_port(&self) -> u16 {
        u16::from_be_bytes([self.id[0], self.id[1]])
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Reply {
    Socket {
        inode: u32,
        address: Address,
        counters: Option<Counters>,
    },
    /// The end of a list.
    Done,
    /// With the error's number.
    Failed(i32),
}

/// Asks for the address of every TCP socket of this family.
pub(super) fn list_request(family: u8) -> Vec<u8> {
    request(libc::NLM_F_DUMP, 0, &Address { family, id: [0; 48] })
}

pub(super) fn counters_request(address: &Address) -> Vec<u8> {
    request(0, 1 << (INFO_ATTRIBUTE - 1), address)
}

fn request(flags: i32, attributes: u8, address: &Address) -> Vec<u8> {
    let query = [address.family, libc::IPPROTO_TCP as u8, attributes, 0];
    let body = [&query[..], &HELD_STATES.to_ne_bytes(), &address.id].concat();
    message(BY_FAMILY, (libc::NLM_F_REQUEST | flags) as u16, &body)
}

fn message(kind: u16, flags: u16, body: &[u8]) -> Vec<u8> {
    let length = (HEADER_BYTES + body.len()) as u32;
    [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat()
}

/// The messages of one datagram, up to the first that makes no sense.
pub(super) fn replies(mut datagram: &[u8]) -> impl Iterator<Item = Reply> {
    std::iter::from_fn(move || {
        let length = u32::from_ne_bytes(field(datagram, 0)?) as usize;
        let kind = u16::from_ne_bytes(field(datagram, 4)?);
        let body = datagram.get(HEADER_BYTES..length)?;
        datagram = after(datagram, length);
        match (kind, i32::from_ne_bytes(field(body, 0)?)) {
            (BY_FAMILY, _) => socket(body),
            (DONE, 0) => Some(Reply::Done),
            (DONE | ERROR, code) => Some(Reply::Failed(code.saturating_neg())),
            _ => None,
        }
    })
}

fn socket(body: &[u8]) -> Option<Reply> {
    let unread = u32::from_ne_bytes(field(body, 56)?);
    let info = attribute(body.get(SOCKET_BYTES..)?, INFO_ATTRIBUTE);
    Some(Reply::Socket {
        inode: u32::from_ne_bytes(field(body, 68)?),
        address: Address { family: *body.first()?, id: field(body, 4)? },
        counters: info.and_then(|info| counters(info, unread.into())),
    })
}

fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let length = u16::from_ne_bytes(field(attributes, 0)?).into();
        let value = attributes.get(4..length)?;
        if u16::from_ne_bytes(field(attributes, 2)?) == wanted {
            return Some(value);
        }
        attributes = after(attributes, length);
    }
}

/// Reads `struct tcp_info`. Before Linux 4.6 it is too short.
pub(super) fn counters(info: &[u8], unread: u64) -> Option<Counters> {
    let small = |offset| field(info, offset).map(u32::from_ne_bytes);
    let large = |offset| field(info, offset).map(u64::from_ne_bytes);
    let (unacknowledged, unsent) = (small(24)?, small(144)?);
    let state = match *info.first()? {
        LISTEN => State::Listening,
        SYN_SENT => State::Connecting,
        ESTABLISHED | FIN_WAIT_1 | FIN_WAIT_2 => State::Open,
        _ => State::Ended,
    };
    // The segments that open and close a connection each count as a byte.
    let flow = |bytes, segments| Flow { bytes: if segments == 0 { 0 } else { bytes }, segments };
    Some(Counters {
        state,
        sent: flow(large(120)?, small(156)?),
        received: flow(large(128)?, small(152)?),
        unread,
        is_sending: matches!(state, State::Open | State::Ended) && unacknowledged | unsent > 0,
        sent_ago: Duration::from_millis(small(44)?.into()),
        received_ago: Duration::from_millis(small(52)?.into()),
    })
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// Messages and attributes are both padded to four bytes.
fn after(bytes: &[u8], length: usize) -> &[u8] {
    bytes.get(length.next_multiple_of(4)..).unwrap_or_default()
}
