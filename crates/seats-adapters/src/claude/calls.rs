//! claude's tool calls, some of which return at once and live on as background tasks or schedules.

use std::time::Duration;

use seats_core::{Event, Request, ToolCall, ToolKind, Warning};

use super::items::Items;
use super::tools::{self, Returned, Schedule, Sequel};
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::provider::from_now;

/// Past this many, the oldest call is forgotten.
const MOST_CALLS: usize = 256;
const COMPACTION_ID: &str = "compaction";

/// A schedule that is further off than this is meant for some other run.
const FURTHEST_AWAITED: Duration = Duration::from_secs(2 * 60 * 60);

/// How much before its stated time a schedule may fire.
const EARLIEST_FIRING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Calls {
    open: Vec<Call>,
    background_tasks: Vec<String>,
    /// claude lists its tasks at every change. Otherwise they are followed by results and notices.
    pub(super) has_task_lists: bool,
    pub(super) items: Items,
}

struct Call {
    id: String,
    kind: ToolKind,
    name: String,
    request: Request,
    /// The subagent call that made it.
    parent: Option<String>,
    task_id: Option<String>,
    schedule: Option<Schedule>,
    has_returned: bool,
    has_task_ended: bool,
}

impl Calls {
    pub(super) fn new(items: Items) -> Self {
        Self { items, ..Self::default() }
    }

    pub(super) fn start(&mut self, call: ToolCall, parent: Option<String>, out: &mut Output) {
        self.items.started(&call, parent.as_deref(), out);
        self.watch(call, parent, out);
    }

    /// Starts a call for the supervisor alone.
    fn watch(&mut self, call: ToolCall, parent: Option<String>, out: &mut Output) {
        push_bounded(
            &mut self.open,
            MOST_CALLS,
            Call {
                id: call.id.clone(),
                kind: call.kind,
                name: call.name.clone(),
                request: tools::request(call.name.clone(), &call.input),
                parent,
                task_id: None,
                schedule: None,
                has_returned: false,
                has_task_ended: false,
            },
        );
        out.emit(Event::ToolStarted(call));
    }

    /// What an open call would ask permission for.
    pub(super) fn request(&self, id: &str) -> Option<&Request> {
        self.open.iter().find(|call| call.id == id).map(|call| &call.request)
    }

    pub(super) fn set_compacting(&mut self, is_compacting: bool, out: &mut Output) {
        if !is_compacting {
            self.finish_where(|call| call.kind == ToolKind::Compaction, out);
        } else if self.open.iter().all(|call| call.kind != ToolKind::Compaction) {
            self.start(ToolCall::new(COMPACTION_ID, ToolKind::Compaction, "compaction"), None, out);
        }
    }

    pub(super) fn task_started(&mut self, call_id: &str, task_id: String) {
        if let Some(call) = self.open.iter_mut().find(|call| call.id == call_id) {
            call.task_id = Some(task_id);
        }
    }

    /// Says whether it was a background task that no list will report as ended.
    pub(super) fn task_ended(&mut self, task_id: &str, out: &mut Output) -> bool {
        for call in self.open.iter_mut().filter(|call| call.task_id.as_deref() == Some(task_id)) {
            call.has_task_ended = true;
        }
        let live = self.background_tasks.iter().filter(|task| *task != task_id).cloned();
        !self.has_task_lists && self.background_changed(live.collect(), out)
    }

    pub(super) fn returned(&mut self, id: String, result: Returned<'_>, out: &mut Output) {
        self.items.returned(&id, &result, out);
        let Some(call) = self.open.iter().find(|call| call.id == id) else { return };
        let is_unlisted = !self.has_task_lists && !call.has_task_ended;
        let mut schedule = None;
        match tools::sequel(&call.name, result.is_error, result.details) {
            Some(Sequel::Task(task)) if is_unlisted && self.background_tasks.len() < MOST_CALLS => {
                self.task_started(&id, task.clone());
                self.background_tasks.push(task);
            }
            Some(Sequel::Schedule(new)) => {
                self.unschedule(|old| old.job == new.job, out);
                schedule = Some(new);
            }
            Some(Sequel::Unschedule(job)) => self.unschedule(|old| old.job == job, out),
            Some(Sequel::Unanswered) => {
                out.warn(Warning::QuestionUnanswered, "the model asked the user a question");
            }
            Some(Sequel::Task(_)) | None => {}
        }

        let Some(index) = self.open.iter().position(|call| call.id == id) else { return };
        let call = &mut self.open[index];
        if schedule.is_some() || call.runs_among(&self.background_tasks) {
            (call.has_returned, call.schedule) = (true, schedule);
            out.emit(Event::ToolYielded { id });
            return;
        }
        self.open.remove(index);
        if result.is_error {
            out.emit(Event::ToolFailed { id: id.clone() });
        }
        out.emit(Event::ToolFinished { id, output: result.output });
        self.finish_orphans(out);
    }

