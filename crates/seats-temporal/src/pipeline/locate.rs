//! Finds a pipeline's host, by asking each in turn.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use seats_core::pipeline::journal_folder;
use seats_core::unblock;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use temporalio_common::RetryPolicy;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, WorkflowContext};

use super::search_queue;

/// Hosts take turns on the search queue, so this is about how large a fleet can be searched.
const QUESTIONS: u32 = 30;
const MOST_UNANSWERED: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(20);

/// A host, and where it keeps its state.
#[derive(Clone)]
pub(crate) struct Locator {
    pub(super) host: String,
    pub(super) state: PathBuf,
}

/// What a host has of a pipeline, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Holding {
    Nothing,
    WorkTree,
    Journal,
}

#[activities]
impl Locator {
    #[activity(name = "seats_pipeline_locate")]
    pub(crate) async fn holding(
        self: Arc<Self>,
        _: ActivityContext,
        repository: PathBuf,
        packet: String,
    ) -> Result<(String, Holding), ActivityError> {
        let exists = async |path: PathBuf| unblock(move || path.exists()).await.unwrap_or(false);
        let holding = match self.folder(&repository).await {
            Ok(folder) if exists(claim(&folder, &packet)).await => Holding::Journal,
            _ if exists(repository.join(".git")).await => Holding::WorkTree,
            _ => Holding::Nothing,
        };
        Ok((self.host.clone(), holding))
    }
}

impl Locator {
    /// The folder of a repository's journal: the one that `seats pipeline` uses by default.
    pub(super) async fn folder(&self, repository: &Path) -> io::Result<PathBuf> {
        let repository = repository.to_owned();
        Ok(journal_folder(&self.state, &unblock(move || repository.canonicalize()).await??))
    }
}

/// An empty file that says that this host has taken the packet.
pub(super) fn claim(folder: &Path, packet: &str) -> PathBuf {
    folder.join(format!("temporal-{:.16x}", Sha256::digest(packet)))
}

/// The host that has begun this packet, or else the first with its work tree.
///
/// Stored histories replay through this, so a change to what it schedules needs a patch marker.
pub(super) async fn find_host<W>(
    ctx: &WorkflowContext<W>,
    repository: &Path,
    packet: &str,
) -> (String, Holding) {
    let options = ActivityOptions::with_schedule_to_close_timeout(PATIENCE)
        .task_queue(search_queue(ctx.task_queue()))
        .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
        .build();
    let (mut best, mut unanswered) = ((String::new(), Holding::Nothing), 0);
    for _ in 0..QUESTIONS {
        let question = (repository.to_owned(), packet.to_owned());
        match ctx.execute_activity(Locator::holding, question, options.clone()).await {
            Ok(answer) if answer.1 > best.1 => best = answer,
            Ok(_) => {}
            Err(_) => unanswered += 1,
        }
        if best.1 == Holding::Journal || unanswered == MOST_UNANSWERED {
            break;
        }
    }
    best
}
