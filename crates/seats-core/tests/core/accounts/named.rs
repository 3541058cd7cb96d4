//! Accounts that are shared through files. Each value stands for a process of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use seats_core::account::{AccountName, Trouble};
use tempfile::tempdir;

use super::*;
use crate::support::{detail, end};

fn team(state: &Path) -> Account {
    Account::named_in(state, &"team".parse().unwrap())
}

async fn until_counts(state: &Path, live_and_waiting: (usize, usize)) {
    loop {
        let status = team(state).status().await.unwrap();
        if (status.live, status.waiting) == live_and_waiting {
            return;
        }
        tokio::time::sleep(secs(1) / 10).await;
    }
}

#[tokio::test(start_paused = true)]
async fn trouble_is_shared_by_name_until_it_is_cleared() {
    let state = tempdir().unwrap();
    let state = state.path();
    let first = meet(&team(state), FailureKind::Quota, Some(3 * 3600)).await;

    let second = run_on(&team(state), &replying(), policy()).supervise().await;
    assert_eq!((end(&second).0, second.attempts), ("quota", 0));
    assert!(detail(&second).ends_with("seats account clear team"));
    assert_eq!(second.failure.unwrap().retry_at(), first.failure.unwrap().retry_at());
    let other = Account::named_in(state, &"other".parse().unwrap());
    assert_eq!(end(&run_on(&other, &replying(), policy()).supervise().await).0, "ok");

    let waiting = spawn(&team(state), &replying(), policy().timeout(secs(4 * 3600)));
    until_counts(state, (0, 1)).await;
    assert_eq!(team(state).clear().await.unwrap(), Some(Trouble::Quota));
    assert_eq!(end(&waiting.await.unwrap()).0, "ok");

    let all = Account::all_in(state).await.unwrap();
    assert_eq!(Vec::from_iter(all.iter().map(|it| it.name().unwrap().as_str())), ["other", "team"]);
    let folder = state.join("accounts/team");
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&folder), mode(&folder.join("ledger.json"))), (0o700, 0o600));
    assert_eq!(fs::read_dir(folder.join("runs")).unwrap().count(), 0);
}

#[tokio::test(start_paused = true)]
async fn runs_that_are_gone_give_up_their_places_and_their_turns() {
    let state = tempdir().unwrap();
    let (state, hanging) = (state.path(), Scripted::new(turn().hang()));
    let start = |agent| spawn(&team(state).limit(limit(1)), agent, StallPolicy::default());
    let gone = [start(&hanging), start(&hanging), start(&hanging)];
    until_counts(state, (1, 2)).await;
    let replying = replying();
    let last = start(&replying);
    until_counts(state, (1, 3)).await;

    gone.iter().for_each(JoinHandle::abort);
    assert_eq!(end(&last.await.unwrap()).0, "ok");
    assert_eq!(hanging.attempts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_ledger_is_begun_again_and_a_later_one_is_left_alone() {
    let state = tempdir().unwrap();
    let (state, file) = (state.path(), state.path().join("accounts/team/ledger.json"));
    let _ = meet(&team(state), FailureKind::Quota, None).await;
    for damaged in ["", "{\"v\":1,\"led", "{\"v\":1,\"ledger\":7}"] {
        fs::write(&file, damaged).unwrap();
        assert_eq!(end(&run_on(&team(state), &replying(), policy()).supervise().await).0, "ok");
    }

    let later = r#"{"v":2,"ledger":{}}"#;
    fs::write(&file, later).unwrap();
    let record = run_on(&team(state), &replying(), policy()).supervise().await;
    assert!(end(&record).0 == "setup" && detail(&record).contains("a later release"));
    assert_eq!(fs::read_to_string(&file).unwrap(), later);
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_cannot_be_made_is_named() {
    let state = tempdir().unwrap();
    fs::write(state.path().join("accounts"), "a file").unwrap();
    let record = run_on(&team(state.path()), &replying(), policy()).supervise().await;
    assert!(end(&record).0 == "setup" && detail(&record).contains("accounts/team"));
}

#[test]
fn a_name_cannot_leave_its_folder_or_pass_for_an_option() {
    for name in ["", ".", "..", "a/b", "-x", "a b", "é", "a\n", &"a".repeat(65)] {
        assert!(name.parse::<AccountName>().is_err(), "{name:?}");
    }
    assert!("me+ci@example.com".parse::<AccountName>().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_waiting_run_outlasts_a_passing_error_from_the_files() {
    let state = tempdir().unwrap();
    let (state, lock) = (state.path(), state.path().join("accounts/team/ledger.lock"));
    let _ = meet(&team(state), FailureKind::Quota, Some(3600)).await;
    let waiting = spawn(&team(state), &replying(), policy());
    until_counts(state, (0, 1)).await;
    // Between two of its looks.
    tokio::time::sleep(secs(1) / 4).await;

    fs::remove_file(&lock).and_then(|()| fs::create_dir(&lock)).unwrap();
    tokio::time::sleep(secs(10)).await;
    fs::remove_dir(&lock).unwrap();
    team(state).clear().await.unwrap();
    assert_eq!(end(&waiting.await.unwrap()).0, "ok");
}
