//! Workers that try to leave a process behind.
//!
//! Each is a shell script that records the processes it starts, so that a test can end it in some
//! way and then ask what survived. They need Linux, for `/proc` and `setsid`.
//!
//! ```no_run
//! use seats_testkit::escape::EscapeArtist;
//!
//! # async fn test() -> std::io::Result<()> {
//! let escape = EscapeArtist::DAEMON.set_up()?;
//! let mut leader = std::process::Command::new(escape.program()).args(escape.args(false)).spawn()?;
//! escape.ready().await;
//! leader.kill()?;
//! leader.wait()?;
//! assert_eq!(escape.survivors().len(), 1, "killing the leader is not enough");
//! # Ok(()) }
//! ```

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use tempfile::TempDir;

const SHELL: &str = "/bin/sh";
const PRELUDE: &str = include_str!("../workers/prelude.sh");
const PAUSE: Duration = Duration::from_millis(10);

/// A shell script that tries one way of outliving its supervisor. Its first process, the leader,
/// prints `ready` once the others have started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EscapeArtist {
    name: &'static str,
    script: &'static str,
}

macro_rules! artist {
    ($name:literal) => {
        EscapeArtist { name: $name, script: include_str!(concat!("../workers/", $name, ".sh")) }
    };
}

impl EscapeArtist {
    /// A child and a grandchild, both in the leader's process group.
    pub const GRANDCHILD: Self = artist!("grandchild");
    /// A child in a session of its own.
    pub const SETSID_CHILD: Self = artist!("setsid_child");
    /// A double-forked daemon: a new session, and a parent that has gone.
    pub const DAEMON: Self = artist!("daemon");
    /// A daemon with an empty environment, which no marker variable can find.
    pub const DAEMON_NO_ENV: Self = artist!("daemon_no_env");
    /// A leader and a child that both ignore SIGTERM.
    pub const IGNORE_TERM: Self = artist!("ignore_term");
    /// A leader that obeys SIGTERM, and a child that ignores it.
    pub const IGNORE_TERM_CHILD: Self = artist!("ignore_term_child");
    /// A detached loop that ignores SIGTERM, and detaches more children for about two seconds.
    pub const RESPAWNER: Self = artist!("respawner");
    /// A leader that always exits with 0, and a child that keeps its stdout and stderr open.
    pub const STDOUT_HOLDER: Self = artist!("stdout_holder");
    /// A child that has been stopped with SIGSTOP.
    pub const STOPPED_CHILD: Self = artist!("stopped_child");

    /// Every one of them.
    pub const ALL: &[Self] = &[
        Self::GRANDCHILD,
        Self::SETSID_CHILD,
        Self::DAEMON,
        Self::DAEMON_NO_ENV,
        Self::IGNORE_TERM,
        Self::IGNORE_TERM_CHILD,
        Self::RESPAWNER,
        Self::STDOUT_HOLDER,
        Self::STOPPED_CHILD,
    ];

    /// The constant's name in lower case.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Writes the script to a new temporary folder, for one run.
    ///
    /// Any user may run the script, and so any user can add a pid to the list of processes that the
    /// [`Escape`] kills when it is dropped. Do not use it as root on a machine shared with people
    /// you distrust.
    pub fn set_up(self) -> io::Result<Escape> {
        let folder = tempfile::Builder::new().prefix("seats-escape-").tempdir()?;
        let script = [PRELUDE, self.script].join("\n");
        for (name, contents, mode) in
            [("worker.sh", &*script, 0o644), ("processes", "", 0o666), ("ready", "", 0o666)]
        {
            let path = folder.path().join(name);
            fs::write(&path, contents)?;
            fs::set_permissions(&path, Permissions::from_mode(mode))?;
        }
        fs::set_permissions(folder.path(), Permissions::from_mode(0o755))?;
        Ok(Escape { artist: self, folder })
    }
}

impl fmt::Debug for EscapeArtist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// An [`EscapeArtist`] that is ready to be run. Dropping it kills the survivors.
#[derive(Debug)]
pub struct Escape {
    artist: EscapeArtist,
    folder: TempDir,
}

impl Escape {
    /// The program to run.
    pub fn program(&self) -> &'static Path {
        Path::new(SHELL)
    }

    /// Its arguments. Once ready, the leader exits with 0 if `exit` is set, and otherwise goes quiet.
    pub fn args(&self, exit: bool) -> Vec<OsString> {
        vec![self.file("worker.sh").into(), if exit { "exit" } else { "stay" }.into()]
    }

    /// Waits until the worker has its processes in place.
    ///
    /// # Panics
    /// If that takes more than a minute.
    pub async fn ready(&self) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !fs::metadata(self.file("ready")).is_ok_and(|file| file.len() > 0) {
            assert!(Instant::now() < deadline, "{:?} never became ready", self.artist);
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// The pids of the worker's processes that are alive, the leader included.
    ///
    /// Zombies do not count, nor does a later process that was given the same pid.
    pub fn survivors(&self) -> Vec<u32> {
        let records = fs::read_to_string(self.file("processes")).unwrap_or_default();
        records
            .lines()
            .filter_map(Stat::parse)
            .filter(Stat::survives)
            .map(|stat| stat.pid)
            .collect()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Escape {
    fn drop(&mut self) {
        // In rounds, because a survivor may have started another.
        for _ in 0..100 {
            let survivors = self.survivors();
            if survivors.is_empty() {
                break;
            }
            let _ = Command::new(SHELL)
                .args(["-c", r#"kill -KILL "$@""#, "kill"])
                .args(survivors.iter().map(u32::to_string))
                .stderr(Stdio::null())
                .status();
            thread::sleep(PAUSE);
        }
    }
}

/// A line of `/proc/<pid>/stat`.
struct Stat {
    pid: u32,
    is_dead: bool,
    start_time: u64,
}

impl Stat {
    fn parse(line: &str) -> Option<Self> {
        let pid = line.split(' ').next()?.parse().ok()?;
        let mut fields = line.rsplit_once(") ")?.1.split(' ');
        let is_dead = matches!(fields.next()?, "Z" | "X");
        Some(Self { pid, is_dead, start_time: fields.nth(18)?.parse().ok()? })
    }

    fn survives(&self) -> bool {
        let line = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        Self::parse(&line).is_some_and(|now| !now.is_dead && now.start_time == self.start_time)
    }
}
