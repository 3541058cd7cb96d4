//! The keeper: one small process per run, which starts the worker and outlives all that it starts.
//!
//! As a subreaper it adopts every orphan below it, so no double fork or `setsid` leaves its tree,
//! and the tree is empty exactly when it has no children. It has its own session and blocks every
//! signal, so it is still there to clean up when the host is killed.
//!
//! `build.rs` compiles this program and the library embeds it. The library's tests include it as a
//! module too, which brings it under rustfmt and clippy.

#![cfg_attr(not(test), no_main)]

mod descendants;
#[allow(dead_code, reason = "the host uses the rest")]
mod procfs;
mod protocol;
mod stop;
mod sys;

use std::ffi::{OsStr, c_int};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::{ffi::OsStrExt, net::UnixStream, process::parent_id};
use std::time::Duration;

use protocol::{Frame, Order, Report, Request};
use stop::Stop;
use sys::{PidFd, Reaped};

/// Stands in for Rust's own entry point, whose set-up would be paid on every spawn.
#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main() -> c_int {
    // SAFETY: this is the program's first act.
    let Ok(socket) = (unsafe { sys::take_socket() }) else { return 2 };
    let last_word = Keeper::start(&socket).map_or_else(|failure| failure, Keeper::keep);
    report(&socket, last_word);
    0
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
    child_signals: File,
    /// `None` once it has died or hung up.
    host: Option<Host>,
    /// `None` once it has been reaped.
    leader: Option<i32>,
    grace: Duration,
    stop: Option<Stop>,
}

/// The socket alone would miss the death of a host whose forked child still holds it open.
struct Host {
    pid: u32,
    handle: Option<PidFd>,
}

impl Host {
    fn watch(pid: u32) -> Self {
        let handle = PidFd::open(pid as i32);
        if handle.is_none() {
            // Only a cue to look again: a thread's exit is not the host's.
            sys::wake_when_parent_thread_exits();
        }
        Self { pid, handle }
    }

    fn is_alive(&self) -> bool {
        parent_id() == self.pid
    }
}

impl<'a> Keeper<'a> {
    fn start(socket: &'a UnixStream) -> Result<Self, Report> {
        let setup_failed = |error| Report::SetupFailed { errno: errno(error) };
        let child_signals = sys::block_signals().map_err(setup_failed)?;
        sys::become_subreaper(c"seats-keeper").map_err(setup_failed)?;
        let request = Request::read(socket).map_err(setup_failed)?;
        let host = Host::watch(request.host);
        if !host.is_alive() || !procfs::is_usable() {
            return Err(Report::SetupFailed { errno: sys::ENOENT });
        }
        report(socket, Report::Ready);

        if !request.cwd.is_empty() {
            std::env::set_current_dir(OsStr::from_bytes(request.cwd.as_bytes()))
                .map_err(|error| Report::FolderFailed { errno: errno(error) })?;
        }
        let leader = sys::spawn(&request.program, &request.argv, &request.env)
            .map_err(|error| Report::ProgramFailed { errno: errno(error) })?;
        report(socket, Report::Started { leader });
        sys::close_stdio();

        Ok(Self {
            socket,
            child_signals,
            host: Some(host),
            leader: Some(leader),
            grace: request.grace,
            stop: None,
        })
    }

    /// Runs until the tree is empty, released or beyond help.
    fn keep(mut self) -> Report {
        let mut may_reap = false;
        let mut timeout = None;
        loop {
            let order = self.wait(timeout);
            may_reap |= order.is_some();
            if may_reap && self.reap_until_empty() {
                return Report::Finished { survivors: 0 };
            }
            match order {
                Some(Order::Release) if self.leader.is_none() && self.stop.is_none() => {
                    return Report::Finished { survivors: descendants::count() };
                }
                // A leader that still runs is no daemon, and a stop cannot be taken back.
                Some(Order::Release) => self.stop_within(self.grace),
                Some(Order::Stop { grace }) => self.stop_within(grace),
                Some(Order::Reap) | None => {}
            }
            if let Some(stop) = &mut self.stop {
                timeout = stop.advance(self.leader);
                if timeout.is_none() {
                    // There is a child, even if `/proc` hides it.
                    return Report::Finished { survivors: descendants::count().max(1) };
                }
            }
        }
    }

    /// Sleeps until a child exits, the time is up, or the host speaks or dies.
    fn wait(&mut self, timeout: Option<Duration>) -> Option<Order> {
        let host = self.host.as_ref();
        let watched = [
            Some(self.child_signals.as_fd()),
            host.map(|_| self.socket.as_fd()),
            host.and_then(|host| host.handle.as_ref()).map(PidFd::as_fd),
        ];
        let [child_exited, host_spoke, _] = sys::poll(watched, timeout);
        if child_exited {
            // One `signalfd_siginfo`. Pending signals merge, so it says nothing that `reap` will not.
            let _ = (&self.child_signals).read(&mut [0; 128]);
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
