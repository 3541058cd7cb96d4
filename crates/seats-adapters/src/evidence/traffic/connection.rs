//! TCP connections, as one look found them.

use std::time::Duration;

#[derive(Default)]
pub(super) struct Reading {
    pub(super) connections: Vec<Connection>,
    /// Whether every TCP socket of those processes could be read.
    pub(super) is_complete: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Connection {
    /// The same in every look.
    pub(super) inode: u32,
    /// The first process that was found to hold it.
    pub(super) pid: i32,
    /// Whether it came in on a port where one of the processes listens.
    pub(super) is_accepted: bool,
    pub(super) counters: Counters,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Counters {
    pub(super) state: State,
    /// What the peer has acknowledged.
    pub(super) sent: Flow,
    pub(super) received: Flow,
    /// How many of the received bytes the process has yet to read.
    pub(super) unread: u64,
    /// Whether the kernel has more to deliver, which it does while the process sleeps.
    pub(super) is_sending: bool,
    /// Until data has moved that way, these count from the connection's start.
    pub(super) sent_ago: Duration,
    pub(super) received_ago: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux shows sockets"))]
pub(super) enum State {
    Listening,
    Connecting,
    /// The peer can still send.
    #[default]
    Open,
    Ended,
}

/// Data in one direction. TCP's own keep-alives carry none.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Flow {
    pub(super) bytes: u64,
    pub(super) segments: u32,
}

impl Flow {
    /// The most that a WebSocket's or HTTP/2's own messages take in a segment, under TLS.
    const CONTROL_BYTES: u64 = 64;

    pub(super) fn since(self, earlier: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(earlier.bytes),
            segments: self.segments.wrapping_sub(earlier.segments),
        }
    }

    /// Whether it can be nothing but pings, their answers and flow control.
    pub(super) fn is_only_control(self) -> bool {
        self.bytes <= Self::CONTROL_BYTES * u64::from(self.segments.max(1))
    }
}
