//! Workers in the panes of a real, private tmux server.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use super::host::{ROLE, this_test};
use super::*;
use crate::evidence::Evidence;

const KEPT: &Keeper = &Keeper::Required;

/// Starts with its first pane, and is killed when dropped.
struct Server(TempDir);

impl Server {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn run(&self, args: &[&str]) -> bool {
        tmux(self.0.path()).args(args).status().unwrap().success()
    }

    async fn start(&self, launch: Launch) -> Result<Tree, SpawnError> {
        start_in(self.0.path(), launch).await
    }

    /// Starts a script in the server's folder, and waits until it writes the file `ready`.
    async fn start_script(&self, script: &str) -> Tree {
        let cwd = Some(self.0.path().to_owned());
        let grace = Duration::from_secs(3);
        let tree = self.start(Launch { cwd, grace, ..shell(KEPT, script) }).await.unwrap();
        self.line("ready");
        tree
    }

    fn line(&self, file: &str) -> String {
        let read = || fs::read_to_string(self.0.path().join(file)).unwrap_or_default();
        eventually(&format!("`{file}` is written"), || read().ends_with('\n'));
        read().trim_end().to_owned()
    }

    fn wait_until_ended(&self) {
        eventually("the server has ended", || !self.run(&["has-session"]));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

fn tmux(folder: &Path) -> Command {
    let mut command = Command::new("tmux");
    command.arg("-S").arg(folder.join("tmux")).args(["-f", "/dev/null"]).env_remove("TMUX");
    command.stdin(Stdio::null()).stderr(Stdio::null());
    command
}

fn open_pane(folder: &Path, command: Vec<OsString>) {
    assert!(tmux(folder).args(["new-session", "-d"]).args(command).status().unwrap().success());
}

async fn start_in(folder: &Path, launch: Launch) -> Result<Tree, SpawnError> {
    let pane = PaneLaunch::prepare(launch).await?;
    open_pane(folder, pane.command());
    pane.connect().await
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn no_artist_survives_a_stop() {
    for &artist in EscapeArtist::ALL {
        let (server, escape) = (Server::new(), artist.set_up().unwrap());
        let mut tree = server.start(escaping(KEPT, &escape, false)).await.unwrap();
        escape.ready().await;
        assert_eq!(soon(tree.stop(BRIEF)).await.survivors, Some(0), "{artist:?}");
        assert_eq!(escape.survivors(), [0; 0], "{artist:?}");
        server.wait_until_ended();
    }
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn the_hosts_death_ends_the_tree_but_not_a_persons_window() {
    if let Ok(role) = env::var(ROLE) {
        let (folder, script) = role.split_once('\n').unwrap();
        let worker = start_in(folder.as_ref(), launch(KEPT, "sh", &[script, "stay"]));
        let _tree = runtime().block_on(worker).unwrap();
        return std::thread::sleep(PATIENCE);
    }
    let (server, escape) = (Server::new(), EscapeArtist::DAEMON.set_up().unwrap());
    let role = format!("{}\n{}", server.0.path().display(), escape.args(false)[0].display());
    let mut host = this_test(&role).stdout(Stdio::null()).spawn().unwrap();
    runtime().block_on(escape.ready());
    assert!(server.run(&["new-window", "-d", "-t", ":7", "sleep", "120"]));
    host.kill().unwrap();
    host.wait().unwrap();
    eventually("the tree is empty", || escape.survivors().is_empty());
    eventually("the worker's window is closed", || !server.run(&["select-window", "-t", ":0"]));
    assert!(server.run(&["select-window", "-t", ":7"]));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_closed_pane_hangs_up_and_ends_even_a_worker_that_stays() {
    for order in ["kill-pane", "kill-server"] {
        let (server, escape) = (Server::new(), EscapeArtist::DAEMON.set_up().unwrap());
        let daemon = format!("sh '{}' exit", escape.args(true)[0].display());
        let stay =
            "trap 'echo > hup' HUP; trap '' TERM; echo > ready; while :; do sleep 9 & wait; done";
        let mut tree = server.start_script(&format!("{daemon}; {stay}")).await;
        server.run(&[order]);
        server.line("hup");
        assert_eq!(soon(tree.leader_exit()).await.unwrap().signal(), Some(libc::SIGKILL));
        eventually("the tree is empty", || escape.survivors().is_empty());
    }
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn keys_and_resizes_reach_the_worker() {
    let server = Server::new();
    let script = "echo > ready; read -r line < /dev/tty; trap 'stty size > size' WINCH
        echo \"$line\" > typed; while :; do sleep 0.05; done";
    let mut tree = server.start_script(script).await;
    server.run(&["send-keys", "hello", "Enter"]);
    assert_eq!(server.line("typed"), "hello");
    server.run(&["resize-window", "-x", "101", "-y", "33"]);
    assert_eq!(server.line("size"), "33 101");
    server.run(&["send-keys", "C-c"]);
    assert_eq!(soon(tree.leader_exit()).await.unwrap().signal(), Some(libc::SIGINT));
    server.wait_until_ended();
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_worker_gets_the_hosts_launch_and_the_panes_terminal() {
    let server = Server::new();
    let mut launch = launch(KEPT, "sleep", &["120"]);
    launch.env = vec![("TERM".into(), "the host's".into()), ("ODD".into(), "#{a} $b;".into())];
    launch.lease = Some(server.0.path().join("lease"));
    let tree = server.start(launch).await.unwrap();
    let process = PathBuf::from(format!("/proc/{}", tree.leader()));

    let read = || fs::read_to_string(process.join("environ")).unwrap();
    eventually("the program is loaded", || !read().is_empty());
    let environment = read();
    let variables: Vec<_> = environment.split('\0').filter_map(|v| v.split_once('=')).collect();
    let [("ODD", "#{a} $b;"), ("TERM", term), ("TMUX", _), ("TMUX_PANE", "%0")] = variables[..]
    else {
        panic!("{variables:?}");
    };
    assert_ne!(term, "the host's");
    assert_eq!(process.join("cwd").read_link().unwrap(), env::current_dir().unwrap());
    eventually("only stdio is open", || process.join("fd").read_dir().unwrap().count() == 3);
    assert_eq!(Stat::of(tree.leader() as i32).unwrap().session, tree.leader() as i32);
    assert!(!reclaim(&server.0.path().join("lease")).await.unwrap());
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn work_in_a_pane_is_evidence() {
    let server = Server::new();
    let tree = server.start_script("echo > ready; read -r _; while :; do :; done").await;
    let evidence = Evidence::new(&tree, None);
    soon(async { while evidence.probe(&[]).await.activity.is_working {} }).await;
    server.run(&["send-keys", "Enter"]);
    soon(async { while !evidence.probe(&[]).await.activity.is_working {} }).await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_dropped_launch_leaves_nothing() {
    for polls in 0..20 {
        let server = Server::new();
        let pane = PaneLaunch::prepare(launch(KEPT, "sleep", &["120"])).await.unwrap();
        let folder = Path::new(&pane.command()[1]).parent().unwrap().to_owned();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        open_pane(server.0.path(), pane.command());
        tokio::select! {
            biased;
            () = async { for _ in 0..polls { tokio::task::yield_now().await } } => {}
            tree = pane.connect() => drop(tree.unwrap()),
        }
        assert!(!folder.exists());
        server.wait_until_ended();
    }
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_program_that_cannot_start_is_blamed() {
    let server = Server::new();
    let started = server.start(launch(KEPT, "true", &[&"x".repeat(4 << 20)])).await;
    assert!(matches!(started, Err(SpawnError::Program(_))), "{started:?}");
    server.wait_until_ended();
}

#[tokio::test]
async fn a_pane_needs_a_keeper() {
    for keeper in [Keeper::Off, Keeper::At("/no/keeper".into())] {
        let prepared = PaneLaunch::prepare(launch(&keeper, "true", &[])).await;
        assert!(matches!(prepared, Err(SpawnError::NoKeeper(_))), "{keeper:?}");
    }
}
