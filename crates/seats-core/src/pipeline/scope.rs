//! Judges what a worker has done to the work tree.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use tokio::time::sleep;

use super::error::PipelineError;
use super::progress::{LeftBehind, Progress};
use super::workspace::Change;
use super::{Pipeline, blocking};
use crate::contract::grant::ProtectedPaths;
use crate::support::journal::sha256;
use crate::support::text::one_line;

const LISTED_PATHS: usize = 20;
const LISTED_CHARS: usize = 300;

pub(super) const LOST_SNAPSHOT: &str = "the snapshot that this phase is judged against is lost or \
    damaged; look over the work tree yourself, since `resume` takes it as it is";

/// With more changes out of scope than this, a phase keeps its snapshot whatever is mended.
const MOST_REMEMBERED: usize = 1000;

/// A look can catch git in the middle of a checkout.
const SECOND_LOOK_AFTER: Duration = Duration::from_millis(200);

/// The changes that the grant does not cover. `None` if the snapshot is lost.
type Strays = Option<Vec<Stray>>;

struct Stray {
    change: Change,
    is_protected: bool,
}

impl Pipeline {
    /// What the next worker is judged against.
    ///
    /// A phase keeps its snapshot only while something that its last worker did is yet to be undone
    /// or allowed. So what a person or another packet has done in between is not blamed on it.
    pub(super) async fn next_snapshot(
        &self,
        progress: &Progress,
    ) -> Result<Option<String>, PipelineError> {
        if let Some(snapshot) = &progress.this_phase.snapshot {
            let left = progress.job.as_ref().and_then(|job| job.left_behind.as_ref());
            let is_mended = match left.and_then(|left| left.strays.as_ref()) {
                Some(left) if left.is_empty() => true,
                Some(left) => self.strays(progress).await?.is_some_and(|strays| {
                    !strays.iter().any(|stray| left.contains(&stray.digest()))
                }),
                None => false,
            };
            if !is_mended {
                return Ok(Some(snapshot.clone()));
            }
        }
        let snapshot = match self.plan.rules.limits_writes() {
            true => self.workspace.snapshot().await.map(Some),
            false => self.workspace.snapshot_protected().await,
        };
        snapshot.map_err(PipelineError::Workspace)
    }

    /// Why a worker that is still at work must stop, if it must.
    pub(super) async fn violation_so_far(&self, progress: &Progress) -> Option<String> {
        // Files move under a check, so an error is passed over. The look after its end decides.
        let look = async || self.reason(&self.strays(progress).await.ok()?, false);
        look().await?;
        sleep(SECOND_LOOK_AFTER).await;
        look().await
    }

    /// Judges a worker that is gone. One that left a valid receipt has finished, and is also held
    /// to its branch.
    pub(super) async fn judge_ending(
        &self,
        progress: &Progress,
        has_receipt: bool,
    ) -> Result<LeftBehind, PipelineError> {
        let strays = self.strays(progress).await?;
        let wrong_branch = if has_receipt { self.wrong_branch(progress).await? } else { None };
        let scope_violation = wrong_branch.or_else(|| self.reason(&strays, has_receipt));
        let strays = strays.filter(|strays| strays.len() <= MOST_REMEMBERED);
        let strays = strays.map(|strays| strays.iter().map(Stray::digest).collect());
        Ok(LeftBehind { head: self.head().await?, has_receipt, scope_violation, strays })
    }

    async fn wrong_branch(&self, progress: &Progress) -> Result<Option<String>, PipelineError> {
        let Some(wanted) = &progress.branch else { return Ok(None) };
        let found = match self.workspace.branch().await.map_err(PipelineError::Workspace)? {
            Some(branch) if branch == *wanted => return Ok(None),
            Some(branch) => format!("the branch `{}`", one_line(&branch, LISTED_CHARS)),
            None => "a detached HEAD".to_owned(),
        };
        Ok(Some(self.secrets().conceal(&format!(
            "the worker ended on {found}; check out the branch `{wanted}`, with the work to keep"
        ))))
    }

    async fn strays(&self, progress: &Progress) -> Result<Strays, PipelineError> {
        let Some(snapshot) = &progress.this_phase.snapshot else { return Ok(Some(Vec::new())) };
        let mut changes = match self.workspace.describe_changes(snapshot).await {
            Ok(changes) if changes.is_empty() => return Ok(Some(Vec::new())),
            Err(error) if error.kind() == ErrorKind::InvalidData => return Ok(None),
            changes => changes.map_err(PipelineError::Workspace)?,
        };
        let (writable, folder) = (self.writable.clone(), self.workspace.folder().to_owned());
        blocking(move || {
            let protected = ProtectedPaths::of(folder);
            changes.retain(|it| !writable.allows_relative_path(Path::new(&it.path), &protected));
            let stray = |change: Change| {
                let is_protected = !protected.names_needed(Path::new(&change.path)).is_empty();
                Stray { change, is_protected }
            };
            Ok(Some(changes.into_iter().map(stray).collect()))
        })
        .await
    }

    fn reason(&self, strays: &Strays, has_finished: bool) -> Option<String> {
        let Some(strays) = strays else { return Some(LOST_SNAPSHOT.to_owned()) };
        let counts = |stray: &&Stray| has_finished || !stray.change.counts_only_at_the_end;
        let strays: Vec<_> = strays.iter().filter(counts).collect();
        let listed: Vec<_> = strays.iter().take(LISTED_PATHS).map(|stray| stray.shown()).collect();
        let mut reason = format!("changed outside the write surface: {}", listed.join(", "));
        if strays.len() > listed.len() {
            reason += &format!(" and {} more", strays.len() - listed.len());
        }
        if strays.iter().any(|stray| stray.is_protected) {
            reason +=
                "; git's and an agent's own files are writable only by a glob that names them";
        }
        (!strays.is_empty()).then(|| self.secrets().conceal(&reason))
    }
}

impl Stray {
    fn shown(&self) -> String {
        let Change { path, detail, .. } = &self.change;
        let detail = detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        one_line(&format!("{path}{detail}"), LISTED_CHARS)
    }

    /// For the journal, since a path may hold a credential.
    fn digest(&self) -> String {
        format!("{:.16}", sha256(&self.change.path))
    }
}
