//! Runs a test again in a process of its own, to give the host another user or environment.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, thread};

const IS_RERUN: &str = "SEATS_TEST_RERUN";
const NOBODY: u32 = 65534;

/// A command that runs only the current test.
pub(crate) fn this_test() -> Command {
    this_test_in(&env::current_exe().unwrap())
}

fn this_test_in(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(IS_RERUN, "1");
    command
}

pub(crate) async fn alone(variables: &[(&str, &str)], test: impl Future<Output = ()>) {
    if env::var_os(IS_RERUN).is_some() {
        return test.await;
    }
    passes(this_test().envs(variables.iter().copied()));
}

pub(crate) async fn unprivileged(test: impl Future<Output = ()>) {
    if !is_privileged() {
        return test.await;
    }
    // The build folder may be closed to other users. Another process makes the copy, since a file
    // that is open for writing while some other test forks cannot be run.
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let copy = folder.path().join("host");
    let mut install = Command::new("install");
    assert!(install.arg(env::current_exe().unwrap()).arg(&copy).status().unwrap().success());
    passes(this_test_in(&copy).uid(NOBODY).gid(NOBODY).current_dir(&folder));
}

/// Root of a namespace with only one user is just that user by another name.
fn is_privileged() -> bool {
    let users = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    let is_alone = matches!(users.split_whitespace().collect::<Vec<_>>()[..], [_, _, "1"]);
    fs::metadata("/proc/self").unwrap().uid() == 0 && !is_alone
}

fn passes(test: &mut Command) {
    let output = test.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{text}");
    assert!(output.status.success() && text.contains(" 1 passed"), "it failed in its own process");
}
