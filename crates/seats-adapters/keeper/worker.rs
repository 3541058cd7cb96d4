//! Starts the worker.

use std::env;
use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;

use super::protocol::{Frame, Report, Request};
use super::{Place, errno, lease, sys};

/// What describes the pane, and so cannot come from the host.
const PANE_VARIABLES: [&str; 3] = ["TERM", "TMUX", "TMUX_PANE"];

/// Returns the worker's pid. It leads a new session, with no signal blocked or ignored.
pub(super) fn start(
    mut request: Request,
    place: Place,
    lease: Option<&File>,
) -> Result<i32, Report> {
    if place == Place::Child && lease.is_none() {
        // Faster than a fork, but can do nothing before the program runs.
        return sys::spawn(&request.program, &request.argv, &request.env).map_err(program_failed);
    }
    if place == Place::Pane {
        use_pane_variables(&mut request.env);
        sys::give_up_terminal().map_err(setup_failed)?;
    }

    // A successful `exec` closes the pipe with nothing in it.
    let (mut reader, mut writer) = io::pipe().map_err(setup_failed)?;
    // SAFETY: the keeper has one thread.
    let Some(leader) = unsafe { sys::fork() }.map_err(setup_failed)? else {
        let failure = match prepare_child(place, lease) {
            Ok(()) => program_failed(sys::exec(&request.program, &request.argv, &request.env)),
            Err(failure) => failure,
        };
        let _ = writer.write_all(&failure.encode());
        sys::exit_fork();
    };
    drop(writer);
    let mut frame = Frame::default();
    match reader.read_exact(&mut frame).ok().and_then(|()| Report::decode(frame)) {
        None => Ok(leader),
        Some(failure) => {
            sys::reap_all();
            Err(failure)
        }
    }
}

/// Runs in the fork, which shares the lease's lock until `exec`. So whenever the keeper is killed,
/// no worker runs that the lease does not name.
fn prepare_child(place: Place, lease: Option<&File>) -> Result<(), Report> {
    sys::start_session().map_err(setup_failed)?;
    if place == Place::Pane {
        sys::take_terminal().map_err(setup_failed)?;
    }
    lease.map_or(Ok(()), lease::sign).map_err(lease_failed)?;
    sys::reset_signals();
    Ok(())
}

fn use_pane_variables(variables: &mut Vec<CString>) {
    for name in PANE_VARIABLES {
        let prefix = format!("{name}=").into_bytes();
        variables.retain(|variable| !variable.as_bytes().starts_with(&prefix));
        if let Some(value) = env::var_os(name) {
            variables.extend(CString::new([&prefix, value.as_bytes()].concat()));
        }
    }
}

pub(super) fn setup_failed(error: io::Error) -> Report {
    Report::SetupFailed { errno: errno(error) }
}

pub(super) fn lease_failed(error: io::Error) -> Report {
    match error.kind() {
        io::ErrorKind::WouldBlock => Report::LeaseFailed { errno: sys::EAGAIN },
        _ => Report::LeaseFailed { errno: errno(error) },
    }
}

fn program_failed(error: io::Error) -> Report {
    Report::ProgramFailed { errno: errno(error) }
}
