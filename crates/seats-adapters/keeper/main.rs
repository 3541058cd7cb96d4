//! The keeper: one small process per run, which starts the worker and outlives all that it starts.
//!
//! As a subreaper it adopts every orphan below it, so no double fork or `setsid` leaves its tree,
//! and the tree is empty exactly when it has no children. It has its own session and blocks every
//! signal, so it is still there to clean up when the host is killed.
//!
//! The host starts it with a socket, or tmux starts it in a pane with the path of one to call.
//!
//! `build.rs` compiles this program and the library embeds it. The library's tests include it as a
//! module too, which brings it under rustfmt and clippy.

#![cfg_attr(not(test), no_main)]

mod descendants;
mod lease;
mod pane;
#[allow(dead_code, reason = "the host uses the rest")]
mod procfs;
mod protocol;
mod stop;
mod sys;
mod worker;

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::{ffi::OsStrExt, net::UnixStream, process::parent_id};
use std::path::Path;
use std::time::Duration;

use protocol::{Frame, Order, Report, Request, SOCKET_FD};
use stop::Stop;
use sys::{PidFd, Reaped, Watch};
use worker::{lease_failed, setup_failed};

/// How long a worker has to act on its terminal's hang-up, before it is also sent SIGTERM.
const HANG_UP_HEAD_START: Duration = Duration::from_millis(250);

/// Where the keeper was started.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// As the host's child, with the worker's pipes.
    Child,
    /// As tmux's child, with the worker's terminal.
    Pane,
}

/// Stands in for Rust's own entry point, whose set-up would be paid on every spawn.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: `argv` holds `argc` C strings, and nothing owns a descriptor yet.
    let (place, socket) = unsafe {
        if argc > 1 {
            sys::close_from(SOCKET_FD);
            (Place::Pane, UnixStream::connect(as_path(CStr::from_ptr(*argv.add(1)))))
        } else {
            sys::close_from(SOCKET_FD + 1);
            (Place::Child, sys::take_socket())
        }
    };
    let Ok(socket) = socket else { return 2 };
    match Keeper::start(&socket, place) {
        Ok(keeper) => keeper.run(),
        Err(failure) => report(&socket, failure),
    }
    0
}

fn as_path(path: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(path.to_bytes()))
}

fn report(mut socket: &UnixStream, report: Report) {
    // With the host gone there is nobody to tell, and still a tree to end.
    let _ = socket.write_all(&report.encode());
}

fn errno(error: io::Error) -> i32 {
    error.raw_os_error().unwrap_or(sys::EINVAL)
}

struct Keeper<'a> {
    socket: &'a UnixStream,
    signals: File,
    /// `None` once it has died or hung up.
    host: Option<Host>,
    /// `None` once it has been reaped.
    leader: Option<i32>,
    /// The pane's terminal, until it hangs up. tmux would close a pane that nobody has open.
    terminal: Option<OwnedFd>,
    lease: Option<File>,
    grace: Duration,
    stop: Option<Stop>,
}

/// The socket alone would miss the death of a host whose forked child still holds it open.
struct Host {
    /// Its pid, if it is the keeper's parent.
    parent: Option<u32>,
    handle: Option<PidFd>,
}

impl Host {
    fn watch(pid: u32, place: Place) -> Self {
        let parent = (place == Place::Child).then_some(pid);
        let handle = PidFd::open(pid as i32);
        if handle.is_none() && parent.is_some() {
            // Only a cue to look again: a thread's exit is not the host's.
            sys::wake_when_parent_thread_exits();
        }
        Self { parent, handle }
    }

    fn is_alive(&self) -> bool {
        match self.parent {
            Some(pid) => parent_id() == pid,
            None => !self.handle.as_ref().is_some_and(PidFd::has_exited),
        }
    }
}

/// How the keeper's work ended.
enum Outcome {
    Empty,
    Released,
    BeyondHelp,
}

impl<'a> Keeper<'a> {
    fn start(socket: &'a UnixStream, place: Place) -> Result<Self, Report> {
        let signals = sys::block_signals().map_err(setup_failed)?;
        sys::become_subreaper(c"seats-keeper").map_err(setup_failed)?;
        let request = Request::read(socket).map_err(setup_failed)?;
        let host = Host::watch(request.host, place);
        if !host.is_alive() || !procfs::is_usable() {
            return Err(Report::SetupFailed { errno: sys::ENOENT });
        }
        let terminal = (place == Place::Pane).then(|| io::stdin().as_fd().try_clone_to_owned());
        let terminal = terminal.transpose().map_err(setup_failed)?;
        report(socket, Report::Ready);

        let lease = (!request.lease.is_empty()).then(|| lease::take(as_path(&request.lease)));
        let lease = lease.transpose().map_err(lease_failed)?;
        // Only after the lock: a dead host's successor may have found the lease free, and moved on.
        // A host that still wants its worker says nothing until it has started.
        if !host.is_alive() || sys::is_readable(socket) {
            return Err(Report::SetupFailed { errno: sys::ENOENT });
        }
        if !request.cwd.is_empty() {
            std::env::set_current_dir(as_path(&request.cwd))
                .map_err(|error| Report::FolderFailed { errno: errno(error) })?;
        }
        let grace = request.grace;
        let leader = worker::start(request, place, lease.as_ref())?;
        report(socket, Report::Started { leader });
        sys::close_stdio();

        let (host, leader) = (Some(host), Some(leader));
        Ok(Self { socket, signals, host, leader, terminal, lease, grace, stop: None })
    }

