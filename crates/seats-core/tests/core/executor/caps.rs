//! Caps and modes.

use super::*;

#[tokio::test]
async fn only_log_is_allowed_until_the_host_says_otherwise() {
    let executor = Executor::new(Journal::in_memory().unwrap(), Mode::Apply);
    let executor = executor.action("act", Act::default());
    let refused = refusal(executor.execute("b", &acts(&["well"])).await.unwrap());
    assert!(matches!(refused, Refusal::DailyCap { cap: 0, .. }));
    let note = r#"{"action": "log", "message": "hello"}"#;
    executor.execute("b", &block(note)).await.unwrap();
    assert_eq!(executor.history(9).await.unwrap()[0].request, note);

    assert_eq!(executor.preamble().matches("\n- `").count(), 1);
    assert!(executor.preamble().contains("Fields: `message`"));
    let preamble = executor.cap("act", Caps::per_day(3)).preamble();
    assert!(preamble.contains("- `act` (at most 3 a day): Acts."), "{preamble}");
}

#[tokio::test]
async fn an_overrun_refuses_the_batch_whole_and_spends_nothing() {
    let rig = Rig::new(Caps::per_day(3).per_batch(2));
    let refused = refusal(rig.apply("1", &acts(&["a", "b", "c"])).await);
    assert!(matches!(refused, Refusal::BatchCap { cap: 2, asked: 3, .. }));
    rig.apply("1", &acts(&["a", "b"])).await;
    let refused = refusal(rig.apply("2", &acts(&["c", "d"])).await);
    assert!(matches!(refused, Refusal::DailyCap { cap: 3, spent: 2, asked: 2, .. }));
    rig.apply("2", &acts(&["c"])).await;
    assert_eq!(rig.ran(), ["a", "b", "c"]);
}

#[tokio::test]
async fn the_day_rolls() {
    let state = tempfile::tempdir().unwrap();
    let journal = Journal::open(state.path()).await.unwrap();
    let rig = Rig { journal, ..Rig::new(Caps::per_day(1)) };
    let database = rusqlite::Connection::open(state.path().join("journal.sqlite")).unwrap();
    let age = "UPDATE executor_request SET at_ms = at_ms - 60000 * ?";
    rig.apply("1", &acts(&["a"])).await;
    let seconds_ago = "SELECT abs(unixepoch() - at_ms / 1000) FROM executor_request";
    assert!(database.query_row(seconds_ago, [], |row| row.get::<_, u32>(0)).unwrap() < 3600);
    database.execute(age, [24 * 60 - 1]).unwrap();
    rig.apply("2", &acts(&["too soon"])).await;
    database.execute(age, [2]).unwrap();
    rig.apply("3", &acts(&["b"])).await;
    assert_eq!(rig.ran(), ["a", "b"]);
}

#[tokio::test]
async fn off_and_preview_change_nothing() {
    let rig = Rig::new(Caps::per_day(1));
    let (off, preview) = (rig.executor(Mode::Off), rig.executor(Mode::Preview));
    assert_eq!((off.mode(), preview.mode()), (Mode::Off, Mode::Preview));
    assert_eq!(off.execute("b", &acts(&["a"])).await.unwrap(), BatchOutcome::Off);
    assert_eq!(
        statuses(&preview.execute("b", &acts(&["b"])).await.unwrap()),
        [StepStatus::Planned]
    );
    rig.apply("b", &acts(&["c"])).await;
    refusal(preview.execute("next", &acts(&["d"])).await.unwrap());
    assert_eq!(rig.ran(), ["c"]);
}

#[tokio::test]
async fn neither_a_preview_nor_a_finished_batch_leaves_a_lock_file() {
    let state = tempfile::tempdir().unwrap();
    let journal = Journal::open(state.path()).await.unwrap();
    let rig = Rig { journal, ..Rig::new(Caps::UNLIMITED) };
    for mode in [Mode::Preview, Mode::Apply] {
        rig.executor(mode).execute("b", &acts(&["a"])).await.unwrap();
        let mut names = state.path().read_dir().unwrap().map(|file| file.unwrap().file_name());
        assert_eq!(names.find(|name| name.to_string_lossy().starts_with("batch-")), None);
    }
    assert_eq!(rig.ran(), ["a"]);
}
