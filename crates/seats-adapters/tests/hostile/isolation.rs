//! Runs the current test again in a process of its own.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs, panic, thread};

use rustix::process::getuid;
use tokio::runtime::Builder;

use crate::resources::Process;

const IS_RERUN: &str = "SEATS_TEST_RERUN";

#[derive(Clone, Copy)]
pub(crate) enum Isolation {
    Process,
    /// Only its own processes count against its limit.
    User,
    /// What it mounts is seen by nobody else.
    Mounts,
}

impl Isolation {
    /// Runs the test on each kind of runtime. Even a panic that something catches fails it.
    pub(crate) fn run(self, test: impl AsyncFn()) {
        if env::var_os(IS_RERUN).is_none() {
            return self.rerun();
        }
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::exit(1);
        }));
        for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
            runtime.worker_threads(2).thread_keep_alive(Duration::from_millis(10)).enable_all();
            runtime.build().unwrap().block_on(test());
        }
    }

    fn rerun(self) {
        let scratch = tempfile::tempdir().unwrap();
        let mut test = match self {
            Self::Process => Command::new(env::current_exe().unwrap()),
            Self::User if is_privileged() => {
                let user = unused_user();
                std::os::unix::fs::chown(&scratch, Some(user), Some(user)).unwrap();
                // By this name, it runs even if the build folder is closed to other users.
                let mut test = Command::new("/proc/self/exe");
                test.uid(user).gid(user);
                test
            }
            // Since Linux 5.14, each user namespace has a count of its own.
            Self::User => unshared(&[]),
            Self::Mounts => unshared(&["--mount"]),
        };
        test.args(["--exact", thread::current().name().unwrap(), "--include-ignored"]);
        test.arg("--nocapture").env(IS_RERUN, "1").env("TMPDIR", scratch.path()).current_dir("/");
        let output = test.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{text}");
        assert!(output.status.success() && text.contains(" 1 passed"), "it failed on its own");
    }
}

fn unshared(namespaces: &[&str]) -> Command {
    let mut unshare = Command::new("unshare");
    unshare.arg("--map-root-user").args(namespaces).arg(env::current_exe().unwrap());
    unshare
}

/// Root of a namespace with only one user is just that user by another name.
fn is_privileged() -> bool {
    let users = fs::read_to_string("/proc/self/uid_map").unwrap();
    getuid().is_root() && !matches!(users.split_whitespace().collect::<Vec<_>>()[..], [_, _, "1"])
}

fn unused_user() -> u32 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let owner = |process: Process| fs::metadata(format!("/proc/{}", process.pid)).ok();
    let busy: Vec<_> = Process::all().filter_map(owner).map(|owner| owner.uid()).collect();
    let next = || 40_000 + std::process::id() % 2000 * 10 + TRIED.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next).find(|user| !busy.contains(user)).unwrap()
}
