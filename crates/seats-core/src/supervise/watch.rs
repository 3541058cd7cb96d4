//! Drives the watchdog for one worker, on tokio's clock.

use std::pin::{Pin, pin};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::account_place::AccountPlace;
use super::approvals::OpenApprovals;
use super::continuity::CurrentTurn;
use super::events::RunEvent;
use super::handle::{DiagnosisRequest, HostChannels, Steer, SteerError, Urgency};
use super::host_tasks::HostTasks;
use super::{PENDING_EVENTS, alarm, spans};
use crate::account::Obstacle;
use crate::contract::adapter::{Adapter, Capability, Control, Worker};
use crate::contract::approval::{Answer, Approval, Decision};
use crate::contract::ending::Containment;
use crate::contract::event::Event;
use crate::contract::evidence::Activity;
use crate::contract::failure::Failure;
use crate::contract::inquiry::Inquiry;
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::contract::state::State;
use crate::contract::task::Task;
use crate::contract::transcript::{ConversationInfo, Item};
use crate::contract::warning::Warning;
use crate::decide::recovery::{NUDGE, NUDGE_WHEN_REPEATING};
use crate::decide::watchdog::{Action, Watchdog};
use crate::support::text::one_line;

const LONGEST_CONVERSATION_ID: usize = 1024;
pub(super) const WARNING_CHARS: usize = 500;
const MODEL_CHARS: usize = 200;
const MOST_HOST_CALLS: usize = 64;

/// What an attempt came to, beside its result.
#[derive(Default)]
pub(super) struct Milestones {
    /// Set once the worker can take another turn.
    pub(super) ready: Option<Containment>,
    pub(super) has_accepted_plan: bool,
}

pub(super) struct Watch<'a> {
    pub(super) adapter: &'a dyn Adapter,
    pub(super) task: &'a Task,
    pub(super) worker: &'a mut dyn Worker,
    pub(super) watchdog: &'a mut Watchdog,
    pub(super) host: &'a mut HostChannels,
    pub(super) record: &'a mut Record,
    pub(super) approvals: OpenApprovals,
    /// The calls of the host's tools that are running, by id.
    pub(super) host_calls: HostTasks<String, Result<String, String>>,
    pub(super) diagnoses: mpsc::Receiver<DiagnosisRequest>,
    pub(super) milestones: &'a mut Milestones,
    pub(super) place: Option<&'a mut AccountPlace>,
    pub(super) turn: Option<&'a CurrentTurn>,
    pub(super) may_nudge: bool,
    pub(super) started: Instant,
    pub(super) tools: spans::Tools,
}

