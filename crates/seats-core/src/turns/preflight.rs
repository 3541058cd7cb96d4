//! What is checked before any work.

use std::time::Duration;

use crate::contract::adapter::Adapter;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::task::Task;
use crate::contract::task_check::check_options;
use crate::support::panics;

const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) async fn check(
    adapter: &dyn Adapter,
    task: &Task,
    credentials: &[String],
) -> Result<(), Failure> {
    in_time(async {
        adapter.check(task).await?;
        adapter.check_version().await?;
        exactly_one(adapter, task, credentials)
    })
    .await
}

/// A broken fallback would otherwise go unseen until the day it is needed.
pub(super) async fn check_fallback(fallback: &dyn Adapter, task: &Task) -> Result<(), Failure> {
    let mut afresh = task.clone();
    afresh = afresh.continued_in(None);
    let checked = in_time(async {
        check_options(fallback, &afresh)?;
        fallback.check(&afresh).await
    });
    let checked = checked.await;
    let blame = |detail: &str| format!("the fallback cannot start: {detail}");
    checked.map_err(|failure| failure.map_detail(blame))
}

async fn in_time(checks: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let late = |_| Failure::new(FailureKind::Setup, "the preflight did not end within a minute");
    tokio::time::timeout(TIME_LIMIT, panics::catch_async(checks))
        .await
        .map_err(late)?
        .map_err(Failure::panicked)?
}

/// If two credentials were set, the CLI would choose which account pays.
fn exactly_one(adapter: &dyn Adapter, task: &Task, names: &[String]) -> Result<(), Failure> {
    let environment = adapter.environment(task);
    // CI sets a secret that does not exist to an empty string.
    let is_set = |wanted: &&str| {
        environment
            .iter()
            .any(|(name, value)| name == wanted && !value.to_string_lossy().trim().is_empty())
    };
    let present: Vec<_> = names.iter().map(String::as_str).filter(is_set).collect();
    match present.len() {
        0 if !names.is_empty() => {
            let detail = format!("no credential is present; set one of {}", names.join(", "));
            Err(Failure::new(FailureKind::NotAuthenticated, detail))
        }
        0 | 1 => Ok(()),
        _ => {
            let detail = format!("{} are all set; keep exactly one", present.join(" and "));
            Err(Failure::new(FailureKind::Setup, detail))
        }
    }
}
