//! Each test starts itself again as the runner, and sends that process a real SIGINT.

use std::fs::{self, File};
use std::process::{self, Child};
use std::time::Instant;
use std::{env, thread};

use tempfile::TempDir;

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);
/// A runner that waits this out fails its test.
const GRACE: Duration = Duration::from_secs(120);
const IS_RUNNER: &str = "SEATS_TEST_IS_RUNNER";

struct Runner {
    process: Child,
    folder: TempDir,
}

impl Runner {
    fn start(test: &str, job: &str) -> Self {
        if env::var_os(IS_RUNNER).is_some() {
            let worker = Command::new("bash").args(["-c", job]);
            let runtime = tokio::runtime::Runtime::new().unwrap();
            runtime.block_on(keep_busy(worker, StallPolicy::default().grace(GRACE))).unwrap();
            process::exit(0);
        }
        let folder = tempfile::tempdir().unwrap();
        let process = process::Command::new(env::current_exe().unwrap())
            .args(["--exact", &format!("tests::{test}"), "--nocapture"])
            .env(IS_RUNNER, "1")
            .current_dir(&folder)
            .stdout(File::create(folder.path().join("stdout")).unwrap())
            .spawn();
        Self { process: process.unwrap(), folder }
    }

    fn press_ctrl_c(&mut self) {
        assert_eq!(self.process.try_wait().unwrap(), None, "the runner has already exited");
        let pid = self.process.id().to_string();
        let kill = process::Command::new("sh").args(["-c", "kill -INT $0", &pid]).status();
        assert!(kill.unwrap().success());
    }

    fn count(&self, file: &str, text: &str) -> usize {
        fs::read_to_string(self.folder.path().join(file)).unwrap_or_default().matches(text).count()
    }

    /// The runner, its keepers and all that its jobs started are in its folder.
    fn processes(&self) -> usize {
        let folder = self.folder.path().canonicalize().unwrap();
        let cwd = |process: fs::DirEntry| fs::read_link(process.path().join("cwd")).ok();
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter_map(cwd).filter(|cwd| *cwd == folder).count()
    }

    fn assert_every_run_settles(&mut self) {
        wait_until("the runner exits", || self.process.try_wait().unwrap().is_some());
        assert!(self.process.wait().unwrap().success());
        assert_eq!(self.count("stdout", ": cancelled"), SEATS);
        assert_eq!(self.processes(), 0);
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn seats_are_refilled_until_ctrl_c() {
    let job = "[ -e hold ] || exit 0; setsid sleep 300 & echo ready >>log; sleep 300";
    let mut runner = Runner::start("seats_are_refilled_until_ctrl_c", job);
    wait_until("seats have been reused", || runner.count("stdout", ": ok") > SEATS);
    fs::write(runner.folder.path().join("hold"), "").unwrap();
    wait_until("every seat is held", || runner.count("log", "ready") == SEATS);
    assert!(runner.processes() > 3 * SEATS);

    runner.press_ctrl_c();
    runner.assert_every_run_settles();
}

#[test]
fn a_second_ctrl_c_skips_the_grace_period() {
    let job = "trap 'echo asked >>log' TERM; echo ready >>log
        while ((SECONDS < 300)); do sleep 1 & wait; done";
    let mut runner = Runner::start("a_second_ctrl_c_skips_the_grace_period", job);
    wait_until("every seat is held", || runner.count("log", "ready") == SEATS);

    runner.press_ctrl_c();
    wait_until("every job was asked to stop", || runner.count("log", "asked") >= SEATS);
    assert_eq!(runner.count("stdout", ": cancelled"), 0);

    runner.press_ctrl_c();
    runner.assert_every_run_settles();
}
