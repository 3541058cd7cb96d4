//! Pipelines in ordinary repositories and shells, with workers that stray.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;
use crate::process::Process;
use crate::rig::{By, Rig};

const RECEIPT: &str = r#"printf '{"packet":"%s","phase":"%s","attempt":"%s","head":"%s"}' \
    "$SEATS_PACKET" "$SEATS_PHASE" "$SEATS_ATTEMPT" "$(git rev-parse HEAD)" >"$SEATS_RECEIPT""#;

/// Says which processes it has, one of them in a session of its own, and stays.
const LINGERS: &str = "setsid sleep 600 & cat /proc/$$/stat /proc/$!/stat >../new
    mv ../new ../processes; until [ -e ../released ]; do sleep 0.05; done";

const SRC: &str = "write = ['src/**']";
const TOKEN: &str = "s3cr3t-0123456789abcdef";

/// One phase with no gates, whose worker does `work` and then writes its receipt.
fn rig(grant: &str, work: &str) -> Rig {
    let worker = "[worker]\nagent = 'command'\nargs = ['sh', '../work.sh']\ngrace = '500ms'";
    let rig = Rig::new(
        "repo",
        &format!("[grant]\n{grant}\n{worker}\n[[phase]]\nid = 'impl'\nprompt = 'Go'\n"),
    );
    give(&rig, work);
    rig
}

fn give(rig: &Rig, work: &str) {
    fs::write(rig.path("work.sh"), format!("{work}\n{RECEIPT}")).unwrap();
}

fn edit(rig: &Rig, file: &str, from: &str, to: &str) {
    let text = fs::read_to_string(rig.path(file)).unwrap();
    assert!(text.contains(from), "{text}");
    fs::write(rig.path(file), text.replace(from, to)).unwrap();
}

async fn lingering(rig: &Rig) -> Vec<Process> {
    until(|| rig.path("processes").exists()).await;
    let stats = fs::read_to_string(rig.path("processes")).unwrap();
    stats.lines().map(|stat| Process::parse(stat).unwrap()).collect()
}

