//! Starts a keeper and has it start the worker. Everything here blocks.

use std::ffi::{CString, OsStr};
use std::io::{self, ErrorKind, Read};
use std::os::unix::{ffi::OsStrExt, net::UnixStream};
use std::path::Path;
use std::time::Duration;

use rustix::process::Signal;

use super::exec::Descriptors;
use super::protocol::{Frame, Order, Report, Request};
use super::{KeeperConnection, KeeperProcess, Kept, image, send};
use crate::containment::{ResolvedLaunch, SpawnError, Stdio, TreeOutcome, pidfd::PidFd};

/// Bounds each step, so that a program that is no keeper cannot hold a thread for ever.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs the keeper at `installed`, or else the embedded one.
///
/// `NoKeeper` means that the worker was not started, so it may be started some other way.
pub(in crate::containment) fn spawn(
    worker: &ResolvedLaunch<'_>,
    installed: Option<&Path>,
    stdio: Stdio,
) -> Result<Kept, SpawnError> {
    let no_keeper = |error| SpawnError::blame(SpawnError::NoKeeper, error);
    let request = request(worker).map_err(SpawnError::Program)?.encode();
    let (socket, their_socket) = socket_pair().map_err(SpawnError::System)?;

    let descriptors = Descriptors::new(stdio, their_socket.into()).map_err(SpawnError::System)?;
    let keeper = match installed {
        Some(path) => descriptors.start_keeper(path),
        None => image::run(|path| descriptors.start_keeper(path)),
    };
    let keeper = keeper.map_err(no_keeper)?;
    drop(descriptors);

    if let Err(error) = greet(&socket, &request) {
        keeper.signal_group(Signal::KILL);
        return Err(no_keeper(error));
    }
    let pid = keeper.pid();
    await_worker(socket, KeeperProcess::Child(keeper), pid, worker.grace)
}

/// Waits for a keeper that has been greeted to start its worker.
pub(super) fn await_worker(
    socket: UnixStream,
    keeper: KeeperProcess,
    keeper_pid: libc::pid_t,
    grace: Duration,
) -> Result<Kept, SpawnError> {
    let failure = |culprit, errno| SpawnError::blame(culprit, io::Error::from_raw_os_error(errno));
    let leader_pid = match receive(&socket).map_err(SpawnError::System)? {
        Report::Started { leader } => leader,
        Report::SetupFailed { errno } => return Err(failure(SpawnError::System, errno)),
        Report::LeaseFailed { errno } => {
            return Err(SpawnError::Lease(io::Error::from_raw_os_error(errno)));
        }
        Report::FolderFailed { errno } => return Err(failure(SpawnError::Folder, errno)),
        Report::ProgramFailed { errno } => return Err(failure(SpawnError::Program, errno)),
        _ => return Err(SpawnError::System(not_a_keeper())),
    };

    // A keeper that is alive to take this order had not let go of the pid when the handle was opened.
    let leader = PidFd::open(leader_pid).ok();
    let leader = send(&socket, &Order::Reap.encode()).ok().and(leader);

    socket.set_nonblocking(true).map_err(SpawnError::System)?;
    let socket = socket.try_into().map_err(SpawnError::System)?;
    Ok(Kept {
        connection: KeeperConnection { socket, frame: Frame::default(), filled: 0 },
        keeper_pid: keeper_pid as u32,
        keeper: Some(keeper),
        leader_pid: leader_pid as u32,
        leader,
        grace,
        due: None,
        finished: false,
        outcome: TreeOutcome { status: None, survivors: None },
    })
}

pub(super) fn request(worker: &ResolvedLaunch<'_>) -> io::Result<Request> {
    let c_string = |text: &OsStr| CString::new(text.as_bytes());
    let argv = [worker.name].into_iter().chain(worker.args.iter().map(AsRef::as_ref));
    let env =
        worker.env.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
    Ok(Request {
        host: std::process::id(),
        grace: worker.grace,
        program: c_string(worker.program.as_os_str())?,
        cwd: c_string(worker.cwd.map(Path::as_os_str).unwrap_or_default())?,
        lease: c_string(worker.lease.as_deref().map(Path::as_os_str).unwrap_or_default())?,
        argv: argv.map(c_string).collect::<Result<_, _>>()?,
        env: env.map(CString::new).collect::<Result<_, _>>()?,
    })
}

fn socket_pair() -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    limit_waits(&ours)?;
    Ok((ours, theirs))
}

pub(super) fn limit_waits(socket: &UnixStream) -> io::Result<()> {
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))
}

pub(super) fn greet(socket: &UnixStream, request: &[u8]) -> io::Result<()> {
    match send(socket, request).and_then(|()| receive(socket)) {
        Ok(Report::Ready) => Ok(()),
        Ok(Report::SetupFailed { errno }) => Err(io::Error::from_raw_os_error(errno)),
        Ok(_) | Err(_) => Err(not_a_keeper()),
    }
}

fn receive(mut socket: &UnixStream) -> io::Result<Report> {
    let mut frame = Frame::default();
    socket.read_exact(&mut frame).ok().and_then(|()| Report::decode(frame)).ok_or_else(not_a_keeper)
}

fn not_a_keeper() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the keeper did not answer as expected")
}
