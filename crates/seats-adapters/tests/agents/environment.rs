//! What a CLI's tools find in their environment.

use std::collections::BTreeSet;
use std::{env, fs};

use seats_testkit::Response;

use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!(all: nothing_of_the_hosts_is_inherited, every_marker_is_known);

/// Set by the shell, or to make tools plain and quiet. They do not say that an agent is running.
const HARMLESS: &[&str] = &[
    "_",
    "COLORTERM",
    "COREPACK_ENABLE_AUTO_PIN",
    "GH_PAGER",
    "GIT_EDITOR",
    "GIT_PAGER",
    "LC_ALL",
    "LC_CTYPE",
    "NO_COLOR",
    "NoDefaultCurrentDirectoryInExePath",
    "OLDPWD",
    "PAGER",
    "PWD",
    "SHELL",
    "SHLVL",
    "TERM",
];

/// The names that a tool sees, beyond those that its CLI was given.
async fn added_names(cli: Cli) -> BTreeSet<String> {
    let rig = Rig::calling(cli, Response::new().shell("env -0 > seen")).await;
    rig.run_task(rig.task(PROMPT).with_env("FROM_THE_TASK", "1")).await.assert_reply(DONE);
    let seen = fs::read_to_string(rig.path("seen")).unwrap();
    let names = seen.split('\0').filter_map(|entry| entry.split_once('='));
    let mut names: BTreeSet<_> = names.map(|(name, _)| name.to_owned()).collect();
    assert!(names.remove("FROM_THE_TASK"), "{names:?}");
    names.retain(|name| rig.home.env().iter().all(|(given, _)| given != name.as_str()));
    names
}

async fn nothing_of_the_hosts_is_inherited(cli: Cli) {
    assert!(env::var_os("CARGO_PKG_NAME").is_some(), "cargo should have set it for this test");
    assert!(!added_names(cli).await.contains("CARGO_PKG_NAME"));
}

async fn every_marker_is_known(cli: Cli) {
    // The list is private, and a test cannot safely change its own environment to probe it.
    let source = include_str!("../../src/program/environment.rs");
    let (_, rest) = source.split_once("const OUTER_AGENT_MARKERS").unwrap();
    let markers: Vec<_> = rest.split_once("];").unwrap().0.split('"').skip(1).step_by(2).collect();

    let mut unknown = added_names(cli).await;
    unknown.retain(|name| !markers.contains(&name.as_str()) && !HARMLESS.contains(&name.as_str()));
    assert!(unknown.is_empty(), "neither markers nor known to be harmless: {unknown:?}");
}
