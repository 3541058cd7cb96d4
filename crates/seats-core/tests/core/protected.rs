//! A grant leads no further than it says.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use seats_core::Decision::{Allow, Deny};
use seats_core::{Approval, Control, Event, Grant, Request, Run, Task};
use seats_testkit::Scripted;
use tempfile::TempDir;

use crate::support::{command, done, turn};

/// A task's folder, in a folder that stands for the rest of the machine.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(project.path("src/deep")).unwrap();
        for (name, text) in files {
            fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
            fs::write(project.path(name), text).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("project").join(name)
    }

    fn may_write(&self, glob: &str, path: &str) -> bool {
        let grant = Grant::new([format!("write:{glob}")]).unwrap();
        grant.allows(&Request::Write { paths: vec![path.into()] }, self.path(""))
    }

    fn may_run(&self, rules: &[&str], line: &str) -> bool {
        Grant::new(rules).unwrap().allows(&command(line), self.path(""))
    }
}

#[test]
fn no_broad_rule_reaches_configuration_at_any_depth() {
    let project = Project::new(&[]);
    let of_git = [".git", ".git/config", ".git/hooks/pre-commit", ".GIT/config", ".gitmodules"];
    let of_hooks = [".config/git/config", ".husky/pre-push", ".pre-commit-config.yaml", "a/HEAD"];
    let of_codex = [".codex/config.toml", ".codex/rules/a.rules", ".agents/skills/a/SKILL.md"];
    let of_claude = [".claude/settings.local.json", ".claude/agents/a.md", ".mcp.json", ".zshenv"];
    let everything = format!("{}**", project.path("").display());
    for name in [&of_git[..], &of_hooks, &of_codex, &of_claude].concat() {
        for path in [name.to_owned(), format!("src/lib/{name}")] {
            for glob in ["**", "src/**", "**/.*", "**/.*/**", "**/*.json", &everything, "/**"] {
                assert!(!project.may_write(glob, &path), "{glob} allows {path}");
            }
            assert!(project.may_write(&path, &path), "{path} cannot be named");
        }
    }
}

#[test]
fn files_that_only_look_like_it_are_ordinary() {
    let project = Project::new(&[]);
    let alike = [".gitignore", ".github/ci.yml", "src/git/config", "CLAUDE.md", "src/head.rs"];
    let written_by_claude = [".claude/worktrees/a/src/lib.rs", ".claude/hooks/run.log"];
    for path in [&alike[..], &written_by_claude].concat() {
        assert!(project.may_write("**", path), "{path}");
    }
    assert!(!project.may_write("**", ".claude/worktrees/a/.claude/settings.json"));

    let inside = Project::new(&[(".codex/worktrees/a/lib.rs", "")]).0;
    let write = Request::Write { paths: vec!["lib.rs".into()] };
    let folder = inside.path().join("project/.codex/worktrees/a");
    assert!(Grant::new(["write:**"]).unwrap().allows(&write, folder));
}

#[test]
fn a_rule_allows_only_the_names_that_it_spells_out() {
    let project = Project::new(&[]);
    assert!(project.may_write(".claude/**", ".claude/skills/a/SKILL.md"));
    assert!(project.may_write("**/{.codex,.agents}/**", "src/.agents/a"));
    assert!(!project.may_write(".claude/**", ".claude/skills/a/.git/config"));
    assert!(!project.may_write("{.claude/**,src/**}", "src/.mcp.json"));
}

#[test]
fn configuration_under_another_name_is_protected_too() {
    let project = Project::new(&[
        (
            ".git/config",
            "[core]\n\thooksPath = tools/hooks # ours\n[include]\n\tpath = \"../first\"",
        ),
        (".git/config.worktree", "[core] hookspath=more"),
        (".git/hooks/keep", ""),
        ("first", "[include]\npath = shared.conf"),
        ("agent/a", ""),
        ("src/store/HEAD", "ref: refs/heads/main"),
        ("src/store/refs/keep", ""),
    ]);
    symlink("../../src/check", project.path(".git/hooks/pre-push")).unwrap();
    symlink("agent", project.path(".claude")).unwrap();
    fs::create_dir(project.path(".codex")).unwrap();
    symlink("../src/deep", project.path(".codex/rules")).unwrap();

    symlink("servers.json", project.path(".mcp.json")).unwrap();

    for (path, by_name) in [
        ("servers.json", "servers.json"),
        ("tools/hooks/pre-commit", "tools/hooks/*"),
        ("shared.conf", "shared.conf"),
        ("src/store/config", "src/store/**"),
        ("agent/settings.json", "agent/**"),
        (".claude/settings.json", "agent/**"),
        (".codex/rules/a.rules", "src/deep/**"),
        ("src/deep/a.rules", "src/deep/**"),
        ("src/check", "src/check"),
        ("more/pre-commit", "more/*"),
    ] {
        assert!(!project.may_write("**", path), "{path}");
        assert!(project.may_write(by_name, path), "{path}");
    }
    assert!(project.may_write("**", "tools/build.sh"));
}