async fn reason_for_stop(rig: &Rig) -> String {
    let ended = rig.drive(By::Run).await;
    assert_eq!(ended.code, 3, "{ended:?}");
    ended.record()["reason"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn with_no_write_list_configuration_is_still_out_of_scope_until_it_is_named() {
    let rig = rig("", "touch anything; git config core.fsmonitor true; echo {} >src/.mcp.json");
    let reason = reason_for_stop(&rig).await;
    assert!(
        reason.contains(".git/config (core.fsmonitor)") && !reason.contains("anything"),
        "{reason}"
    );

    edit(&rig, "pipeline.toml", "[grant]", "[grant]\nallow = ['write:.git/config']");
    assert_eq!(rig.seats("resume").await.code, 0);
    assert!(reason_for_stop(&rig).await.contains("surface: src/.mcp.json; git's and an agent's"));

    edit(&rig, "pipeline.toml", "'write:.git/config'", "'write:.git/config', 'write:**/.mcp.json'");
    assert_eq!(rig.seats("resume").await.code, 0);
    rig.complete(By::Run).await;
}

#[tokio::test]
async fn a_worker_that_hides_its_work_or_leaves_its_branch_is_not_done() {
    let commit = "git add -A; git -c user.name=a -c user.email=a@b commit -qm a";
    for (ending, words) in [
        ("git checkout -qb side", "ended on the branch `side`"),
        ("git checkout -q --detach", "ended on a detached HEAD"),
        ("git update-index --skip-worktree src/a", "skip-worktree on src/a"),
        ("git -c user.name=a -c user.email=a@b stash -q", "left in the stash"),
    ] {
        let rig = rig("", &format!("touch src/a; {commit}; echo work >src/a; {ending}"));
        let reason = reason_for_stop(&rig).await;
        assert!(reason.contains(words), "{reason}");
    }
}

#[tokio::test]
async fn git_clean_does_not_cost_the_receipt() {
    let work = "git clean -qfdx; until [ -e .seats/.gitignore ]; do sleep 0.05; done";
    rig(SRC, work).complete(By::Tick).await;
}

#[tokio::test]
async fn a_file_that_cannot_be_read_stops_nothing() {
    let mut rig = rig(SRC, "touch src/a");
    fs::create_dir(rig.path("repo/volume")).unwrap();
    fs::write(rig.path("repo/data"), "a container's").unwrap();
    let set_modes = |rig: &Rig, mode| {
        for name in ["repo/volume", "repo/data"] {
            fs::set_permissions(rig.path(name), fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    set_modes(&rig, 0);
    // Root could read them all the same.
    rig.wrapper =
        ["setpriv", "--bounding-set=-dac_override,-dac_read_search"].map(String::from).into();
    let mut cat = tokio::process::Command::new(&rig.wrapper[0]);
    cat.arg(&rig.wrapper[1]).arg("cat").arg(rig.path("repo/data"));
    assert!(String::from_utf8_lossy(&cat.output().await.unwrap().stderr).contains("denied"));

    rig.complete(By::Run).await;
    set_modes(&rig, 0o700);
}

#[tokio::test]
async fn a_lost_snapshot_stops_the_phase_until_a_person_resumes() {
    let rig = rig(SRC, LINGERS);
    rig.tick().await;
    lingering(&rig).await;
    fs::remove_dir_all(rig.path("state/snapshots")).unwrap();
    assert!(reason_for_stop(&rig).await.contains("is lost or damaged"));
    rig.release();
    assert_eq!(rig.seats("resume").await.code, 0);
    rig.complete(By::Run).await;
}

#[tokio::test]
async fn a_git_in_the_work_tree_is_not_run() {
    let mut rig =
        rig(SRC, "PATH=${PATH#*:}; printf '#!/bin/sh\\n: >../ran' >src/git; chmod +x src/git");
    let path = format!("{}:{}", rig.path("repo/src").display(), env!("PATH"));
    rig.env.push(("PATH".into(), path.into()));
    rig.complete(By::Tick).await;
    assert!(rig.path("repo/src/git").exists() && !rig.path("ran").exists());
}

#[tokio::test]
async fn a_worker_cannot_give_itself_orders_through_a_file_in_its_work_tree() {
    let work =
        format!("sed -i 's/work.sh/other.sh/; s/.state.$/\"new\"/' pipeline.toml; {LINGERS}");
    let rig = rig("", &work);
    fs::write(rig.path("other.sh"), format!("touch ../obeyed\n{RECEIPT}")).unwrap();
    fs::rename(rig.path("pipeline.toml"), rig.path("repo/pipeline.toml")).unwrap();
    std::os::unix::fs::symlink("repo/pipeline.toml", rig.path("pipeline.toml")).unwrap();
    rig.tick().await;
    let processes = lingering(&rig).await;

    let mut by_another_path = seats("pipeline tick ../pipeline.toml");
    by_another_path.current_dir(rig.path("repo/src")).env_clear().envs(rig.env.clone());
    assert!(finish(by_another_path).await.stderr.contains("it was edited"));
    assert_eq!(rig.seats("halt").await.code, 0);
    assert!(!processes[0].is_alive());
    for command in ["tick", "run"] {
        let refused = rig.seats(command).await;
        assert!(refused.code == 2 && refused.stderr.contains("it was edited"), "{refused:?}");
    }
    assert!(!rig.path("obeyed").exists());
    assert_eq!(rig.seats("resume").await.code, 0);
    rig.complete(By::Run).await;
    assert!(rig.path("obeyed").exists());

    edit(&rig, "pipeline.toml", "id = 'packet'", "id = 'next'");
    rig.complete(By::Tick).await;
}

#[tokio::test]
async fn halt_stops_a_worker_that_has_broken_its_repository() {
    let rig = rig(SRC, &format!("echo '[broken' >>.git/config; {LINGERS}"));
    rig.tick().await;
    let processes = lingering(&rig).await;
    assert_eq!(rig.seats("halt").await.code, 0);
    assert!(!processes.iter().any(|process| process.is_alive()));
}

#[tokio::test]
async fn what_a_person_does_while_it_is_stopped_is_not_blamed_on_the_worker() {
    let rig = rig(SRC, "touch stray other");
    assert!(reason_for_stop(&rig).await.ends_with("other, stray"));
    give(&rig, "");
    fs::remove_file(rig.path("repo/stray")).unwrap();
    assert_eq!(rig.seats("resume").await.code, 0);
    assert!(reason_for_stop(&rig).await.ends_with("surface: other"));

    fs::rename(rig.path("repo/other"), rig.path("repo/by-a-person")).unwrap();
    assert_eq!(rig.seats("resume").await.code, 0);
    rig.complete(By::Run).await;
}

#[tokio::test]
async fn the_detached_runner_does_not_keep_crons_lock() {
    let mut rig = rig(SRC, LINGERS);
    rig.wrapper = ["flock", "--nonblock", "cron.lock"].map(String::from).into();
    rig.tick().await;
    let processes = lingering(&rig).await;
    assert_eq!(rig.tick().await["action"], "wait");
    assert!(processes[0].is_alive());
    rig.release();
    rig.complete(By::Tick).await;
}

#[tokio::test]
async fn halt_stops_the_worker_of_a_runner_that_is_suspended() {
    let rig = rig(SRC, &format!("cat /proc/$PPID/stat >../keeper; trap '' TERM; {LINGERS}"));
    rig.tick().await;
    let processes = lingering(&rig).await;
    let keeper = fs::read_to_string(rig.path("keeper")).unwrap();
    let parent = keeper.rsplit_once(") ").unwrap().1.split(' ').nth(1).unwrap();
    let runner = Process::with_pid(parent.parse().unwrap()).unwrap();
    assert!(runner.command_line().contains("pipeline serve"));

    // If it is caught in the middle of a write, `halt` cannot use the journal, and fails.
    soon(async {
        while {
            assert!(runner.signal("STOP"));
            rig.seats("halt").await.code != 0
        } {
            runner.signal("CONT");
        }
    })
    .await;
    assert!(!processes.iter().any(|process| process.is_alive()));

    runner.signal("CONT");
    rig.release();
    rig.complete(By::Tick).await;
}

#[tokio::test]
async fn two_packets_take_turns_in_one_work_tree_and_neither_is_blamed_for_the_other() {
    let commit = "git add -A; git -c user.name=a -c user.email=a@b commit -qm a";
    let work = format!("mkdir -p $SEATS_PACKET; touch $SEATS_PACKET/a; {commit}; {LINGERS}");
    let first = rig("write = ['packet/**']", &work);
    let second = rig("write = ['second/**']", "");
    let own = format!("{:?}", second.path("repo"));
    edit(&second, "pipeline.toml", &own, &format!("{:?}", first.path("repo")));
    edit(&second, "pipeline.toml", "id = 'packet'", "id = 'second'");

    first.tick().await;
    lingering(&first).await;
    let waiting = second.tick().await;
    assert!(waiting["waits_for"].as_str().unwrap().starts_with("the packet `packet`"), "{waiting}");
    assert!(waiting["action"] == "wait" && !first.path("repo/second").exists(), "{waiting}");

    first.release();
    second.complete(By::Run).await;
    assert!(first.path("repo/second/a").exists());
    first.complete(By::Tick).await;
}

#[tokio::test]
async fn a_credential_in_a_reason_is_neither_journalled_nor_shown() {
    for work in
        ["SEATS_PHASE=$DEPLOY_TOKEN", "touch $DEPLOY_TOKEN", "git checkout -qb $DEPLOY_TOKEN"]
    {
        let mut rig = rig(SRC, work);
        rig.env.push(("DEPLOY_TOKEN".into(), TOKEN.into()));
        assert!(reason_for_stop(&rig).await.contains("[redacted]"), "{work}");
        for file in fs::read_dir(rig.path("state")).unwrap() {
            let bytes = fs::read(file.unwrap().path()).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&bytes).contains(TOKEN), "{work}");
        }
    }
}

#[tokio::test]
async fn the_report_counts_a_pipelines_turns_under_its_packet() {
    let rig = rig(SRC, "");
    rig.complete(By::Tick).await;
    let mut report = seats("report --json --log-dir");
    report.arg(rig.path(".local/state/seats/turns"));
    assert_eq!(finish(report).await.record()["seats"]["packet"]["outcomes"]["delivered"], 1);
}
