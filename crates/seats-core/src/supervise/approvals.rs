//! Answers a worker's requests from the grant or the host, away from the supervisor's loop.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, FutureExt, OptionFuture};
use futures_util::{Stream, StreamExt};
use tokio::sync::{mpsc, oneshot};

use super::allowances::Allowances;
use super::host_tasks::HostTasks;
use crate::contract::adapter::Adapter;
use crate::contract::approval::{Answer, Approval, Decision, Request};
use crate::contract::grant::Grant;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::watchdog::MOST_APPROVALS;
use crate::support::blocking::unblock;
use crate::support::panics;

/// Whoever answers for the host.
#[derive(Clone)]
pub(super) struct Approver {
    decide: Arc<dyn Fn(Approval) -> BoxFuture<'static, Answer> + Send + Sync>,
    /// False for one that can say only yes or no.
    pub(super) answers_questions: bool,
}

impl Approver {
    pub(super) fn new<F>(
        answers_questions: bool,
        decide: impl Fn(Approval) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: Into<Answer>> + Send + 'static,
    {
        let decide = move |approval| decide(approval).map(Into::into).boxed();
        Self { decide: Arc::new(decide), answers_questions }
    }

    /// One that says only yes or no is still asked whether a tool may be called, even if that tool
    /// puts a question.
    fn hears(&self, approval: &Approval) -> bool {
        let is_call = matches!(approval.request, Request::Tool { .. });
        self.answers_questions || !approval.is_question() || is_call
    }
}

/// The requests that the grant does not allow, in order. The stream ends when the run does.
///
/// None is ever dropped while this exists. Once it is gone, requests are denied.
#[derive(Debug)]
pub struct Approvals(mpsc::Receiver<PendingApproval>);

impl Approvals {
    pub(super) fn with_approver(answers_questions: bool) -> (Self, Approver) {
        let (sender, receiver) = mpsc::channel(1);
        let approver = Approver::new(answers_questions, move |approval| {
            let sender = sender.clone();
            async move {
                let (answer, answered) = oneshot::channel();
                // If the host has gone, `answer` is dropped here, which denies.
                drop(sender.send(PendingApproval { approval, answer }).await);
                answered.await.unwrap_or(Decision::Deny.into())
            }
        });
        (Self(receiver), approver)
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
    answer: oneshot::Sender<Answer>,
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
        self.respond(decision.into())
    }

    /// Answers it in full. Returns false if the worker withdrew the request or has ended.
    pub fn respond(self, answer: Answer) -> bool {
        self.answer.send(answer).is_ok()
    }
}

/// One attempt's open questions. Dropping it abandons them, so no answer reaches a later attempt.
pub(super) struct OpenApprovals {
    grant: Grant,
    folder: PathBuf,
    approver: Option<Approver>,
    allowances: Allowances,
    deciding: HostTasks<Approval, Answer>,
    /// Closes once the latest request has reached the host, or needs no host.
    last_in_line: Option<oneshot::Receiver<()>>,
}

impl OpenApprovals {
    pub(super) fn new(
        adapter: &dyn Adapter,
        task: &Task,
        approver: Option<Approver>,
        allowances: Allowances,
    ) -> Self {
        let mut grant = task.grant().clone();
        if !grant.is_empty() {
            grant = grant.for_environment(Secrets::environment(adapter, task));
            grant = grant.for_remote(panics::catch(|| adapter.is_remote()) != Ok(false));
        }
        let folder = task.folder().unwrap_or(Path::new(".")).to_owned();
        Self { grant, folder, approver, allowances, deciding: HostTasks::new(), last_in_line: None }
    }

    /// Starts on an answer, unless too many are open.
    pub(super) fn ask(&mut self, approval: &Approval) -> bool {
        if self.deciding.len() >= MOST_APPROVALS {
            return false;
        }
        let (grant, folder) = (self.grant.clone(), self.folder.clone());
        let (allowances, request) = (self.allowances.clone(), approval.clone());
        let approver = self.approver.clone().filter(|approver| approver.hears(approval));
        let (place_in_line, closed) = oneshot::channel();
        let earlier = OptionFuture::from(self.last_in_line.replace(closed));
        self.deciding.spawn(approval.clone(), async move {
            let check = move || {
                let is_allowed = allowances.cover(&request, &folder)
                    || !request.needs_a_person && grant.allows(&request.request, folder);
                (is_allowed, request)
            };
            // The checks end in any order, but the host is asked in the transcript's.
            let (checked, _) = tokio::join!(unblock(check), earlier);
            let mut answer = match (checked, approver) {
                (Ok((true, _)), _) => return Answer::Allow,
                (Ok((false, request)), Some(approver)) => (approver.decide)(request),
                _ => return Decision::Deny.into(),
            };
            let prompt_answer = answer.as_mut().now_or_never();
            drop(place_in_line);
            match prompt_answer {
                Some(answer) => answer,
                None => answer.await,
            }
        });
        true
    }

    pub(super) fn withdraw(&mut self, id: &str) {
        self.deciding.abandon(|approval| approval.id == id);
    }

    /// The next answer, or `None` if no question is open. An approver that panics denies.
    pub(super) async fn answered(&mut self) -> Option<(Approval, Answer)> {
        let (approval, answer) = self.deciding.ended().await?;
        if answer == Some(Answer::AllowForConversation) {
            self.allowances.remember(&approval, &self.folder);
        }
        Some((approval, answer.unwrap_or(Decision::Deny.into())))
    }
}
