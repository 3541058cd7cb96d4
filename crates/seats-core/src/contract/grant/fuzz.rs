//! Grants, against the real shells and a real folder.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use seats_fuzz::{Fuzzer, assert_short_line};

use super::rule::LONGEST_RULE;
use super::{Grant, shell};
use crate::contract::approval::Request;

const LINES: [&str; 8] = [
    "cargo test --workspace",
    "cargo test -p 'my crate' | tail -n 5",
    r#"cargo test "a \"b\" \$c \d" && tail HEAD~1 --jobs=2; tail a\ b"#,
    r#"bash -lc 'cargo test -p "my crate" | tail'"#,
    r#"/bin/bash -lc "tail 'a b' && cargo test \"c\"""#,
    "'cargo' te\"st\"\t'' é a=b:c,d+e@f%g",
    "cargo test && rm -r src",
    "cargo test $(rm x) `rm y` > log",
];

const SHELL_WORDS: &str = r#"' " \ '' "" ; | & && || |& ;; $ $x ${x} $(rm) $' $" ` ! # ~ ~+ = x= : * ? [a]
    {a,b} {1..3} ( ) < > << <( \\ \" \' - -- % time rm tail bash -lc"#;

/// Each command prints its words. There is no `PATH`, so no other program could start.
const STAND_INS: &str = r#"
    show() { shown=; for word; do shown="$shown$word$gap"; done; printf '%s\n' "$shown" >&2; }
    cargo() { show cargo "$@"; }
    tail() { show tail "$@"; }
    gap=$2 PATH=/nonexistent
"#;

/// Restricted, and with no other builtin, bash can neither name a program nor write a file.
const ONLY_PRINTF: &str = r#"
    command_not_found_handle() { show "$@"; }
    for shell in {,/bin/,/usr/bin/}{sh,bash,dash,zsh}; do eval "$shell"'() { eval "$2"; }'; done
    others=$(compgen -b -X '@(printf|eval|set|enable)')
    enable -n $others; set -r; enable -n set enable
"#;

/// The commands that a shell really runs, sorted, since the commands of a pipe run in no fixed
/// order.
fn run_by(shell: &str, prelude: &str, line: &str, folder: &Path) -> Vec<Vec<String>> {
    let mut command = Command::new(shell);
    if shell == "bash" {
        command.args(["--norc", "-O", "extglob"]);
    }
    let script = format!("{STAND_INS}{prelude}eval \"$1\"");
    command.args(["-c", &script, shell, line, "\x1f"]).current_dir(folder).stdin(Stdio::null());
    let path = std::env::var_os("PATH").unwrap();
    let printed = command.env_clear().env("PATH", path).output().unwrap().stderr;
    let words = |shown: &str| shown.split_terminator('\x1f').map(str::to_owned).collect();
    let printed = String::from_utf8(printed).unwrap();
    let mut commands: Vec<_> = printed.lines().map(words).collect();
    commands.sort();
    commands
}

fn command(line: &str) -> Request {
    Request::Command { line: line.into(), cwd: None }
}

#[test]
fn an_approved_line_runs_only_the_named_commands() {
    compare_with_bash_and("sh", "");
}

#[test]
#[ignore = "needs zsh: run scripts/test"]
fn it_does_so_in_zsh_too() {
    compare_with_bash_and("zsh", "setopt extendedglob\n");
}

fn compare_with_bash_and(other_shell: &str, prelude: &str) {
    let (grant, folder) =
        (Grant::new(["cargo test", "tail"]).unwrap(), tempfile::tempdir().unwrap());
    // Something for a glob to match.
    std::fs::write(folder.path().join("a"), "").unwrap();
    let fuzzer = Fuzzer::new("shell lines", LINES).words(SHELL_WORDS.split_whitespace());
    fuzzer.run_text(400, |line, _| {
        // Longer output takes several writes, which could interleave with those of other commands
        // in the pipe.
        if !grant.allows(&command(line), ".") || line.len() > 500 {
            return false;
        }
        let parts = shell::split(line).unwrap();
        let mut believed = shell::inside_wrapper(&parts).unwrap_or(parts);
        believed.sort();
        assert_eq!(run_by("bash", ONLY_PRINTF, line, folder.path()), believed);
        let is_named = |words: &Vec<String>| words[0] == "tail" || words[..2] == ["cargo", "test"];
        assert!(believed.iter().all(is_named));
        if shell::words(line).is_none_or(|words| is_named(&words)) {
            assert_eq!(run_by(other_shell, prelude, line, folder.path()), believed);
        }
        true
    });
}

#[test]
fn a_rule_stays_in_its_folder_and_its_kind_and_can_be_taken_back() {
    let outside = tempfile::tempdir().unwrap();
    let folder = outside.path().join("repo");
    std::fs::create_dir_all(folder.join("src")).unwrap();
    symlink(outside.path(), folder.join("src/link")).unwrap();
    let write = |path: &Path| Request::Write { paths: vec![path.into()] };
    let escapes = ["../a.rs".into(), "src/link/a.rs".into(), outside.path().join("a.rs")];
    let tool = Request::Tool { name: "WebFetch".into(), input: String::new() };

    let rules = ["write:src/**", "write:**/*.{rs,toml}", "write:./[a-s]*/?.rs", "write:/srv/**"];
    let rules = rules.into_iter().chain(["tool:WebFetch", "cargo test", "git commit -m 'a b'"]);
    let words = r"write: tool: net: ** * ? / .. ./ ~ { } {a, [ ] [! - , \ :".split(' ');
    Fuzzer::new("grant rules", rules).words(words).run_text(600, |rule, _| {
        // A debug build takes seconds over a glob that repeats one letter thousands of times.
        if (500..=LONGEST_RULE).contains(&rule.len()) {
            return false;
        }
        let grant = match Grant::new([rule]) {
            Ok(grant) => grant,
            Err(refusal) => {
                assert_short_line(&refusal.to_string());
                return false;
            }
        };
        let glob = rule.trim().strip_prefix("write:");
        let is_tool = rule.trim().starts_with("tool:");
        if !glob.is_some_and(|glob| glob.trim().starts_with('/')) {
            assert!(!escapes.iter().any(|path| grant.allows(&write(path), &folder)));
        }
        let revoked = grant.clone().except([rule]).unwrap();
        for (request, is_of_its_kind) in [
            (write("src/a.rs".as_ref()), glob.is_some()),
            (tool.clone(), is_tool),
            (command(rule), glob.is_none() && !is_tool),
        ] {
            assert!(is_of_its_kind || !grant.allows(&request, &folder), "{request}");
            assert!(!revoked.allows(&request, &folder), "{request}");
        }
        true
    });
}
