//! What developers and agents do every day counts for no more than it is.

use std::fs::{self, File};
use std::io::ErrorKind;

use seats_core::pipeline::Reservation;

use super::*;

#[tokio::test]
async fn everyday_commands_change_nothing() {
    let submodule = "git init -q ../lib; (cd ../lib; mkdir .claude; echo {} >.claude/a; commit)
        git -c protocol.file.allow=always submodule -q add ../lib; commit
        git submodule -q deinit lib; rm -rf .git/modules";
    let cases = [
        ("", "touch a; chmod +x b; chmod -x b; cp a ../a; rm a; mv ../a a; mkdir empty"),
        ("", "git config user.name t; git remote add fork ../fork; git branch -q --track topic"),
        ("", "git gc -q; git worktree add -q ../other; git tag v1"),
        ("", "git worktree add -q .claude/worktrees/a; echo '**/.claude/a' >>.git/info/exclude"),
        (
            "",
            "mkdir -p .pytest_cache/v; echo '*' >.pytest_cache/.gitignore; touch .pytest_cache/v/a",
        ),
        ("", "mkdir -p build.log/lib/.claude; echo {} >build.log/lib/.claude/settings.json"),
        ("echo '* text=auto' >.gitattributes; printf 'a\\r\\n' >mine", "commit 2>/dev/null"),
        ("mkdir .claude; echo {} >.claude/a; echo .claude >>.git/info/exclude", "git clean -qfdx"),
        ("echo 3 >a; git add a; echo 4 >a; touch mine; echo 5 >new", "git add -N .; git reset -q"),
        ("echo 3 >a; git add a; echo 4 >a", "git -c user.name=t -c user.email=t@t commit -qm t"),
        ("git config core.filemode false; chmod +x a; echo 3 >a", "commit"),
        (
            "mkdir in out; touch in/a out/a; commit; git sparse-checkout set in",
            "git sparse-checkout add out",
        ),
        ("echo 'a eol=crlf' >.gitattributes; commit", "echo 3 >a; git checkout -q a"),
        (submodule, "git -c protocol.file.allow=always submodule -q update --init"),
    ];
    for (user, worker) in cases {
        assert_eq!(changes(user, worker).await, [""; 0], "{worker}");
    }
}

#[tokio::test]
async fn an_edit_of_gitignore_is_only_that() {
    let cases = [
        ("touch mine", "echo mine >>.gitignore"),
        ("touch old.log", ": >.gitignore"),
        ("", "echo /target >>.gitignore; mkdir target; touch target/built"),
    ];
    for (user, worker) in cases {
        assert_eq!(changes(user, worker).await, [".gitignore"], "{worker}");
    }
}

#[tokio::test]
async fn files_that_git_has_put_aside_count_only_if_the_worker_ends_so() {
    for step in ["git -c user.name=t -c user.email=t@t stash -q", "git checkout -qf HEAD~"] {
        let watched = Watched::new("echo 3 >b; commit; echo mine >a", true).await;
        watched.run(&format!("{step}; echo {{}} >.mcp.json"));
        let changes = watched.workspace.describe_changes(&watched.snapshot).await.unwrap();
        let is_deferred =
            |path| changes.iter().find(|it| it.path == path).unwrap().counts_only_at_the_end;
        assert!(is_deferred("a") && !is_deferred(".mcp.json"), "{step}: {changes:?}");
    }
}

#[tokio::test]
async fn a_bare_repository_can_be_put_back_though_other_files_are_not_read() {
    let watched = Watched::new("git init -q --bare fixture; commit", false).await;
    assert_eq!(watched.after("echo >>fixture/config").await, ["fixture/config"]);
    assert_eq!(watched.after("git checkout -q .").await, [""; 0]);
}

#[tokio::test]
async fn a_commit_is_judged_after_the_one_before_it_is_pruned() {
    let worker = "old=$(git rev-parse HEAD); echo 3 >a; commit --amend; echo 1 >a
        git reflog expire --expire=now --all; git gc -q --prune=now; ! git cat-file -e $old";
    assert_eq!(changes("", worker).await, ["a"]);
}

