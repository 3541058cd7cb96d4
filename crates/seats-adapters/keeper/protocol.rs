//! What the host and the keeper say to each other. Both compile this file.
//!
//! ```text
//! host                      keeper
//!   Request          ->
//!                    <-     Ready, or SetupFailed
//!                    <-     Started, or what failed
//!   Reap             ->
//!                    <-     LeaderExited
//!   Stop or Release  ->
//!                    <-     Finished, unasked if the tree empties by itself
//! ```
//!
//! A socket that the host has closed means `Stop`, with the request's grace.

use std::ffi::CString;
use std::io::{self, Read};
use std::time::Duration;

/// Where the host's own child finds its socket. The three descriptors below it are the worker's.
pub(crate) const SOCKET_FD: i32 = 3;

/// How long the keeper waits after SIGKILL before it gives up and counts the survivors.
pub(crate) const FINAL_WAIT: Duration = Duration::from_secs(5);

/// Opens every request. Change it with the protocol, so that a stale installed keeper refuses.
const VERSION: [u8; 8] = *b"seats/2\n";

/// The worker to start.
#[derive(Debug)]
pub(crate) struct Request {
    pub host: u32,
    pub grace: Duration,
    pub program: CString,
    /// Empty for the host's own folder.
    pub cwd: CString,
    /// Empty for none.
    pub lease: CString,
    pub argv: Vec<CString>,
    pub env: Vec<CString>,
}

impl Request {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut strings = Vec::new();
        let paths = [&self.program, &self.cwd, &self.lease];
        for string in paths.into_iter().chain(&self.argv).chain(&self.env) {
            strings.extend(string.as_bytes_with_nul());
        }
        let header =
            [self.host.into(), micros(self.grace), self.argv.len() as u64, strings.len() as u64];
        [&VERSION, header.map(u64::to_le_bytes).as_flattened(), &strings].concat()
    }

    pub(crate) fn read(mut socket: impl Read) -> io::Result<Self> {
        let mut header = [[0; 8]; 5];
        socket.read_exact(header.as_flattened_mut())?;
        let [VERSION, numbers @ ..] = header else { return Err(io::ErrorKind::InvalidData.into()) };
        let [host, grace, argc, length] = numbers.map(u64::from_le_bytes);

        let mut bytes = vec![0; length as usize];
        socket.read_exact(&mut bytes)?;
        let mut strings = bytes
            .split_inclusive(|&byte| byte == 0)
            .filter_map(|string| CString::from_vec_with_nul(string.to_vec()).ok());
        Ok(Self {
            host: host as u32,
            grace: Duration::from_micros(grace),
            program: strings.next().unwrap_or_default(),
            cwd: strings.next().unwrap_or_default(),
            lease: strings.next().unwrap_or_default(),
            argv: strings.by_ref().take(argc as usize).collect(),
            env: strings.collect(),
        })
    }
}

/// Every message after the request: a tag and a number.
pub(crate) type Frame = [u8; 9];

/// From the host to the keeper.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Order {
    /// The host has its own handle on the leader, whose pid need not stay reserved any longer.
    Reap,
    /// End the tree. A second order can shorten the grace, but not lengthen it.
    Stop { grace: Duration },
    /// Count what the leader left behind, and let it live.
    Release,
}

impl Order {
    pub(crate) fn encode(self) -> Frame {
        match self {
            Self::Reap => frame(b'w', 0),
            Self::Stop { grace } => frame(b's', micros(grace)),
            Self::Release => frame(b'r', 0),
        }
    }

    pub(crate) fn decode([tag, number @ ..]: Frame) -> Option<Self> {
        Some(match tag {
            b'w' => Self::Reap,
            b's' => Self::Stop { grace: Duration::from_micros(u64::from_le_bytes(number)) },
            b'r' => Self::Release,
            _ => return None,
        })
    }
}

/// From the keeper to the host.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Report {
    /// The keeper can hold a tree here. Until it says so, no worker has been started.
    Ready,
    Started {
        leader: i32,
    },
    SetupFailed {
        errno: i32,
    },
    /// `EAGAIN` if another worker has it.
    LeaseFailed {
        errno: i32,
    },
    FolderFailed {
        errno: i32,
    },
    ProgramFailed {
        errno: i32,
    },
    LeaderExited {
        wait_status: i32,
    },
    Finished {
        survivors: i32,
    },
}

impl Report {
    pub(crate) fn encode(self) -> Frame {
        let (tag, number) = match self {
            Self::Ready => (b'R', 0),
            Self::Started { leader } => (b'S', leader),
            Self::SetupFailed { errno } => (b'K', errno),
            Self::LeaseFailed { errno } => (b'L', errno),
            Self::FolderFailed { errno } => (b'D', errno),
            Self::ProgramFailed { errno } => (b'P', errno),
            Self::LeaderExited { wait_status } => (b'X', wait_status),
            Self::Finished { survivors } => (b'F', survivors),
        };
        frame(tag, number as u64)
    }

    pub(crate) fn decode([tag, number @ ..]: Frame) -> Option<Self> {
        let number = u64::from_le_bytes(number) as i32;
        Some(match tag {
            b'R' => Self::Ready,
            b'S' => Self::Started { leader: number },
            b'K' => Self::SetupFailed { errno: number },
            b'L' => Self::LeaseFailed { errno: number },
            b'D' => Self::FolderFailed { errno: number },
            b'P' => Self::ProgramFailed { errno: number },
            b'X' => Self::LeaderExited { wait_status: number },
            b'F' => Self::Finished { survivors: number },
            _ => return None,
        })
    }
}

fn frame(tag: u8, number: u64) -> Frame {
    let mut frame = [tag; 9];
    frame[1..].copy_from_slice(&number.to_le_bytes());
    frame
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}
