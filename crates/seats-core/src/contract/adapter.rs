//! The contract between the supervisor and whatever does the work.

use std::ffi::OsString;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{BoxStream, Stream, StreamExt};
use serde_json::Value;

use crate::account::Account;
use crate::contract::approval::{Answer, Decision};
use crate::contract::ending::Ending;
use crate::contract::event::{Event, ToolKind};
use crate::contract::evidence::{Activity, Inspection};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::image::Image;
use crate::contract::task::Task;

/// Starts workers of one kind. See the [crate's example](crate) for the smallest one.
///
/// Implement it and [`Worker`] under [`#[async_trait]`](crate::async_trait). The supervisor puts a
/// time limit on every call and catches every panic, but no method may block its thread.
#[async_trait]
pub trait Adapter: Send + Sync {
    /// A short fixed name for records, such as `codex`.
    fn name(&self) -> &str;

    /// How much of its work a worker shows, which decides the default windows.
    /// Default: [`Visibility::Items`].
    fn visibility(&self) -> Visibility {
        Visibility::Items
    }

    /// Whether its workers can do this. By default they have no [`Capability`].
    fn supports(&self, _capability: Capability) -> bool {
        false
    }

    /// Whether its workers' processes and files are out of sight, as on another machine. A
    /// [grant](crate::Grant) then judges no path by the host's disk. Default: false.
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether this task cannot be the [next turn](Control::NextTurn) of a warm worker, though its
    /// options are the same. Default: false.
    fn needs_new_worker(&self, _task: &Task) -> bool {
        false
    }

    /// Refuses a task that could not start, without starting anything.
    async fn check(&self, _task: &Task) -> Result<(), Failure> {
        Ok(())
    }

    /// Refuses a version that cannot work. It may run the program, so it is called only on request.
    async fn check_version(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Refuses an answer that does not fit the task's [schema](Task::with_schema), as
    /// [`BadOutput`](FailureKind::BadOutput). An adapter with [`Capability::Schema`] must
    /// implement it: the default refuses every answer, so that none passes unchecked.
    async fn check_output(&self, _task: &Task, _output: &Value) -> Result<(), Failure> {
        let detail = format!("{} cannot check an answer against its schema", self.name());
        Err(Failure::new(FailureKind::Unsupported, detail))
    }

    /// The environment variables that a worker on this task would have. If a variable is named like
    /// a credential, its value is kept out of records. Default: the task's own variables.
    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        task.env().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// The account that its runs share. Default: none. An adapter that wraps another should pass
    /// this on.
    fn account(&self) -> Option<&Account> {
        None
    }

    /// This agent, with its runs on a shared [account](crate::account). A fallback is another agent,
    /// and has an account only if it is given one too.
    fn on_account(self, account: &Account) -> OnAccount<Self>
    where
        Self: Sized,
    {
        OnAccount { account: account.clone(), adapter: self }
    }

    /// Starts a worker. If this future is dropped, whatever it had started must end.
    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure>;
}

macro_rules! forward_adapter {
    ($($pointer:ty: $account:expr),+ $(,)?) => {$(
        #[async_trait]
        impl<A: Adapter + ?Sized> Adapter for $pointer {
            fn name(&self) -> &str {
                (**self).name()
            }

            fn visibility(&self) -> Visibility {
                (**self).visibility()
            }

            fn supports(&self, capability: Capability) -> bool {
                (**self).supports(capability)
            }

            fn needs_new_worker(&self, task: &Task) -> bool {
                (**self).needs_new_worker(task)
            }

            fn is_remote(&self) -> bool {
                (**self).is_remote()
            }

            async fn check(&self, task: &Task) -> Result<(), Failure> {
                (**self).check(task).await
            }

            async fn check_version(&self) -> Result<(), Failure> {
                (**self).check_version().await
            }

            async fn check_output(&self, task: &Task, output: &Value) -> Result<(), Failure> {
                (**self).check_output(task, output).await
            }

            fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
                (**self).environment(task)
            }

            fn account(&self) -> Option<&Account> {
                let account: fn(&Self) -> Option<&Account> = $account;
                account(self)
            }

            async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
                (**self).start(attempt).await
            }
        }
    )+};
}

forward_adapter!(
    &A: |pointer| A::account(pointer),
    Box<A>: |pointer| A::account(pointer),
    Arc<A>: |pointer| A::account(pointer),
    OnAccount<A>: |agent| Some(&agent.account),
);

/// An agent whose runs share an account. [`Adapter::on_account`] makes it.
#[derive(Debug, Clone)]
pub struct OnAccount<A: ?Sized> {
    account: Account,
    adapter: A,
}

impl<A: ?Sized> Deref for OnAccount<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.adapter
    }
}

