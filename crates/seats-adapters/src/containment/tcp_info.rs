//! A TCP socket's counters, from its descriptor.

use std::os::fd::{AsRawFd, OwnedFd};

/// The bytes of `struct tcp_info`, as far as this kernel has them.
pub(crate) fn tcp_info(socket: &OwnedFd) -> Option<Vec<u8>> {
    let mut info = vec![0_u8; 256];
    let mut length = info.len() as libc::socklen_t;
    let (socket, buffer) = (socket.as_raw_fd(), info.as_mut_ptr().cast());
    // SAFETY: the kernel writes at most `length` bytes, and the buffer has that many.
    let status =
        unsafe { libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, buffer, &mut length) };
    info.truncate(length as usize);
    (status == 0).then_some(info)
}
