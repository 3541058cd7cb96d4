//! `seats run --tmux`.

use std::os::unix::net::UnixStream;
use std::path::Path;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::{SEATS, finish, shell, soon, until};

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_reply_is_on_stdout_and_the_way_in_on_stderr() {
    let ended = finish(shell("--tmux", "test -t 1 && echo hi")).await;
    assert_eq!((ended.code, &*ended.stdout), (0, "hi\n"), "{ended:?}");
    assert!(ended.stderr.starts_with("seats: to watch: tmux -S "), "{ended:?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_server_ends_when_seats_is_killed() {
    let mut seats = shell("--tmux", "sleep 600").spawn().unwrap();
    let mut stderr = BufReader::new(seats.stderr.take().unwrap()).lines();
    let line = soon(stderr.next_line()).await.unwrap().unwrap();
    let socket = Path::new(line.split(' ').find(|word| word.ends_with("/socket")).unwrap());
    assert!(UnixStream::connect(socket).is_ok());

    seats.kill().await.unwrap();
    until(|| UnixStream::connect(socket).is_err()).await;
    std::fs::remove_dir_all(socket.parent().unwrap()).unwrap();
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_server_inherits_no_descriptor() {
    let lists_the_servers = "ls -l /proc/$(tmux display-message -p '#{pid}')/fd/";
    let mut seats = tokio::process::Command::new("sh");
    seats.args(["-c", r#"exec "$0" run command --tmux -- sh -c "$1" 9</dev/zero"#, SEATS]);
    seats.arg(lists_the_servers).env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let listed = String::from_utf8(soon(seats.output()).await.unwrap().stdout).unwrap();
    assert!(listed.contains("socket:") && !listed.contains("/dev/zero"), "{listed}");
}
