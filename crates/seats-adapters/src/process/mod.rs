//! The one process driver, which serves every protocol.
//!
//! It keeps four endings apart: the agent's final event, the leader's exit, the end of the pipes,
//! and an empty tree.

mod buffers;
mod launched;
mod lines;
mod pipes;
mod protocol;
mod remote;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::pin::Pin;
use std::process::ExitStatus;
use std::time::Duration;

use seats_core::{
    Activity, Containment, Control, Ending, Event, Exit, Failure, FailureKind, Inspection,
    RunningCall, Stop, Worker, async_trait,
};
use tokio::time::{Instant, timeout, timeout_at};

#[cfg(feature = "command")]
pub(crate) use self::buffers::free_buffer;
pub(crate) use self::launched::BehindLauncher;
pub(crate) use self::lines::Lines;
#[cfg(feature = "acp-server")]
pub(crate) use self::lines::{Line, Splitter};
use self::pipes::Pipes;
pub(crate) use self::protocol::Protocol;
use self::protocol::{RemoteState, UNKNOWN_EXIT};
pub(crate) use self::remote::{Remote, Script};
use crate::containment::{Spawned, Tree, TreeOutcome, refresh_descendants};
use crate::evidence::{Evidence, Finding};

/// How long the pipes are read after the leader's exit. Fixed, since a survivor may never stop.
const DRAIN: Duration = Duration::from_millis(500);

/// How long a CLI that was asked to end may take, before it is signalled.
const WIND_DOWN: Duration = Duration::from_secs(1);

/// Input is held back this long at most, since a read of `/proc` can hang.
const LONGEST_HOLD: Duration = Duration::from_secs(3);

/// Reads that give no event, such as those of an endless line, before yielding to the supervisor.
const READS_BEFORE_YIELDING: u32 = 32;

type Job = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(crate) struct Process {
    tree: Tree,
    pipes: Pipes,
    state: ProcessState,
    keep_daemons: bool,
    evidence: Evidence,
    /// Ready once the commands of an interrupted turn have had their moment to end.
    commands_ended: Option<Job>,
    /// Ends what a cancelled turn's commands left, before the worker is called ready.
    after_cancel: Option<Job>,
}

#[derive(Clone, Copy, PartialEq)]
enum ProcessState {
    Running,
    Draining { exit: Exit, until: Instant },
    Ended,
}

impl Process {
    pub(crate) fn new(
        spawned: Spawned,
        args: &[OsString],
        protocol: Box<dyn Protocol>,
        keep_daemons: bool,
    ) -> Self {
        let Spawned { stdin, stdout, stderr, tree } = spawned;
        let (evidence, containment) = match (protocol.remote_state(), tree.keeper()) {
            (Some(_), _) => (Evidence::of_remote(), Containment::None),
            (None, keeper) => (
                Evidence::new(&tree, protocol.is_agent().then_some(args)),
                keeper.map_or(Containment::Group, |_| Containment::Tree),
            ),
        };
        if protocol.reports_hooks() {
            evidence.ignore_unreported_hooks();
        }
        let mut pipes = Pipes::new(protocol, stdin, stdout, stderr);
        pipes.out.containment = containment;
        Self {
            evidence,
            commands_ended: None,
            after_cancel: None,
            tree,
            pipes,
            state: ProcessState::Running,
            keep_daemons,
        }
    }

    /// Waits for one thing to happen. Cancel-safe.
    async fn step(&mut self) {
        self.end_commands_if_asked();
        match self.state {
            ProcessState::Running => tokio::select! {
                () = finished(&mut self.commands_ended) => self.pipes.out.held_after = None,
                () = self.pipes.step() => self.notice_remote_exit(),
                status = self.tree.leader_exit() => self.leader_exited(status),
            },
            ProcessState::Draining { exit, until } => {
                if !self.pipes.is_silent_for_good() && Instant::now() < until {
                    timeout_at(until, self.pipes.step()).await.ok();
                } else if !self.pipes.read_leftovers() {
                    self.pipes.finish(exit);
                    self.state = ProcessState::Ended;
                }
            }
            ProcessState::Ended => {}
        }
    }

    fn end_commands_if_asked(&mut self) {
        if self.pipes.out.held_after.is_some() && self.commands_ended.is_none() {
            self.commands_ended = Some(job(self.evidence.end_awaited_commands()));
        }
    }

    /// `ssh` stays for as long as a daemon holds the program's output open.
    fn notice_remote_exit(&mut self) {
        if let Some(RemoteState::Exited(exit)) = self.pipes.protocol.remote_state() {
            self.state = ProcessState::Draining { exit, until: Instant::now() + DRAIN };
        }
    }

    fn leader_exited(&mut self, status: Option<ExitStatus>) {
        if status.is_none() && self.tree.keeper().is_some() {
            self.pipes.out.emit(Event::Failed(lost_keeper()));
        }
        let exit = status.map_or(UNKNOWN_EXIT, exit_of);
        self.state = ProcessState::Draining { exit, until: Instant::now() + DRAIN };
    }

