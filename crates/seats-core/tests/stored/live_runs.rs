//! A run that was lost, and that a later release must still show.

use std::fs;

use seats_core::live_runs::RunList;
use serde_json::{Value, to_value};

use crate::lines::assert_keeps;

const STORED: &str = include_str!("runs-1/01b8d3c2-5f10-7a42-9c3e-7d1f0b6a84e5.json");

#[tokio::test]
async fn a_lost_run_is_read_whole() {
    let mut then = STORED.parse::<Value>().unwrap()["run"].take();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(format!("{}.json", then["run_id"].as_str().unwrap())), STORED)
        .unwrap();

    let all = RunList::new(folder.path()).read().await.unwrap();
    assert!(all.runs[0].is_lost() && all.runs[0].quiet_for.as_secs() >= 452, "{all:?}");
    let changed_by_its_loss = ["state", "quiet_ms", "time_left_ms", "attach"];
    then.as_object_mut().unwrap().retain(|key, _| !changed_by_its_loss.contains(&&**key));
    assert_keeps(&to_value(&all.runs[0]).unwrap(), &then);
}
