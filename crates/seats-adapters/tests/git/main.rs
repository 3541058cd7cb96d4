//! What counts as a change, on real git.
#![cfg(all(feature = "git", target_os = "linux"))]

mod blinding;
mod ordinary;

use std::path::Path;
use std::process::Command;

use seats_adapters::GitWorkspace;
use seats_core::pipeline::Workspace;
use tempfile::TempDir;

const CONFIG: &str = ".git/config";

const REPOSITORY: &str = "git init -q repo; cd repo
    echo 1 >a; echo 2 >b; echo '*.log' >.gitignore; commit";

/// Runs a script in which `commit` commits everything.
fn shell(folder: &Path, script: &str) -> String {
    let prelude = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
        commit() { git add -A; git -c user.name=t -c user.email=t@localhost -c maintenance.auto=0 commit -qm t $1; }";
    let mut shell = Command::new("sh");
    shell.env_clear().env("PATH", env!("PATH")).current_dir(folder);
    let output = shell.args(["-ec", &format!("{prelude}\n{script}")]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A repository, and a snapshot of it as the user left it. Looking must alter nothing.
struct Watched {
    home: TempDir,
    state: TempDir,
    workspace: GitWorkspace,
    snapshot: String,
}

impl Watched {
    /// A snapshot that is not whole is exact only for protected files.
    async fn new(user: &str, is_whole: bool) -> Self {
        let [home, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let folder = shell(home.path(), &format!("{REPOSITORY}\n{user}\npwd"));
        let before = every_byte(&home);
        let workspace = GitWorkspace::open(folder.trim_end(), state.path()).await.unwrap();
        let snapshot = match is_whole {
            true => workspace.snapshot().await.unwrap(),
            false => workspace.snapshot_protected().await.unwrap().unwrap(),
        };
        assert_eq!(every_byte(&home), before);
        Self { home, state, workspace, snapshot }
    }

    fn run(&self, script: &str) -> String {
        shell(self.workspace.folder(), &format!("export HOME={:?}\n{script}", self.home.path()))
    }

    async fn changes(&self) -> Vec<String> {
        self.workspace.changes_since(&self.snapshot).await.unwrap()
    }

    async fn after(&self, worker: &str) -> Vec<String> {
        self.run(worker);
        let before = every_byte(&self.home);
        let changes = self.changes().await;
        assert_eq!(every_byte(&self.home), before);
        assert_eq!(self.changes().await, changes, "a second look uses what the first found");
        changes
    }
}

fn every_byte(home: &TempDir) -> String {
    shell(home.path(), "find . -type f -size -2048 -exec cksum {} + | sort")
}

/// What the worker is held to have changed, after the user.
async fn changes(user: &str, worker: &str) -> Vec<String> {
    Watched::new(user, true).await.after(worker).await
}

#[tokio::test]
async fn every_kind_of_change_counts() {
    let cases: [(_, &[&str]); 7] = [
        ("mkdir new; touch new/file", &["new/file"]),
        ("echo 3 >a", &["a"]),
        ("chmod +x a", &["a"]),
        ("rm a", &["a"]),
        ("git mv a c", &["a", "c"]),
        ("echo 3 >a; commit", &["a"]),
        ("echo 3 >a; commit; echo 1 >a", &["a"]),
    ];
    for (worker, expected) in cases {
        assert_eq!(changes("", worker).await, expected, "{worker}");
    }
}

#[tokio::test]
async fn a_commit_that_is_reverted_is_undone() {
    assert_eq!(changes("", "echo 3 >a; commit; echo 1 >a; commit").await, [""; 0]);
}

#[tokio::test]
async fn the_users_earlier_changes_and_ignored_files_do_not_count() {
    let user = "echo mine >a; rm b; touch staged untracked; git add staged";
    assert_eq!(changes(user, "touch build.log").await, [""; 0]);
    assert_eq!(changes(user, "commit").await, [""; 0]);
    assert_eq!(changes(user, "git checkout -q a; rm untracked").await, ["a", "untracked"]);
}

#[tokio::test]
async fn odd_names_arrive_whole() {
    let worker = "touch -- ' x ' '\"q\"' '*' -n 'line\nbreak' é \"$(printf '\\377')\"";
    assert_eq!(
        changes("", worker).await,
        [" x ", "\"q\"", "*", "-n", "line\nbreak", "é", "\u{fffd}"]
    );
}

#[tokio::test]
async fn a_linked_worktree_is_judged_alone() {
    let user = "git worktree add -q ../linked; cd ../linked";
    assert_eq!(changes(user, "echo 3 >a; commit; touch c ../repo/other").await, ["a", "c"]);
}

#[tokio::test]
async fn an_embedded_repository_is_one_path_even_with_no_commit() {
    let embed = "git init -q 'in*'; touch 'in*/file'";
    assert_eq!(changes(embed, "touch inside").await, ["inside"]);
    assert_eq!(changes("", embed).await, ["in*"]);
    assert_eq!(changes(embed, "cd 'in*'; commit").await, ["in*"]);
}

#[tokio::test]
async fn a_file_outside_a_sparse_checkout_counts_only_if_it_is_changed() {
    let user = "mkdir in out; touch in/file out/file; commit; git sparse-checkout set in";
    assert_eq!(changes(user, "mkdir out; touch out/new").await, ["out/new"]);
}
