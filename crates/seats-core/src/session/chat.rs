//! The operator's side of a pass.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use tokio::sync::watch;

use super::error::SessionError;
use super::transcript::{Entry, Page, Transcript};

/// Talks to a [`Pass`](super::Pass), follows it and ends it. Cloning is cheap; dropping changes
/// nothing.
#[derive(Clone)]
pub struct Chat(watch::Sender<State>);

#[derive(Default)]
struct State {
    phase: ChatPhase,
    unread: VecDeque<String>,
    transcript: Transcript,
}

/// A chat only ever moves to a later phase.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum ChatPhase {
    #[default]
    Open,
    Ending,
    Cancelled,
    Over,
}

impl Chat {
    /// The size limit of a message, in bytes.
    pub const LONGEST_MESSAGE: usize = 16 << 10;

    /// How many messages may wait for the agent.
    pub const MOST_UNREAD: usize = 32;

    /// Sends a message. Each gets a turn of its own, in order, after the one that is running.
    pub fn say(&self, text: impl Into<String>) -> Result<(), SessionError> {
        let text = text.into();
        if text.trim().is_empty() || text.len() > Self::LONGEST_MESSAGE {
            return Err(SessionError::BadMessage);
        }
        self.change(|state| {
            if state.phase != ChatPhase::Open {
                return Err(SessionError::Closed);
            }
            if state.unread.len() >= Self::MOST_UNREAD {
                return Err(SessionError::TooManyMessages);
            }
            state.transcript.push(Entry::Operator { text: text.clone() });
            state.unread.push_back(text);
            Ok(())
        })
    }

    /// Ends the session. The agent answers the messages already sent, and then gives its handback.
    pub fn end(&self) {
        self.advance(ChatPhase::Ending);
    }

    /// Stops the agent, and applies nothing. It is too late once the executor has the handback.
    pub fn cancel(&self) {
        self.advance(ChatPhase::Cancelled);
    }

    /// Waits until the transcript has something past `cursor`, or the pass is over. Start from 0.
    ///
    /// A reader keeps its own cursor, so any number may read, and none holds up the agent.
    pub async fn read(&self, cursor: u64) -> Page {
        self.until(|state| state.transcript.end() > cursor || state.phase == ChatPhase::Over).await;
        let state = self.0.borrow();
        state.transcript.page(cursor, state.phase == ChatPhase::Over)
    }

    fn advance(&self, phase: ChatPhase) {
        self.change(|state| state.phase = state.phase.max(phase));
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.0.send_modify(|state| result = Some(change(state)));
        result.expect("`send_modify` always calls its closure")
    }

    async fn until(&self, holds: impl FnMut(&State) -> bool) {
        drop(self.0.subscribe().wait_for(holds).await);
    }
}

/// Leaves out what was said, which may be private.
impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = self.0.borrow().phase;
        f.debug_tuple("Chat").field(&phase).finish()
    }
}

/// The pass's side of its chats. Dropping it tells every [`Chat`] that the pass is over.
pub(super) struct ChatOwner(Chat);

impl ChatOwner {
    pub(super) fn new() -> Self {
        Self(Chat(watch::Sender::default()))
    }

    pub(super) fn handle(&self) -> Chat {
        self.0.clone()
    }

    pub(super) fn note(&self, entry: Entry) {
        self.0.change(|state| state.transcript.push(entry));
    }

    /// `None` once the session has ended and every message has been taken.
    pub(super) async fn next_message(&self, idle_timeout: Duration) -> Option<String> {
        let is_idle = |state: &State| state.phase == ChatPhase::Open && state.unread.is_empty();
        self.0.change(|state| is_idle(state).then(|| state.transcript.push(Entry::Listening)));
        tokio::time::timeout(idle_timeout, self.0.until(|state| !is_idle(state))).await.ok();
        // In one step, so that a message is either refused or answered.
        self.0.change(|state| {
            if is_idle(state) {
                state.phase = ChatPhase::Ending;
                state.transcript.push(Entry::TimedOut);
            }
            state.unread.pop_front()
        })
    }

    pub(super) fn check_uncancelled(&self) -> Result<(), SessionError> {
        match self.0.0.borrow().phase {
            ChatPhase::Cancelled => Err(SessionError::Cancelled),
            _ => Ok(()),
        }
    }

    pub(super) async fn cancelled(&self) {
        self.0.until(|state| state.phase == ChatPhase::Cancelled).await;
    }
}

impl Drop for ChatOwner {
    fn drop(&mut self) {
        self.0.advance(ChatPhase::Over);
    }
}