/// One attempt in progress. Dropping it must end everything that it started.
#[async_trait]
pub trait Worker: Send {
    /// The next event, or `None` once the worker is gone.
    ///
    /// At a minimum, a worker reports [`Event::TurnStarted`], then [`Event::Finished`] or
    /// [`Event::Failed`], then `None`. If a worker stays alive after it has finished, its run waits
    /// for up to [`exit_wait`](crate::StallPolicy::exit_wait).
    ///
    /// This must be cancel-safe: the future is often dropped unfinished, and no event may be lost.
    async fn next_event(&mut self) -> Option<Event>;

    /// Queues a control for the agent, and returns at once.
    fn control(&mut self, _control: Control) {}

    /// Whether these silent calls did any work since the last probe, or since they began.
    ///
    /// The first answer after an event only sets a baseline. By default no work is ever found.
    async fn probe(&mut self, _calls: &[RunningCall]) -> bool {
        false
    }

    /// A [probe](Self::probe) that also says what the model's provider has sent. The supervisor
    /// calls this one, whose default is only the probe. `calls` is empty if none has processes.
    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        Activity::of_processes(!calls.is_empty() && self.probe(calls).await)
    }

    /// What these calls' processes are waiting for, after `quiet_for` without progress. It must
    /// disturb neither them nor the next probe, and is dropped after 2 seconds.
    ///
    /// By default nothing is seen, so every [`Diagnosis`](crate::Diagnosis) says `unknown`.
    async fn inspect(&mut self, _calls: &[RunningCall], _quiet_for: Duration) -> Inspection {
        Inspection::default()
    }

    /// Ends the worker and all that it started, and returns once they are gone.
    ///
    /// Every attempt ends with this call. It may be dropped unfinished and called again with no
    /// grace period. Of the events that are ready afterwards, only [`Event::Usage`] is used.
    ///
    /// The default does nothing, which suits a worker whose work ends as soon as it is dropped.
    async fn stop(&mut self, _stop: Stop) -> Ending {
        Ending::default()
    }
}

/// A worker that is only a stream of events, and is stopped by being dropped. The `futures` crate
/// builds such streams; see the [crate's example](crate).
pub fn stream_worker(events: impl Stream<Item = Event> + Send + 'static) -> Box<dyn Worker> {
    struct Streamed(BoxStream<'static, Event>);

    #[async_trait]
    impl Worker for Streamed {
        async fn next_event(&mut self) -> Option<Event> {
            self.0.next().await
        }

        async fn stop(&mut self, _: Stop) -> Ending {
            self.0 = futures_util::stream::empty().boxed();
            Ending::default()
        }
    }

    Box::new(Streamed(events.boxed()))
}

/// How much of its work a worker shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// The model's output as it streams. The model window defaults to 6 minutes.
    Deltas,
    /// Only finished items. The model window defaults to the tool window's 15 minutes.
    Items,
    /// Only what a program chooses to print. Both windows are off until set.
    Output,
}

/// Something that not every worker can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// Continue an earlier conversation.
    Resume,
    /// Ask for permission, and take [`Control::Answer`].
    Approvals,
    /// Show its permission requests to a person too. A request that neither the grant nor an
    /// approver decides is then left for that person, and not denied.
    AsksInPerson,
    /// Take [`Control::Nudge`].
    Nudge,
    /// Take [`Control::Interrupt`].
    Interrupt,
    /// Report turns as it goes, so that they can be capped.
    CapTurns,
    /// Report tokens as it goes, so that they can be capped.
    CapTokens,
    /// Report cost as it goes, or enforce [`Attempt::max_cost_usd`] itself.
    CapCost,
    /// Take a [probe](Worker::probe) while it waits for start-up or the model. The probe asks about
    /// one [`ToolKind::Hook`] as old as the silence, which stands for any unreported work of the
    /// CLI's own. Its [activity](Worker::activity) is also read while it waits for a subagent or
    /// compaction.
    ProbeOwnWork,
    /// Take a [literal prompt](Task::with_literal_prompt), and later messages, as plain text.
    LiteralPrompt,
    /// Report its conversation, messages, reasoning, calls and usage as [`Event::Item`]s too.
    /// Without this, the supervisor makes a plainer transcript from the other events.
    Transcript,
    /// Take [`Control::Respond`]: replies to its questions, a reason for a denial, and a changed
    /// input.
    Answers,
    /// Stay alive between the turns of a [`Conversation`](crate::Conversation). See
    /// [`Attempt::stays_warm`].
    StayWarm,
    /// Take [`Task::with_instructions`].
    Instructions,
    /// Take [`Task::with_effort`].
    Effort,
    /// Take [`Task::with_schema`], reply with the JSON as text, and
    /// [check it](Adapter::check_output).
    Schema,
    /// Take [`Task::with_image`].
    Images,
    /// Take [`Task::with_mcp_server`].
    McpServers,
    /// Take [`Task::with_tool`], and report each call as [`Event::HostToolCalled`].
    HostTools,
    /// Take [`Task::with_access`].
    Access,
    /// Take [`Task::forking`].
    Fork,
    /// Take [`Task::planning_first`].
    Plan,
    /// Take [`Control::StopCommand`], and a nudge that says why.
    StopTools,
}