impl Watch<'_> {
    /// Returns the attempt's result, with the worker still to be stopped.
    pub(super) async fn until_settled(mut self) -> Result<String, Failure> {
        let reply = match self.follow_watchdog().await {
            Ok(reply) => reply,
            Err(failure) => return Err(self.explain(failure).await),
        };
        if let Some((warning, detail)) = self.watchdog.warning_at_success() {
            self.warn(warning, &detail);
        }
        Ok(reply)
    }

    async fn follow_watchdog(&mut self) -> Result<String, Failure> {
        let mut cancelled = pin!(self.host.asked_to(Urgency::Cancel));
        let mut timer = pin!(sleep_until(self.started));
        let mut shown = None;
        loop {
            // A worker whose events are always ready must not starve the rest of the runtime.
            tokio::task::coop::consume_budget().await;
            if self.host.is_cancelled() {
                return self.watchdog.result_if_cancelled();
            }
            // The clock is read here, not taken from the timer, so a flood postpones nothing.
            let now = self.started.elapsed();
            if self.watchdog.is_overdue(now) {
                self.read_pending().await;
            }
            let action = self.watchdog.step(now);
            self.show(&mut shown);
            match action {
                Action::Stop(result) => return result,
                Action::Nudge => {
                    self.nudge(Control::Interrupt(NUDGE.to_owned()), &RunEvent::Nudged)
                }
                Action::Repeating { detail } => {
                    self.warn(Warning::Repeating, &detail);
                    let may_nudge = self.may_nudge && self.adapter.supports(Capability::Nudge);
                    if may_nudge && self.is_turn_open() {
                        let nudge = Control::Nudge(NUDGE_WHEN_REPEATING.to_owned());
                        self.nudge(nudge, &RunEvent::NudgedForRepeating);
                    }
                }
                Action::Probe { calls, until } => {
                    let activity = tokio::select! {
                        biased;
                        () = &mut cancelled => Activity::default(),
                        activity = self.worker.activity(&calls) => activity,
                        () = alarm(Some(self.started + until)) => Activity::default(),
                    };
                    self.watchdog.probed(&activity, self.now());
                }
                Action::Inspect => {
                    let inspection = self.inspect().await;
                    self.watchdog.inspected(inspection, self.now());
                }
                Action::StopTools { commands, quiet_for } => self.stop_tools(commands, quiet_for),
                Action::Wait { until } => {
                    if let Some(until) = until {
                        timer.as_mut().reset(self.started + until);
                    }
                    self.wait(cancelled.as_mut(), until.map(|_| timer.as_mut())).await;
                }
            }
        }
    }

    /// Handles whatever happens first.
    async fn wait(
        &mut self,
        cancelled: Pin<&mut impl Future<Output = ()>>,
        timer: Option<Pin<&mut tokio::time::Sleep>>,
    ) {
        let timer = OptionFuture::from(timer);
        let told = OptionFuture::from(self.place.as_deref_mut().map(AccountPlace::tell_next));
        let sink_is_behind = self.host.transcript.is_full();
        tokio::select! {
            biased;
            () = cancelled => {}
            Some((approval, answer)) = self.approvals.answered() => self.answer(approval, answer),
            Some((id, result)) = self.host_calls.ended() => {
                let result = result.unwrap_or_else(|| Err("the tool crashed".to_owned()));
                self.worker.control(Control::HostToolReturned { id, result });
            }
            Some(obstacle) = told => obstacle.iter().for_each(|it| self.stand_down_for(it)),
            Some(steer) = self.host.steers.recv(), if self.watchdog.has_started() => {
                self.steer(steer);
            }
            Some(request) = self.diagnoses.recv(), if !self.watchdog.is_over() => {
                request.send(self.diagnose().await).ok();
                // Or a host that keeps asking would keep the worker from being heard.
                if !sink_is_behind {
                    self.take_ready_events();
                }
            }
            () = self.host.transcript.room(), if sink_is_behind => {}
            event = self.worker.next_event(), if !sink_is_behind => self.take(event),
            Some(()) = timer => {}
        }
    }

    /// Takes what the worker has already said, before it is blamed for silence.
    async fn read_pending(&mut self) {
        // Lets the runtime poll for I/O, and run any task that feeds this worker.
        tokio::task::yield_now().await;
        for _ in 0..PENDING_EVENTS {
            let Some(event) = ready_event(self.worker) else { return };
            let is_last = event.is_none();
            self.take(event);
            if is_last || !self.watchdog.is_overdue(self.now()) {
                return;
            }
        }
    }

    fn take(&mut self, event: Option<Event>) {
        let Some(event) = event else { return self.watchdog.worker_ended(self.now()) };
        if let Event::Item(item) = event {
            return take_item(*item, self.record, self.host);
        }
        self.watchdog.observe(&event, self.now());
        self.tools.follow(&event);
        self.place.iter_mut().for_each(|place| place.follow(&event, self.watchdog));
        let mut unheard = None;
        match &event {
            Event::Conversation { id } if id.len() <= LONGEST_CONVERSATION_ID => {
                self.record.conversation_id = Some(id.clone());
            }
            Event::ApprovalRequested(approval) if !self.approvals.ask(approval) => {
                unheard = Some(approval.clone());
            }
            Event::ApprovalWithdrawn { id } => {
                self.approvals.withdraw(id);
                self.host_calls.abandon(|call| call == id);
            }
            Event::HostToolCalled { id, name, input } => self.call_host_tool(id, name, input),
            Event::Ready { containment } => {
                self.milestones.ready = Some(*containment);
                self.watchdog.worker_ended(self.now());
            }
            Event::Usage(usage) => {
                self.record.cost_is_partial =
                    usage.leaves_cost_partial(self.record.cost_is_partial);
            }
            Event::Denied(request) => self.record.deny(request),
            Event::Warning { warning, detail } => self.warn(warning.clone(), detail),
            Event::Unknown { kind, .. } => {
                self.warn(Warning::ProtocolDrift, &format!("seats does not know `{kind}`"));
            }
            _ => {}
        }
        // At once, so that a conversation outlives a turn that is dropped.
        if let (Some(turn), Event::Conversation { .. } | Event::TurnStarted) = (self.turn, &event)
            && self.watchdog.has_started()
        {
            turn.note_position(self.record, false);
        }
        self.host.publish(&RunEvent::Worker(event));
        if let Some(approval) = unheard {
            self.answer(approval, Decision::Deny.into());
        }
    }

    fn stand_down_for(&mut self, obstacle: &Obstacle) {
        // The provider may have answered meanwhile.
        self.take_ready_events();
        let Some(place) = &mut self.place else { return };
        if let Some(failure) = place.stand_down(obstacle, self.watchdog, self.record) {
            self.watchdog.observe(&Event::Failed(failure), self.now());
        }
    }

    fn call_host_tool(&mut self, id: &str, name: &str, input: &Value) {
        let refusal = match self.task.tools().iter().find(|tool| tool.name() == name) {
            Some(tool) if self.host_calls.len() < MOST_HOST_CALLS => {
                let (tool, input) = (tool.clone(), input.clone());
                return self.host_calls.spawn(id.to_owned(), async move { tool.call(input).await });
            }
            Some(_) => "too many calls are running; try again when they have ended",
            None => "there is no such tool",
        };
        let (id, result) = (id.to_owned(), Err(refusal.to_owned()));
        self.worker.control(Control::HostToolReturned { id, result });
    }

    /// Passes on a message, and notes it in the transcript.
    pub(super) fn tell(&mut self, control: Control) {
        if let Control::Nudge(message) | Control::Interrupt(message) = &control {
            self.host.transcript.add_prompt(message);
            self.place.iter_mut().for_each(|place| place.never_stand_down());
        }
        self.worker.control(control);
    }

    fn warn(&mut self, warning: Warning, detail: &str) {
        if self.record.warn(&warning) {
            let detail =
                one_line(&Secrets::of(self.adapter, self.task).conceal(detail), WARNING_CHARS);
            self.host.publish(&RunEvent::Warned { warning, detail });
        }
    }

    fn nudge(&mut self, control: Control, news: &RunEvent) {
        self.record.nudges = self.record.nudges.saturating_add(1);
        self.host.publish(news);
        self.tell(control);
    }

    /// Whether a message can still reach the turn. The worker may have decoded a result already, and
    /// would then drop the message, so its ready events are taken first.
    fn is_turn_open(&mut self) -> bool {
        self.take_ready_events();
        !self.watchdog.is_over()
    }

    fn take_ready_events(&mut self) {
        for _ in 0..PENDING_EVENTS {
            if self.watchdog.is_over() {
                break;
            }
            let Some(event) = ready_event(self.worker) else { break };
            self.take(event);
        }
    }

    fn answer(&mut self, approval: Approval, answer: Answer) {
        let mut answer = answer.fitted_to(&approval);
        if answer.decision() == Decision::Deny && !self.adapter.supports(Capability::Answers) {
            answer = Decision::Deny.into();
        }
        self.worker.control(Control::answering(approval.id.clone(), answer.clone()));
        self.watchdog.answered(&approval.id, self.now());
        let decision = if answer.is_refusal() { Decision::Deny } else { Decision::Allow };
        if decision == Decision::Deny {
            self.record.deny(&approval.request);
        } else if matches!(approval.inquiry, Some(Inquiry::Plan { .. })) {
            self.milestones.has_accepted_plan = true;
        }
        let unanswered = unanswered(&approval, &answer);
        self.host.publish(&RunEvent::Answered { approval, decision, answer });
        if let Some(question) = unanswered {
            self.warn(Warning::QuestionUnanswered, &question);
        }
    }

    fn steer(&mut self, Steer { control, receipt }: Steer) {
        if receipt.is_closed() {
            return;
        }
        let interrupts = matches!(control, Control::Interrupt(_));
        let needed = if interrupts { Capability::Interrupt } else { Capability::Nudge };
        let outcome = if !self.is_turn_open() {
            Err(SteerError::TurnOver)
        } else if !self.adapter.supports(needed) {
            Err(SteerError::Unsupported)
        } else {
            self.tell(control);
            if interrupts {
                self.watchdog.interrupted(self.now());
            }
            Ok(())
        };
        receipt.send(outcome).ok();
    }

    fn show(&mut self, shown: &mut Option<State>) {
        let current_wait = self.watchdog.current_wait();
        self.host.show_wait(current_wait);
        if let Some(observation) = self.watchdog.take_observation() {
            self.host.show_observation(observation);
        }
        if shown.replace(current_wait.state) != Some(current_wait.state) {
            self.host.publish(&RunEvent::State(current_wait.state));
        }
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }
}

