//! The transcript, made from codex's items.
//!
//! Raw events are left out, since a resumed thread has none. So is a code-mode script, which has no
//! item: the calls that it makes have their own.

mod calls;
mod changes;
mod plans;

use seats_core::Event;
use seats_core::transcript::{
    CallKind, CallStatus, ConversationInfo, Item as Entry, Plan, Text, ToolFinished, ToolOutput,
    ToolStarted,
};

pub(super) use self::calls::as_written;
pub(super) use self::changes::{changed_paths, file_changes};
pub(super) use self::plans::checklist;
use super::calls::MOST_CALLS;
use super::meanings::ItemKind;
use super::wire::Item;
use crate::codec::Output;

/// Pairs each call's start with its end, and each subagent with the call that started it.
#[derive(Default)]
pub(super) struct Transcript {
    open: Vec<Call>,
    /// Counts the calls that were made up for subagents which no call of this run started.
    made_up_calls: u64,
}

#[derive(Default)]
struct Call {
    id: String,
    /// The thread of the subagent that it started. It lasts until that one's turn ends.
    subagent: Option<String>,
    /// That subagent's last message.
    output: String,
    /// What to call its failure, which codex would not tell from any other.
    ends_as: Option<CallStatus>,
    /// Its end has been reported, and codex may yet report that too.
    is_over: bool,
}

/// Names the conversation, to the supervisor and in the transcript.
pub(super) fn name_conversation(id: &str, model: Option<String>, out: &mut Output) {
    out.emit(Event::Conversation { id: id.to_owned() });
    out.item(Entry::Conversation(ConversationInfo::new(id, model)));
}

