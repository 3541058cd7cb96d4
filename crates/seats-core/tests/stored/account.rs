//! A named account whose quota is spent, with one run live and one waiting.

use std::fs;
use std::path::Path;

use seats_core::Account;
use seats_core::account::Trouble;

#[tokio::test]
async fn an_accounts_trouble_outlives_its_runs() {
    let state = tempfile::tempdir().unwrap();
    let folder = state.path().join("accounts/team");
    fs::create_dir_all(&folder).unwrap();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/account-1/ledger.json");
    fs::copy(stored, folder.join("ledger.json")).unwrap();

    let status = Account::named_in(&state, &"team".parse().unwrap()).status().await.unwrap();
    assert_eq!((status.trouble, status.live, status.waiting), (Some(Trouble::Quota), 0, 0));
    assert!(status.retry_at.is_some());
}
