//! Answers a worker's requests from the grant or the host, away from the supervisor's loop.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::{BoxFuture, FutureExt};
use futures::{Stream, StreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use crate::contract::adapter::Adapter;
use crate::contract::approval::{Approval, Decision};
use crate::contract::grant::Grant;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::watchdog::MOST_APPROVALS;
use crate::support::blocking::unblock;

pub(super) type Approver = Arc<dyn Fn(Approval) -> BoxFuture<'static, Decision> + Send + Sync>;

/// The requests that the grant does not allow, in order. The stream ends when the run does.
///
/// None is ever dropped while this exists. Once it is gone, requests are denied.
#[derive(Debug)]
pub struct Approvals(mpsc::Receiver<PendingApproval>);

impl Approvals {
    pub(super) fn with_approver() -> (Self, Approver) {
        let (sender, receiver) = mpsc::channel(1);
        let approver = move |approval| {
            let sender = sender.clone();
            async move {
                let (answer, decision) = oneshot::channel();
                // If the host has gone, `answer` is dropped here, which denies.
                drop(sender.send(PendingApproval { approval, answer }).await);
                decision.await.unwrap_or(Decision::Deny)
            }
            .boxed()
        };
        (Self(receiver), Arc::new(approver))
    }

    /// The next request, or `None` once the run has ended. Cancel-safe.
    pub async fn recv(&mut self) -> Option<PendingApproval> {
        self.next().await
    }
}

impl Stream for Approvals {
    type Item = PendingApproval;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_recv(cx)
    }
}

/// A request that waits for the host. Dropping it denies the request.
#[derive(Debug)]
pub struct PendingApproval {
    approval: Approval,
    answer: oneshot::Sender<Decision>,
}

impl PendingApproval {
    /// What is being asked.
    pub fn approval(&self) -> &Approval {
        &self.approval
    }

    /// Whether the worker withdrew the request, or has ended.
    pub fn is_withdrawn(&self) -> bool {
        self.answer.is_closed()
    }

    /// Answers it. Returns false if the worker withdrew the request or has ended.
    pub fn answer(self, decision: Decision) -> bool {
        self.answer.send(decision).is_ok()
    }
}

/// One attempt's open questions. Dropping it abandons them, so no answer reaches a later attempt.
pub(super) struct OpenApprovals {
    grant: Grant,
    folder: PathBuf,
    approver: Option<Approver>,
    open: Vec<(AbortHandle, Approval)>,
    deciding: JoinSet<Decision>,
}

impl OpenApprovals {
    pub(super) fn new(adapter: &dyn Adapter, task: &Task, approver: Option<Approver>) -> Self {
        let mut grant = task.grant().clone();
        if !grant.is_empty() {
            grant = grant.for_environment(Secrets::environment(adapter, task));
        }
        Self {
            grant,
            folder: task.folder().unwrap_or(Path::new(".")).to_owned(),
            approver,
            open: Vec::new(),
            deciding: JoinSet::new(),
        }
    }

    /// Starts on a decision, unless too many are open.
    pub(super) fn ask(&mut self, approval: &Approval) -> bool {
        if self.open.len() >= MOST_APPROVALS {
            return false;
        }
        let (grant, folder) = (self.grant.clone(), self.folder.clone());
        let (approver, request) = (self.approver.clone(), approval.clone());
        let task = self.deciding.spawn(async move {
            let check = move || {
                (!request.needs_a_person && grant.allows(&request.request, folder), request)
            };
            match (unblock(check).await, approver) {
                (Ok((true, _)), _) => Decision::Allow,
                (Ok((false, request)), Some(approver)) => approver(request).await,
                _ => Decision::Deny,
            }
        });
        self.open.push((task, approval.clone()));
        true
    }

    pub(super) fn withdraw(&mut self, id: &str) {
        let withdrawn = self.open.extract_if(.., |(_, approval)| approval.id == id);
        withdrawn.for_each(|(task, _)| task.abort());
    }

    /// The next decision, or `None` if no question is open. An approver that panics denies.
    pub(super) async fn decided(&mut self) -> Option<(Approval, Decision)> {
        loop {
            let joined = self.deciding.join_next_with_id().await?;
            let (id, decision) = joined.unwrap_or_else(|error| (error.id(), Decision::Deny));
            if let Some(index) = self.open.iter().position(|(task, _)| task.id() == id) {
                return Some((self.open.swap_remove(index).1, decision));
            }
        }
    }
}