    fn run(mut self) {
        let outcome = self.keep();
        if let (Outcome::Empty | Outcome::Released, Some(terminal)) =
            (&outcome, self.terminal.take())
        {
            pane::leave(terminal);
        }
        let (survivors, lease) = match outcome {
            Outcome::Empty => (0, None),
            Outcome::Released => (descendants::count(), None),
            // There is a child, even if `/proc` hides it.
            Outcome::BeyondHelp => (descendants::count().max(1), self.lease.take()),
        };
        let socket = self.socket;
        // Frees the lease before the host hears that it may start another worker.
        drop(self);
        report(socket, Report::Finished { survivors });
        if lease.is_some() {
            sys::reap_all();
        }
    }

    fn keep(&mut self) -> Outcome {
        let mut may_reap = false;
        let mut timeout = None;
        loop {
            let order = self.wait(timeout);
            may_reap |= order.is_some();
            if may_reap && self.reap_until_empty() {
                return Outcome::Empty;
            }
            match order {
                Some(Order::Release) if self.leader.is_none() && self.stop.is_none() => {
                    return Outcome::Released;
                }
                // A leader that still runs is no daemon, and a stop cannot be taken back.
                Some(Order::Release) => self.stop_within(self.grace),
                Some(Order::Stop { grace }) => self.stop_within(grace),
                Some(Order::Reap) | None => {}
            }
            if let Some(stop) = &mut self.stop {
                timeout = stop.advance(self.leader);
                if timeout.is_none() {
                    return Outcome::BeyondHelp;
                }
            }
        }
    }

    /// Sleeps until a child exits, the time is up, the pane closes, or the host speaks or dies.
    /// Another process may also ask for a stop, by SIGURG.
    fn wait(&mut self, timeout: Option<Duration>) -> Option<Order> {
        let host = self.host.as_ref();
        let watched = [
            Some(Watch::Input(self.signals.as_fd())),
            host.map(|_| Watch::Input(self.socket.as_fd())),
            host.and_then(|host| host.handle.as_ref()).map(|handle| Watch::Input(handle.as_fd())),
            self.terminal.as_ref().map(|terminal| Watch::HangUp(terminal.as_fd())),
        ];
        let [was_signalled, host_spoke, _, hung_up] = sys::poll(watched, timeout);
        if hung_up {
            self.terminal = None;
            sys::poll([Some(Watch::Input(self.signals.as_fd()))], Some(HANG_UP_HEAD_START));
            return Some(Order::Stop { grace: self.grace });
        }
        if was_signalled {
            // One `signalfd_siginfo`, which begins with the number. Pending signals merge, so
            // a SIGCHLD says nothing that `reap` will not.
            let mut about = [0; 128];
            let _ = (&self.signals).read(&mut about);
            if about.starts_with(&sys::SIGURG.to_ne_bytes()) {
                return Some(Order::Stop { grace: self.grace });
            }
        }
        if host_spoke {
            let mut frame = Frame::default();
            if self.socket.read_exact(&mut frame).is_ok() {
                return Order::decode(frame);
            }
        } else if host.is_none_or(Host::is_alive) {
            return None;
        }
        self.host = None;
        Some(Order::Stop { grace: self.grace })
    }

    /// Collects the children that have exited, and says whether that was all of them.
    fn reap_until_empty(&mut self) -> bool {
        loop {
            match sys::reap() {
                Reaped::Child { pid, wait_status } if self.leader == Some(pid) => {
                    self.leader = None;
                    report(self.socket, Report::LeaderExited { wait_status });
                }
                Reaped::Child { .. } => {}
                Reaped::NoneYet => return false,
                Reaped::NoChildren => return true,
            }
        }
    }

    fn stop_within(&mut self, grace: Duration) {
        match &mut self.stop {
            Some(stop) => stop.shorten(grace),
            None => self.stop = Some(Stop::begin(self.leader, grace)),
        }
    }
}