#[tokio::test]
async fn so_is_a_home_that_the_environment_moves_into_the_folder() {
    let project = Project::new(&[("ci/home/config.toml", "")]);
    let write = |path: &str| {
        Event::ApprovalRequested(Approval::new(path, Request::Write { paths: vec![path.into()] }))
    };
    let script = turn().event(write("ci/run")).await_control();
    let agent =
        Scripted::new(script.event(write("ci/home/config.toml")).await_control().event(done()));
    let task = Task::new("go").in_folder(project.path("")).with_env("CODEX_HOME", "ci/home");
    let task = task.with_grant(Grant::new(["write:**"]).unwrap());
    assert_eq!(Run::new(&agent, task).supervise().await.denied, ["write:ci/home/config.toml"]);
}

#[test]
fn a_hard_link_passes_no_rule() {
    let project = Project::new(&[("../private", ""), ("src/plain", "")]);
    fs::hard_link(project.path("../private"), project.path("src/linked")).unwrap();
    assert!(project.may_write("src/**", "src/plain"));
    assert!(!project.may_write("src/**", "src/linked"));
    assert!(!project.may_write("src/linked", "src/linked"));
}

#[test]
fn no_cd_takes_later_parts_out_of_the_folder() {
    let project = Project::new(&[]);
    symlink("../..", project.path("src/out")).unwrap();
    let rules = ["cd", "pushd", "popd", "builtin", "make", "mkdir", "ln"];
    let absolute = format!("cd {} && make", project.path("src").display());
    let within = ["cd src && make", "cd src; cd deep; make", "mkdir new && cd new && make"];
    for line in within.into_iter().chain([&*absolute]) {
        assert!(project.may_run(&rules, line), "{line}");
    }
    let plainly = ["cd ..; make", "cd /tmp && make", "cd src/out && make", "cd src; cd out; make"];
    let unwritten = ["cd; make", "cd - && make", "cd -P src/out", "popd; make", "cd absent; make"];
    let roundabout =
        ["pushd /; make", "builtin cd /", "ln -sfT / src; cd src", "zsh -lc 'cd / && make'"];
    for line in [&plainly[..], &unwritten, &roundabout].concat() {
        assert!(!project.may_run(&rules, line), "{line}");
    }
    assert!(project.may_run(&["cd /tmp", "make"], "cd /tmp && make"));
}

#[test]
fn a_rule_is_found_inside_any_shell_that_reads_the_line_alike() {
    let project = Project::new(&[]);
    for shell in ["bash -c", "/bin/sh -c", "/usr/bin/zsh -lc", "/opt/homebrew/bin/bash -lc"] {
        assert!(project.may_run(&["make"], &format!("{shell} 'make test'")), "{shell}");
        assert!(!project.may_run(&["make"], &format!("{shell} 'make; ls'")), "{shell}");
    }
    for shell in ["fish -c", "pwsh -c", "./zsh -lc", "/tmp/bash -c", "bash -ic"] {
        assert!(!project.may_run(&["make"], &format!("{shell} make")), "{shell}");
    }
}

#[test]
fn a_rule_for_a_shell_still_allows_it_but_not_what_is_excepted() {
    let grant = Grant::new(["sh", "bash"]).unwrap().except(["git push"]).unwrap();
    assert!(grant.allows(&command("sh -c 'git status'"), "."));
    assert!(!grant.allows(&command("sh -c 'git push'"), "."));
    assert!(!grant.allows(&command("bash -lc 'git status'"), "."));
}

#[tokio::test]
async fn a_request_that_needs_a_person_goes_past_the_grant() {
    let asked = Approval::new("a", command("make")).needing_a_person(true);
    let script = turn().event(Event::ApprovalRequested(asked)).await_control().event(done());
    let task = Task::new("go").with_grant(Grant::new(["make"]).unwrap());
    let agent = Scripted::new(script);
    assert_eq!(Run::new(&agent, task.clone()).supervise().await.denied, ["make"]);
    let attended = Run::new(&agent, task).approver(|_| async { Allow });
    assert_eq!(attended.supervise().await.denied, [""; 0]);
    let answers = [Deny, Allow].map(|decision| Control::Answer { id: "a".into(), decision });
    assert_eq!(agent.controls(), answers);
}