/// The end of a call whose item is too long to read, from the two ends of its line.
pub(super) fn too_long(id: String, head: &str, tail: &str) -> ToolFinished {
    let has_failed = [head, tail].iter().any(|end| end.contains(r#""status":"failed""#));
    ToolFinished::new(id, if has_failed { CallStatus::Failed } else { CallStatus::Ok }, "")
}

impl Transcript {
    pub(super) fn item_started(
        &mut self,
        item: &Item<'_>,
        subagent: Option<&str>,
        out: &mut Output,
    ) {
        // A search starts before its query is known.
        if item.meaning() != Some(ItemKind::Search) {
            self.begin_item(item, subagent, out);
        }
    }

    /// Some items are shown only once they are complete.
    pub(super) fn item_completed(
        &mut self,
        item: &Item<'_>,
        subagent: Option<&str>,
        out: &mut Output,
    ) {
        match item.meaning() {
            Some(ItemKind::Message) => return self.message(item, subagent, out),
            Some(ItemKind::Step) if item.is_reasoning() => {
                return self.say(Entry::Reasoning, item.reasoning_text(), subagent, out);
            }
            _ => self.begin_item(item, subagent, out),
        }
        if let Some(thread_id) = item.spawned_thread()
            && self.call_of(thread_id).is_none()
            && let Some(call) = self.find(&item.id)
        {
            call.subagent = Some(thread_id.clone());
            return;
        }
        let finished = calls::finished(item);
        if finished.status == CallStatus::Ok && item.meaning() == Some(ItemKind::Patch) {
            for change in file_changes(&item.id, item.changes.map_or("", |raw| raw.get())) {
                out.item(Entry::FileChange(change));
            }
        }
        self.finish(finished, out);
    }

    /// Reports words as the `kind` of entry, unless there are none.
    pub(super) fn say(
        &mut self,
        kind: fn(Text) -> Entry,
        text: String,
        subagent: Option<&str>,
        out: &mut Output,
    ) {
        if !text.is_empty() {
            let parent = self.parent(subagent, out);
            out.item(kind(Text::new(text, parent)));
        }
    }

    pub(super) fn output(&mut self, id: &str, text: &str, out: &mut Output) {
        if !text.is_empty() && self.find(id).is_some_and(|call| !call.is_over) {
            out.item(Entry::ToolOutput(ToolOutput::new(id, text)));
        }
    }

    /// Reports a call's start, unless that has been done.
    pub(super) fn begin(
        &mut self,
        mut call: ToolStarted,
        subagent: Option<&str>,
        out: &mut Output,
    ) {
        if self.find(&call.id).is_some() {
            return;
        }
        call.parent = self.parent(subagent, out);
        if self.open.len() >= MOST_CALLS {
            self.open.remove(self.open.iter().position(|call| call.is_over).unwrap_or(0));
        }
        self.open.push(Call { id: call.id.clone(), ..Call::default() });
        out.item(Entry::ToolStarted(call));
    }

    /// Reports a call's end, if it is open.
    pub(super) fn finish(&mut self, mut finished: ToolFinished, out: &mut Output) {
        let call = self.open.extract_if(.., |call| call.id == finished.id).next();
        let Some(call) = call.filter(|call| !call.is_over) else { return };
        if let Some(status) = call.ends_as.filter(|_| finished.status != CallStatus::Ok) {
            finished.status = status;
        }
        out.item(Entry::ToolFinished(finished));
    }

    /// The same, for a call whose item may yet come.
    #[cfg(feature = "tmux")]
    pub(super) fn finish_early(&mut self, finished: ToolFinished, out: &mut Output) {
        if let Some(id) = self.find(&finished.id).map(|call| call.id.clone()) {
            self.finish(finished, out);
            self.open.push(Call { id, is_over: true, ..Call::default() });
        }
    }

    /// Says why the call is about to fail.
    pub(super) fn expect(&mut self, id: &str, status: CallStatus) {
        if let Some(call) = self.find(id).filter(|call| !call.is_over) {
            call.ends_as.get_or_insert(status);
        }
    }

    /// Ends the calls that were expected to fail, of which an interrupted turn says no more.
    pub(super) fn abort(&mut self, out: &mut Output) {
        for call in &mut self.open {
            if let Some(status) = call.ends_as.take() {
                call.is_over = true;
                out.item(Entry::ToolFinished(ToolFinished::new(&call.id, status, "")));
            }
        }
    }

    pub(super) fn subagent_ended(&mut self, thread_id: &str, status: CallStatus, out: &mut Output) {
        if let Some(call) = self.call_of(thread_id) {
            let finished = ToolFinished::new(&call.id, status, std::mem::take(&mut call.output));
            self.finish(finished, out);
        }
    }

    fn message(&mut self, item: &Item<'_>, subagent: Option<&str>, out: &mut Output) {
        let text = item.message_text();
        if item.is_plan() && subagent.is_none() {
            return out.item(Entry::Plan(Plan::new(Vec::new(), Some(text.trim().to_owned()))));
        }
        let last_words = subagent.map(|thread_id| (thread_id, text.clone()));
        self.say(Entry::Message, text, subagent, out);
        if let Some((thread_id, text)) = last_words
            && let Some(call) = self.call_of(thread_id)
        {
            call.output = text;
        }
    }

    fn begin_item(&mut self, item: &Item<'_>, subagent: Option<&str>, out: &mut Output) {
        if self.find(&item.id).is_none()
            && let Some(call) = calls::started(item)
        {
            self.begin(call, subagent, out);
        }
    }

    /// The call that a subagent works under. One that is given more work gets a new call.
    pub(super) fn parent(&mut self, subagent: Option<&str>, out: &mut Output) -> Option<String> {
        let thread_id = subagent?;
        if self.call_of(thread_id).is_none() {
            self.made_up_calls += 1;
            let id = format!("{thread_id}-{}", self.made_up_calls);
            self.begin(ToolStarted::new(&id, CallKind::Subagent, calls::SPAWN), None, out);
            self.find(&id)?.subagent = Some(thread_id.to_owned());
        }
        self.call_of(thread_id).map(|call| call.id.clone())
    }

    fn call_of(&mut self, thread_id: &str) -> Option<&mut Call> {
        self.open.iter_mut().find(|call| call.subagent.as_deref() == Some(thread_id))
    }

    fn find(&mut self, id: &str) -> Option<&mut Call> {
        self.open.iter_mut().find(|call| call.id == id)
    }
}
