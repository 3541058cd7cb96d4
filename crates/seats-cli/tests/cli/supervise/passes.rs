//! Passes without an operator, and the arguments.

use seats_core::FailureKind;

use super::rig::Rig;
use crate::harness::*;

#[tokio::test]
async fn only_a_scheduled_pass_keeps_the_cooldown() {
    let rig = Rig::new();
    for (words, notes) in [("", 1), ("", 1), ("--request why", 2), ("--cooldown 0", 3)] {
        let ended = finish(rig.supervise(&format!("--apply {words}"))).await;
        assert_eq!((ended.code, rig.notes().len()), (0, notes), "{ended:?}");
    }
}

#[tokio::test]
async fn it_previews_unless_told_to_apply() {
    let rig = Rig::new();
    let ended = finish(rig.supervise("")).await;
    assert!(ended.code == 0 && ended.stdout.contains("preview"), "{ended:?}");
    assert_eq!(rig.notes(), [""; 0]);
}

#[tokio::test]
async fn it_shows_the_runs_warnings() {
    let rig = Rig::new();
    let mut seats = rig.supervise("");
    seats.env("SCRIPT", r#"echo '{"type":"novel"}'; reply fine"#);
    let ended = finish(seats).await;
    assert!(ended.stderr.starts_with("seats: warning: protocol_drift: "), "{ended:?}");
    assert_eq!((ended.code, ended.stderr.lines().count()), (0, 1), "{ended:?}");
}

#[tokio::test]
async fn the_exit_code_is_the_executors_or_the_failures() {
    let rig = Rig::new();
    let mut refused = rig.supervise("--apply --env ACTION");
    refused.env("ACTION", "deploy");
    assert_eq!(finish(refused).await.code, 3);

    let mut failed = rig.supervise("--apply --request why");
    failed.env("SCRIPT", "exit 1");
    let failed = finish(failed).await;
    assert_eq!(failed.code, i32::from(FailureKind::Exited.exit_code()), "{failed:?}");
    assert_eq!(rig.notes(), [""; 0]);
}

#[tokio::test]
async fn the_agent_is_read_only_and_gets_only_the_listed_variables() {
    let rig = Rig::new();
    let mut seats = rig.supervise("--env LISTED");
    seats.env("SCRIPT", r#"reply "[$LISTED,$UNLISTED,$HOME] $*""#);
    seats.envs([("LISTED", "yes"), ("UNLISTED", "no"), ("HOME", "/home/ada")]);
    let shown = finish(seats).await.stdout;
    assert!(shown.contains("[yes,,/home/ada]") && shown.contains("--tools=Read,"), "{shown}");
}

#[tokio::test]
async fn a_profile_and_the_options_set_the_agents_windows() {
    let rig = Rig::new();
    let ways = [
        rig.bare("--session --profile hasty"),
        rig.supervise("--request look --model-stall 1s --grace 0"),
    ];
    for mut seats in ways {
        seats.env("SCRIPT", "exec sleep 600");
        let ended = feed(seats, "").await;
        assert!(ended.code == 10 && ended.stderr.contains("from the model"), "{ended:?}");
        assert!(ended.stderr.contains("seats: diagnosis: "), "{ended:?}");
    }
}

#[tokio::test]
async fn a_mistake_in_a_profile_that_was_not_chosen_is_found_too() {
    for (wrong, message) in [
        ("agent = 'codex'\nmodle = 'big'", "line 5: unknown field `modle`"),
        ("agent = 'command'", "line 4: command cannot supervise"),
        ("agent = 'gemini'", "line 4: gemini cannot supervise"),
    ] {
        let policy = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&policy, format!("[profile.a]\nagent = 'claude'\n[profile.b]\n{wrong}"))
            .unwrap();
        let mut seats = seats("supervise --session --profile a");
        seats.arg(policy.path()).env("PATH", "/bin/none");
        let ended = finish(seats).await;
        assert!(ended.code == 2 && ended.stderr.contains(message), "{ended:?}");
    }
}

#[tokio::test]
async fn wrong_arguments_exit_2() {
    let rig = Rig::new();
    for (words, named) in [
        ("--profile careful", "--session"),
        ("--session --profile other", "[profile.other]"),
        ("claude --session --profile careful", "--profile"),
        ("claude --session --idle 59s", "1 to 60"),
        ("claude --session --idle 61m", "1 to 60"),
        ("--session --profile careful --model big", "--profile"),
        ("claude --exec", "--exec has no effect"),
        ("claude --idle 5m", "--session"),
        ("claude --session --cooldown 5m", "--cooldown"),
        ("claude --env KEY=value", "name"),
        ("claude --web --operator ada", "--session"),
        ("claude --session --web", "--operator"),
        ("claude --session --operator ada", "--web"),
        ("claude --session --web --operator a:b", "letters"),
        ("claude --session --web --operator ada --origin http://*", "scheme"),
        ("claude --session --web --operator ada --origin http://localhost/path", "scheme"),
    ] {
        let mut seats = rig.bare(words);
        seats.env("PATH", "/bin/none");
        let ended = finish(seats).await;
        assert!(ended.code == 2 && ended.stderr.contains(named), "{words}: {ended:?}");
    }
}
