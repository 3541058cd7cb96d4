//! Finds configuration that goes by a name of its own. Everything here blocks.
//!
//! This crate runs no git, so it reads git's settings loosely, and may find too much.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Each moves configuration to a path of any name.
const VARIABLES: [&str; 5] =
    ["CODEX_HOME", "CLAUDE_CONFIG_DIR", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_DIR"];

/// Protected folders whose entries people link to files that they keep elsewhere.
const FOLDERS_WITH_LINKS: [&str; 9] = [
    ".agents/skills",
    ".claude",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/skills",
    ".codex",
    ".codex/rules",
    ".husky",
];

/// These instruct a model, but neither run nor permit anything.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

const LONGEST_CONFIG: u64 = 1 << 20;
const MOST_CONFIGS: usize = 32;

/// Where a worker's environment moves configuration to.
pub(super) fn in_environment(environment: Vec<(OsString, OsString)>) -> Vec<PathBuf> {
    let is_known = |name: &OsString| VARIABLES.iter().any(|known| name == known);
    environment
        .into_iter()
        .filter(|(name, _)| is_known(name))
        .map(|(_, path)| path.into())
        .collect()
}

/// The links that have one of these protected names in `folder` or lie within one, and what the
/// settings of a repository there name.
pub(super) fn seen_from(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let mut git = folder.join(".git");
    if let Some(target) = read(&git).strip_prefix("gitdir: ") {
        git = folder.join(target.trim_end());
    }
    let common = git.join(read(&git.join("commondir")).trim_end());
    let (mut hooks, included) =
        named_in_config(vec![common.join("config"), git.join("config.worktree")], folder);
    hooks.push(common.join("hooks"));

    let with_links = FOLDERS_WITH_LINKS.map(|name| folder.join(name));
    let entries =
        with_links.iter().chain(&hooks).flat_map(|it| it.read_dir().into_iter().flatten());
    let entries = entries.flatten().map(|entry| entry.path());
    let is_link =
        |path: &PathBuf| path.is_symlink() && !INSTRUCTIONS.iter().any(|name| path.ends_with(name));
    let links = names.iter().map(|name| folder.join(name)).chain(entries).filter(is_link);
    [links.collect(), hooks, included].concat()
}

/// Each `hooksPath` and each `path`, whatever section it is in.
fn named_in_config(mut unread: Vec<PathBuf>, top: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut hooks, mut included) = (Vec::new(), Vec::new());
    for _ in 0..MOST_CONFIGS {
        let Some(file) = unread.pop() else { break };
        for (key, value) in read(&file).lines().filter_map(setting) {
            if key.eq_ignore_ascii_case("hooksPath") {
                hooks.push(top.join(value));
            } else if key.eq_ignore_ascii_case("path") {
                unread.push(file.with_file_name(value));
                included.push(file.with_file_name(value));
            }
        }
    }
    (hooks, included)
}

/// Reads `key = value`, which may follow a section's header and have quotes or a comment.
fn setting(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once('=')?;
    let value = match value.trim_start().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next()?,
        None => value.split(['#', ';']).next()?.trim(),
    };
    Some((key.rsplit(']').next()?.trim(), value))
}

/// Empty unless it is a plain file. Opening a pipe would wait for ever.
fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(LONGEST_CONFIG).read_to_end(&mut bytes)).ok();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