    /// Closes a call whose result is not seen.
    pub(super) fn finish(&mut self, id: &str, out: &mut Output) {
        self.finish_where(|call| call.id == id, out);
    }

    /// Takes the list of live tasks, and says whether any has ended.
    pub(super) fn background_changed(&mut self, live: Vec<String>, out: &mut Output) -> bool {
        let is_task = |call: &Call| call.has_returned && call.schedule.is_none();
        self.finish_where(|call| is_task(call) && !call.runs_among(&live), out);
        self.finish_orphans(out);
        let before = std::mem::replace(&mut self.background_tasks, live);
        before.iter().take(MOST_CALLS).any(|task| !self.background_tasks.contains(task))
    }

    pub(super) fn background_tasks(&self) -> &[String] {
        &self.background_tasks
    }

    /// Whether claude will start another turn. A schedule that is not awaited stays open, so that
    /// the record lists it.
    pub(super) fn has_background_work(&self) -> bool {
        let is_awaited = |schedule: &Schedule| {
            !schedule.is_durable && schedule.due <= from_now(FURTHEST_AWAITED)
        };
        let mut schedules = self.open.iter().filter_map(|call| call.schedule.as_ref());
        !self.background_tasks.is_empty() || schedules.any(is_awaited)
    }

    /// The agent no longer waits for its subagents, and a schedule that was due has fired.
    pub(super) fn turn_started(&mut self, out: &mut Output) {
        self.unschedule(|it| !it.is_recurring && it.due <= from_now(EARLIEST_FIRING), out);
        self.background_subagents().for_each(|id| out.emit(Event::ToolYielded { id }));
    }

    /// Between turns the agent is waiting for its background subagents. A task that no call stands
    /// for gets one, so that the record can list it.
    pub(super) fn await_background(&mut self, out: &mut Output) {
        let has_call = |task| self.open.iter().any(|call| call.task_id.as_ref() == Some(task));
        let unowned = self.background_tasks.iter().filter(|task| !has_call(task));
        for task in unowned.take(MOST_CALLS).cloned().collect::<Vec<_>>() {
            self.watch(ToolCall::new(&task, ToolKind::Other, "a background task"), None, out);
            self.task_started(&task, task.clone());
            self.returned(task, Returned::default(), out);
        }
        self.background_subagents().for_each(|id| out.emit(Event::ToolPolled { id }));
    }

    /// Closes the calls whose result will never be seen.
    pub(super) fn finish_foreground(&mut self, out: &mut Output) {
        self.finish_where(|call| !call.has_returned, out);
    }

    fn background_subagents(&self) -> impl Iterator<Item = String> {
        let is_one = |call: &&Call| call.has_returned && call.kind == ToolKind::Subagent;
        self.open.iter().filter(is_one).map(|call| call.id.clone())
    }

    fn unschedule(&mut self, is_over: impl Fn(&Schedule) -> bool, out: &mut Output) {
        self.finish_where(|call| call.schedule.as_ref().is_some_and(&is_over), out);
    }

    /// A subagent that is stopped in the middle of a call may never report that call's result.
    fn finish_orphans(&mut self, out: &mut Output) {
        let open: Vec<_> = self.open.iter().map(|call| call.id.clone()).collect();
        let is_orphan = |call: &Call| call.parent.as_ref().is_some_and(|id| !open.contains(id));
        self.finish_where(|call| !call.has_returned && is_orphan(call), out);
    }

    fn finish_where(&mut self, has_ended: impl Fn(&Call) -> bool, out: &mut Output) {
        for call in self.open.extract_if(.., |call| has_ended(call)) {
            self.items.closed(&call.id, out);
            // The id stands in for the unseen result, so that such calls never look like a loop.
            out.emit(Event::ToolFinished { output: call.id.clone(), id: call.id });
        }
    }
}

impl Call {
    fn runs_among(&self, tasks: &[String]) -> bool {
        self.task_id.as_ref().is_some_and(|task| tasks.contains(task))
    }
}
