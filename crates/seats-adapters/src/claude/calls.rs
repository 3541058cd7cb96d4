//! claude's tool calls, some of which return at once and live on as background tasks.

use seats_core::{Event, Request, ToolCall, ToolKind};

use super::wire::ToolInput;
use crate::codec::Output;

/// Past this many, the oldest call is forgotten.
const MOST_CALLS: usize = 256;
const COMPACTION_ID: &str = "compaction";

#[derive(Default)]
pub(super) struct Calls {
    open: Vec<Call>,
    background_tasks: Vec<String>,
}

struct Call {
    id: String,
    kind: ToolKind,
    /// The subagent call that made it.
    parent: Option<String>,
    task_id: Option<String>,
    has_returned: bool,
}

impl Calls {
    pub(super) fn start(
        &mut self,
        id: String,
        name: String,
        input: String,
        parent: Option<&String>,
        out: &mut Output,
    ) {
        let kind = match name.as_str() {
            "Bash" => ToolKind::Command,
            "Agent" | "Task" | "Workflow" => ToolKind::Subagent,
            _ => ToolKind::Other,
        };
        self.begin(ToolCall::new(id, kind, name).with_input(input), parent.cloned(), out);
    }

    pub(super) fn set_compacting(&mut self, is_compacting: bool, out: &mut Output) {
        if !is_compacting {
            self.finish_where(|call| call.kind == ToolKind::Compaction, out);
        } else if self.open.iter().all(|call| call.kind != ToolKind::Compaction) {
            self.begin(ToolCall::new(COMPACTION_ID, ToolKind::Compaction, "compaction"), None, out);
        }
    }

    pub(super) fn task_started(&mut self, call_id: &str, task_id: String) {
        if let Some(call) = self.open.iter_mut().find(|call| call.id == call_id) {
            call.task_id = Some(task_id);
        }
    }

    pub(super) fn returned(&mut self, id: String, output: String, out: &mut Output) {
        let Some(index) = self.open.iter().position(|call| call.id == id) else { return };
        if self.open[index].runs_among(&self.background_tasks) {
            self.open[index].has_returned = true;
            out.emit(Event::ToolYielded { id });
        } else {
            self.open.remove(index);
            out.emit(Event::ToolFinished { id, output });
            self.finish_orphans(out);
        }
    }

    /// Takes the list of live tasks, and says whether any has ended.
    pub(super) fn background_changed(&mut self, live: Vec<String>, out: &mut Output) -> bool {
        self.finish_where(|call| call.has_returned && !call.runs_among(&live), out);
        self.finish_orphans(out);
        let before = std::mem::replace(&mut self.background_tasks, live);
        before.iter().take(MOST_CALLS).any(|task| !self.background_tasks.contains(task))
    }

    pub(super) fn has_background_work(&self) -> bool {
        !self.background_tasks.is_empty()
    }

    /// Between turns the agent is waiting for its background subagents; during one it is not.
    pub(super) fn await_subagents(&self, awaited: bool, out: &mut Output) {
        for call in self.open.iter().filter(|c| c.has_returned && c.kind == ToolKind::Subagent) {
            let id = call.id.clone();
            out.emit(if awaited { Event::ToolPolled { id } } else { Event::ToolYielded { id } });
        }
    }

    /// Closes the calls whose result will never be seen.
    pub(super) fn finish_foreground(&mut self, out: &mut Output) {
        self.finish_where(|call| !call.has_returned, out);
    }

    /// A subagent that is stopped in the middle of a call may never report that call's result.
    fn finish_orphans(&mut self, out: &mut Output) {
        let open: Vec<_> = self.open.iter().map(|call| call.id.clone()).collect();
        let is_orphan = |call: &Call| call.parent.as_ref().is_some_and(|id| !open.contains(id));
        self.finish_where(|call| !call.has_returned && is_orphan(call), out);
    }

    fn begin(&mut self, call: ToolCall, parent: Option<String>, out: &mut Output) {
        if self.open.len() == MOST_CALLS {
            self.open.remove(0);
        }
        let (id, kind) = (call.id.clone(), call.kind);
        self.open.push(Call { id, kind, parent, task_id: None, has_returned: false });
        out.emit(Event::ToolStarted(call));
    }

    fn finish_where(&mut self, has_ended: impl Fn(&Call) -> bool, out: &mut Output) {
        for call in self.open.extract_if(.., |call| has_ended(call)) {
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

/// What a call of this tool amounts to, for a grant.
pub(super) fn request(name: String, input: &str) -> Request {
    let ToolInput { command, file_path } = serde_json::from_str(input).unwrap_or_default();
    match (name.as_str(), command, file_path) {
        ("Bash", Some(line), _) => Request::Command { line, cwd: None },
        ("Write" | "Edit" | "MultiEdit" | "NotebookEdit", _, Some(path)) => {
            Request::Write { paths: vec![path] }
        }
        // A rule for the tool must not name a command or a write that could not be read.
        ("Bash" | "Write" | "Edit" | "MultiEdit" | "NotebookEdit", ..) => {
            Request::Other { description: format!("{name} {input}") }
        }
        _ => Request::Tool { name, input: input.to_owned() },
    }
}
