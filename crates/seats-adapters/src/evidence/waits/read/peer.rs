//! Asks the kernel for the other end of a Unix socket, which `/proc` does not show. See sock_diag(7).

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SHOW_PEER: u32 = 4;
const PEER_ATTRIBUTE: u16 = 2;

/// A netlink header and a `unix_diag_req`.
const REQUEST_BYTES: u32 = 16 + 24;

/// A netlink header and a `unix_diag_msg`, which the attributes follow.
const REPLY_HEAD_BYTES: usize = 16 + 16;

/// The peer's inode. `None` for a socket of another network namespace.
pub(super) fn of(inode: u64) -> Option<u64> {
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8], // sequence number and port
        &[libc::AF_UNIX as u8, 0, 0, 0],
        &[0xff; 4], // in any state
        &u32::try_from(inode).ok()?.to_ne_bytes(),
        &SHOW_PEER.to_ne_bytes(),
        &[0xff; 8], // no cookie
    ];
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let kernel = net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, protocol).ok()?;
    net::send(&kernel, &request.concat(), SendFlags::DONTWAIT).ok()?;
    // The kernel has answered by the time that `send` returns.
    let mut reply = [0; 256];
    let (length, _) = net::recv(&kernel, &mut reply, RecvFlags::DONTWAIT).ok()?;
    parse(reply.get(..length)?)
}

pub(super) fn parse(reply: &[u8]) -> Option<u64> {
    let half = |at: usize| Some(u16::from_ne_bytes(*reply.get(at..)?.first_chunk()?));
    half(4).filter(|kind| *kind == SOCK_DIAG_BY_FAMILY)?;
    let mut at = REPLY_HEAD_BYTES;
    while half(at + 2)? != PEER_ATTRIBUTE {
        at += usize::from(half(at)?).max(4).next_multiple_of(4);
    }
    Some(u32::from_ne_bytes(*reply.get(at + 4..)?.first_chunk()?).into())
}
