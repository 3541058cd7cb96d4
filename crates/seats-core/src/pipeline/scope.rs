//! Judges what a worker has done to the work tree.

use std::io::ErrorKind;
use std::path::Path;

use super::error::PipelineError;
use super::progress::Progress;
use super::workspace::Change;
use super::{Pipeline, blocking};
use crate::contract::grant::ProtectedPaths;
use crate::support::text::one_line;

const LISTED_PATHS: usize = 20;
const LISTED_CHARS: usize = 300;

pub(super) const LOST_SNAPSHOT: &str = "the snapshot that this phase is judged against is lost or \
    damaged; look over the work tree yourself, since `resume` takes it as it is";

impl Pipeline {
    /// What a phase that begins now will be judged against, if the workspace can say.
    pub(super) async fn take_snapshot(&self) -> Result<Option<String>, PipelineError> {
        let snapshot = match self.plan.rules.limits_writes() {
            true => self.workspace.snapshot().await.map(Some),
            false => self.workspace.snapshot_protected().await,
        };
        snapshot.map_err(PipelineError::Workspace)
    }

    /// Why the phase must stop, if it must. A worker that `has_finished` is also held to its branch.
    pub(super) async fn scope_violation(
        &self,
        progress: &Progress,
        has_finished: bool,
    ) -> Result<Option<String>, PipelineError> {
        let mut violation = None;
        if has_finished {
            violation = self.wrong_branch(progress).await?;
        }
        if let (None, Some(snapshot)) = (&violation, &progress.this_phase.snapshot) {
            violation = self.stray_changes(snapshot, has_finished).await?;
        }
        Ok(violation.map(|reason| self.secrets().conceal(&reason)))
    }

    async fn wrong_branch(&self, progress: &Progress) -> Result<Option<String>, PipelineError> {
        let Some(wanted) = &progress.branch else { return Ok(None) };
        let found = match self.workspace.branch().await.map_err(PipelineError::Workspace)? {
            Some(branch) if branch == *wanted => return Ok(None),
            Some(branch) => format!("the branch `{}`", one_line(&branch, LISTED_CHARS)),
            None => "a detached HEAD".to_owned(),
        };
        Ok(Some(format!(
            "the worker ended on {found}; check out the branch `{wanted}`, with the work to keep"
        )))
    }

    async fn stray_changes(
        &self,
        snapshot: &str,
        has_finished: bool,
    ) -> Result<Option<String>, PipelineError> {
        let mut changes = match self.workspace.describe_changes(snapshot).await {
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Ok(Some(LOST_SNAPSHOT.to_owned()));
            }
            changes => changes.map_err(PipelineError::Workspace)?,
        };
        changes.retain(|change| has_finished || !change.counts_only_at_the_end);
        if changes.is_empty() {
            return Ok(None);
        }
        let (writable, folder) = (self.writable.clone(), self.workspace.folder().to_owned());
        blocking(move || {
            let protected = ProtectedPaths::of(folder);
            changes.retain(|it| !writable.allows_relative_path(Path::new(&it.path), &protected));
            Ok((!changes.is_empty()).then(|| reason(&changes, &protected)))
        })
        .await
    }
}

fn reason(strays: &[Change], protected: &ProtectedPaths) -> String {
    let shown = |Change { path, detail, .. }: &Change| {
        let detail = detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        one_line(&format!("{path}{detail}"), LISTED_CHARS)
    };
    let listed: Vec<_> = strays.iter().take(LISTED_PATHS).map(shown).collect();
    let mut reason = format!("changed outside the write surface: {}", listed.join(", "));
    if strays.len() > listed.len() {
        reason += &format!(" and {} more", strays.len() - listed.len());
    }
    if strays.iter().any(|stray| !protected.names_needed(Path::new(&stray.path)).is_empty()) {
        reason += "; git's and an agent's own files are writable only by a glob that names them";
    }
    reason
}