    /// Uses the protocol's own way to end a turn, which lets the CLI save its conversation.
    async fn wind_down(&mut self, grace: Duration) {
        // A remote program gets no signal, so nearly all its grace is spent here.
        let is_remote = self.pipes.protocol.remote_state().is_some();
        let patience = if is_remote { grace - grace / 10 } else { WIND_DOWN.min(grace / 2) };
        if self.state != ProcessState::Running || patience.is_zero() {
            return;
        }
        // A CLI that exits leaves no trace of which orphans were its tools.
        if self.tree.keeper().is_none() {
            timeout(patience / 2, seats_core::unblock(refresh_descendants)).await.ok();
        }
        let is_asked = self.pipes.protocol.wind_down(&mut self.pipes.out);
        if self.pipes.out.held_after.is_some() {
            self.pipes.write();
            self.evidence.end_all_commands(grace).await;
            (self.pipes.out.held_after, self.commands_ended) = (None, None);
        }
        if is_asked {
            let ended = async {
                while self.state == ProcessState::Running {
                    self.step().await;
                    self.pipes.out.keep_only_usage();
                    tokio::task::yield_now().await;
                }
            };
            timeout(patience, ended).await.ok();
        }
    }

    /// Keeps reading meanwhile, so that a full pipe does not hold up a polite exit.
    async fn stop_tree(&mut self, grace: Duration) -> TreeOutcome {
        let discard = async {
            loop {
                self.pipes.step().await;
                self.pipes.out.keep_only_usage();
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            biased;
            outcome = self.tree.stop(grace) => outcome,
            never = discard => never,
        }
    }
}

#[async_trait]
impl Worker for Process {
    async fn next_event(&mut self) -> Option<Event> {
        loop {
            for _ in 0..READS_BEFORE_YIELDING {
                if self.after_cancel.is_some() && self.pipes.out.is_ready_next() {
                    finished(&mut self.after_cancel).await;
                }
                let event = self.pipes.out.next_event_or_item();
                // What a codec reports as it opens says nothing of the CLI.
                if let Some(event) = event
                    .as_ref()
                    .filter(|_| self.pipes.protocol.is_agent() && self.pipes.has_printed)
                {
                    self.evidence.follow(event);
                    if *event == Event::TurnStarted && self.pipes.out.hints.may_be_a_bridge {
                        self.evidence.watch_helpers_traffic();
                    }
                }
                if event.is_some() || self.state == ProcessState::Ended {
                    return event;
                }
                self.step().await;
            }
            tokio::task::yield_now().await;
        }
    }

    fn control(&mut self, control: Control) {
        match control {
            Control::NextTurn { .. } => {
                self.pipes.expect_another_turn();
                self.evidence.expect_another_turn();
            }
            Control::CancelTurn => {
                self.after_cancel = Some(job(self.evidence.kill_open_commands()))
            }
            Control::StopCommand { id, ref notice, grace } => {
                self.evidence.stop_command(id, notice.clone(), grace);
            }
            _ => {}
        }
        self.pipes.protocol.control(control, &mut self.pipes.out);
        self.end_commands_if_asked();
    }

    async fn probe(&mut self, calls: &[RunningCall]) -> bool {
        self.activity(calls).await.is_working
    }

    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        // The drain is short and fixed, and the result is about to follow.
        if self.state != ProcessState::Running {
            return Activity::of_processes(true);
        }
        let Finding { activity, warning } = self.evidence.probe(calls).await;
        if let Some(warning) = warning {
            self.pipes.out.emit(warning);
        }
        activity
    }

    async fn inspect(&mut self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        let mut inspection = self.evidence.inspect(calls, quiet_for).await;
        self.pipes.out.hints.apply_to(&mut inspection);
        inspection
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        let began = Instant::now();
        let outcome = if self.keep_daemons && stop.succeeded && self.state != ProcessState::Running
        {
            self.tree.release().await
        } else {
            self.wind_down(stop.grace).await;
            self.stop_tree(stop.grace.saturating_sub(began.elapsed())).await
        };
        let exit = outcome.status.map(exit_of);
        if std::mem::replace(&mut self.state, ProcessState::Ended) != ProcessState::Ended
            && self.pipes.protocol.is_agent()
        {
            while self.pipes.read_leftovers() {
                self.pipes.out.keep_only_usage();
            }
            self.pipes.finish(exit.unwrap_or(UNKNOWN_EXIT));
        }
        self.pipes.out.keep_only_usage();
        if let Some(remote) = self.pipes.protocol.remote_state() {
            return remote.ending();
        }
        match (self.tree.keeper(), outcome.survivors) {
            (_, Some(survivors)) => Ending::of_tree(exit, survivors),
            (None, None) => Ending::of_group(exit),
            (Some(_), None) => Ending::lost(),
        }
    }
}

/// Work that blocks, and starts when it is first awaited.
fn job(work: impl FnOnce() + Send + 'static) -> Job {
    Box::pin(async {
        timeout(LONGEST_HOLD, seats_core::unblock(work)).await.ok();
    })
}

/// Waits for the job, if there is one, and clears it. Cancel-safe.
async fn finished(job: &mut Option<impl Future<Output = ()> + Unpin>) {
    match job {
        Some(job) => job.await,
        None => std::future::pending().await,
    }
    *job = None;
}

/// Not a kind that is retried, since a second worker might meet the first.
pub(crate) fn lost_keeper() -> Failure {
    Failure::new(FailureKind::Adapter, "the keeper was killed, so processes may have escaped")
}

pub(crate) fn exit_of(status: ExitStatus) -> Exit {
    Exit { code: status.code(), signal: status.signal() }
}