#[tokio::test]
async fn a_repository_may_name_its_objects_by_sha256() {
    let user = "git init -q --object-format=sha256 ../new; cd ../new; touch a; commit; touch mine";
    assert_eq!(changes(user, "echo 3 >a; commit").await, ["a"]);
}

#[tokio::test]
async fn a_pipe_and_a_huge_file_are_not_read() {
    assert_eq!(changes("", "rm a; mkfifo a pipe").await, ["a"]);
    let watched = Watched::new("truncate -s 1T mine", true).await;
    watched.run("truncate -s 1T new");
    assert_eq!(watched.changes().await, ["new"]);
}

/// How much this process has read, with the programs that it has run. Each test has its own.
fn bytes_read() -> u64 {
    let io = fs::read_to_string("/proc/self/io").unwrap();
    io.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_file_is_read_again_only_when_it_is_touched() {
    const LARGE: u64 = 64 << 20;
    // The pause lets the file's times settle.
    let watched = Watched::new(&format!("truncate -s {LARGE} large; sleep 0.2"), true).await;
    let mut readings = Vec::new();
    for step in ["", "touch large; sleep 0.2", ""] {
        watched.run(step);
        let before = bytes_read();
        assert_eq!(watched.changes().await, [""; 0]);
        readings.push((bytes_read() - before) / LARGE);
    }
    assert_eq!(readings, [0, 1, 0]);
}

#[tokio::test]
async fn a_snapshot_that_is_damaged_is_not_taken_for_one_of_nothing() {
    for damage in ["rm -r ./*", ": >\"$(ls ./*/entries)\"", "echo { >\"$(ls ./*/about.json)\""] {
        let watched = Watched::new("", true).await;
        shell(watched.state.path(), damage);
        let error = watched.workspace.changes_since(&watched.snapshot).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData, "{damage}");
    }
}

/// The first release stored a commit and a tree, with the tree's new objects among the snapshots.
#[tokio::test]
async fn a_snapshot_of_the_first_release_is_still_judged_against() {
    let user = "echo '* text=auto' >.gitattributes; printf 'a\\r\\n' >mine; echo 9 >b
        git init -q in; (cd in; touch a; commit)";
    let mut watched = Watched::new(user, true).await;
    let state = watched.state.path().display();
    watched.snapshot = watched.run(&format!(
        r#"rm -r {state}/*; mkdir {state}/info; echo "$PWD/.git/objects" >{state}/info/alternates
        cp -p .git/index ~/index; export GIT_INDEX_FILE=~/index GIT_OBJECT_DIRECTORY={state}
        git add --all 2>/dev/null; printf '%s %s' "$(git rev-parse HEAD)" "$(git write-tree)""#
    ));
    assert_eq!(watched.after("echo 3 >a; touch new; commit 2>/dev/null").await, ["a", "new"]);
    assert_eq!(watched.after("echo 1 >a; rm new; commit 2>/dev/null").await, [""; 0]);
}

#[tokio::test]
async fn a_work_tree_is_reserved_for_as_long_as_any_lock_of_its_holder() {
    let Watched { workspace, state, home: _home, .. } = Watched::new("", true).await;
    let [first, second] = ["first", "second"].map(|name| [state.path().join(name)]);
    let holder = async || match workspace.reserve("second", &second).await.unwrap() {
        Reservation::Taken(name) => Some(name),
        _ => None,
    };
    let reservation = workspace.reserve("first", &first).await.unwrap();
    assert_eq!(holder().await.as_deref(), Some("first"));

    let lease = File::create(&first[0]).unwrap();
    lease.lock().unwrap();
    drop(reservation);
    assert_eq!(holder().await.as_deref(), Some("first"));
    lease.unlock().unwrap();
    assert_eq!(holder().await, None);
}