/// What the agent asked and must go on without, which an `ok` would otherwise hide.
fn unanswered(approval: &Approval, answer: &Answer) -> Option<String> {
    match approval.inquiry.as_ref().filter(|_| answer.is_refusal())? {
        Inquiry::Questions { questions } => {
            Some(format!("the agent asked: {}", questions.first().map_or("", |first| &first.text)))
        }
        Inquiry::Form(form) => {
            Some(format!("the MCP server `{}` asked: {}", form.server, form.message))
        }
        Inquiry::Plan { .. } if matches!(answer, Answer::Deny { reason: Some(_) }) => None,
        Inquiry::Plan { .. } => Some("the agent proposed a plan, and nobody accepted it".into()),
    }
}

/// Passes a worker's item to the transcript, and notes what the record keeps of it.
pub(super) fn take_item(item: Item, record: &mut Record, host: &mut HostChannels) {
    match &item {
        Item::Conversation(ConversationInfo { model: Some(model), .. }) => {
            record.model = Some(one_line(model, MODEL_CHARS));
        }
        Item::FileChange(change) => record.note_changed(&change.path),
        // Only the supervisor can say these.
        Item::Record { .. } | Item::Missed { .. } | Item::Unknown => return,
        _ => {}
    }
    host.transcript.add_reported(item);
}

/// What [`Worker::next_event`] gives without waiting, even if this task has used up its turn.
pub(super) fn ready_event(worker: &mut dyn Worker) -> Option<Option<Event>> {
    tokio::task::unconstrained(worker.next_event()).now_or_never()
}