/// What an adapter needs to start one worker.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Attempt {
    /// The task. On a retry it resumes the conversation, and its prompt may say so.
    pub task: Task,
    /// Counts from 1 within a run.
    pub number: u32,
    /// The grace period, for a worker that is dropped before it is stopped.
    pub grace: Duration,
    /// What is left of the run's cost cap.
    pub max_cost_usd: Option<f64>,
    /// Whether the worker should outlive its turn. It then reports [`Event::Ready`] where it would
    /// have ended, and takes [`Control::NextTurn`] and [`Control::CancelTurn`]. It is set only for
    /// an adapter with [`Capability::StayWarm`].
    pub stays_warm: bool,
    /// Whether the host answers questions, so that it is worth letting the agent ask them.
    pub has_answerer: bool,
    /// Whether the worker should report the lines of its protocol, as
    /// [`Item::Raw`](crate::transcript::Item::Raw).
    pub wants_raw_lines: bool,
}

impl Attempt {
    /// A first attempt with no grace and no cap, to start a worker without a supervisor.
    pub fn new(task: Task) -> Self {
        Self {
            task,
            number: 1,
            grace: Duration::ZERO,
            max_cost_usd: None,
            stays_warm: false,
            has_answerer: false,
            wants_raw_lines: false,
        }
    }
}

/// An instruction for a running worker.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Control {
    /// Adds a message to the turn if the agent can take it, and otherwise queues it for after the
    /// turn.
    Nudge(String),
    /// Aborts the turn and its tools, and starts a new turn with this message.
    ///
    /// The worker reports each call that this ends as [`Event::ToolFinished`], and each open
    /// request as [`Event::ApprovalWithdrawn`]; until then, the supervisor waits for them.
    Interrupt(String),
    /// Answers an approval request.
    Answer {
        /// The request's id.
        id: String,
        /// The answer.
        decision: Decision,
    },
    /// Answers a request with more than a yes or a no, for a worker with [`Capability::Answers`].
    Respond {
        /// The request's id.
        id: String,
        /// The answer.
        answer: Answer,
    },
    /// Gives the result of an [`Event::HostToolCalled`].
    HostToolReturned {
        /// The id in that event.
        id: String,
        /// The text for the model: the tool's output, or why it failed.
        result: Result<String, String>,
    },
    /// Starts another turn of a worker that is [ready](Event::Ready). Its task's other options are
    /// those that the worker started with.
    NextTurn {
        /// The message.
        prompt: String,
        /// Its attachments.
        images: Vec<Image>,
    },
    /// Aborts the turn and its tools. The worker reports [`Event::Ready`] once it is idle.
    CancelTurn,
    /// Ends the processes of one command, and nothing else, so that its call returns.
    StopCommand {
        /// Its [`stop_id`](crate::QuietCommand::stop_id) in the latest inspection.
        id: u64,
        /// Why, to be added to the command's output if the worker can. A nudge reaches no subagent.
        notice: String,
        /// How long they have to end by themselves before they are killed.
        grace: Duration,
    },
}

impl Control {
    /// How an answer reaches a worker. A plain yes or no is always an [`Answer`](Self::Answer).
    pub(crate) fn answering(id: String, answer: Answer) -> Self {
        match answer {
            Answer::Allow | Answer::AllowForConversation | Answer::Deny { reason: None } => {
                Self::Answer { id, decision: answer.decision() }
            }
            answer => Self::Respond { id, answer },
        }
    }
}

/// A silent call that [`Worker::probe`] is asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningCall {
    /// What kind of call it is.
    pub kind: ToolKind,
    /// How long ago it began.
    pub started_ago: Duration,
    /// How long ago the worker first stopped waiting for this call ([`Event::ToolYielded`]).
    /// Processes that start after this time belong to a later call, unless they descend from this
    /// call's processes or share their session.
    pub yielded_ago: Option<Duration>,
    /// Whether the call was left running after an [interim result](Event::Interim). It may be a
    /// server that never ends, so computing should count as work, and logging should not.
    pub is_background: bool,
}

impl RunningCall {
    pub(crate) fn hook(started_ago: Duration) -> Self {
        Self { kind: ToolKind::Hook, started_ago, yielded_ago: None, is_background: false }
    }
}

/// How to stop a worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stop {
    /// How long the worker has to end by itself before it is killed.
    pub grace: Duration,
    /// Whether its turn succeeded.
    pub succeeded: bool,
}

impl Stop {
    /// A stop for a turn that did not succeed.
    pub fn new(grace: Duration) -> Self {
        Self { grace, succeeded: false }
    }
}
