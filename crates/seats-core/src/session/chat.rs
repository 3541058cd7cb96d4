//! The operator's side of a pass.

use std::fmt;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout_at;

use super::error::SessionError;
use super::state::State;
use super::status::{ChatStage, ChatStatus, EndedBy};
use super::transcript::{Entry, Page};
use crate::support::text::one_line;

const LONGEST_NAME: usize = 64;

/// Talks to a [`Pass`](super::Pass), follows it and ends it. Cloning is cheap; dropping changes
/// nothing.
#[derive(Clone)]
pub struct Chat {
    state: watch::Sender<State>,
    name: Option<String>,
}

impl Chat {
    /// The size limit of a message, in bytes.
    pub const LONGEST_MESSAGE: usize = 16 << 10;

    /// How many messages may wait for the agent.
    pub const MOST_UNREAD: usize = 32;

    /// A handle for one of several operators. The agent reads its messages as `NAME: TEXT`, and
    /// the status names it if it ends or cancels the pass. The name is clipped to 64 characters.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self { state: self.state.clone(), name: Some(one_line(name, LONGEST_NAME)) }
    }

    /// Sends a message. Each gets a turn of its own, in order, after the one that is running.
    pub fn say(&self, text: impl Into<String>) -> Result<(), SessionError> {
        let text = text.into();
        if text.trim().is_empty() || text.len() > Self::LONGEST_MESSAGE {
            return Err(SessionError::BadMessage);
        }
        let text = match &self.name {
            Some(name) => format!("{name}: {text}"),
            None => text,
        };
        self.change(|state| {
            if !state.is_open() {
                return Err(SessionError::Closed);
            }
            if state.unread.len() >= Self::MOST_UNREAD {
                return Err(SessionError::TooManyMessages);
            }
            state.note(Entry::Operator { text: text.clone(), name: self.name.clone() });
            state.unread.push_back(text);
            Ok(())
        })
    }

    /// Restarts the idle timeout, if it is running. Call it while an operator types.
    pub fn keep_open(&self) {
        self.change(State::restart_countdown);
    }

    /// Ends the session. The agent answers the messages already sent, and then gives its handback.
    pub fn end(&self) {
        self.change(|state| state.end(self.who()));
    }

    /// Stops the agent, and applies nothing. It is too late once the executor has the handback;
    /// [`ChatStatus::cancelled_by`] then stays empty.
    pub fn cancel(&self) {
        self.change(|state| state.cancel(self.who()));
    }

    /// Where the pass stands now.
    pub fn status(&self) -> ChatStatus {
        self.state.borrow().status()
    }

    /// Waits until the transcript has something past `cursor`, or the pass is over. Start from 0.
    ///
    /// A reader keeps its own cursor, so any number may read, and none holds up the agent.
    pub async fn read(&self, cursor: u64) -> Page {
        self.until(|state| state.transcript.end() > cursor || state.is_over()).await;
        self.state.borrow().page(cursor)
    }

    /// Like [`read`](Self::read), but it also returns once the status is past `revision`, so the
    /// page may be empty. With a revision of 0 it returns at once.
    pub async fn follow(&self, cursor: u64, revision: u64) -> (Page, ChatStatus) {
        self.until(|state| {
            state.revision > revision || state.transcript.end() > cursor || state.is_over()
        })
        .await;
        let state = self.state.borrow();
        (state.page(cursor), state.status())
    }

    fn who(&self) -> EndedBy {
        self.name.clone().map_or(EndedBy::Host, |name| EndedBy::Operator { name })
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| {
            state.revision += 1;
            result = Some(change(state));
        });
        result.expect("`send_modify` always calls its closure")
    }

    async fn until(&self, holds: impl FnMut(&State) -> bool) {
        drop(self.state.subscribe().wait_for(holds).await);
    }
}

/// Leaves out what was said, which may be private.
impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chat").field(&self.status()).finish()
    }
}

/// The pass's side of its chats. Dropping it tells every [`Chat`] that the pass is over.
pub(super) struct ChatOwner(Chat);

impl ChatOwner {
    pub(super) fn new() -> Self {
        let owner = Self(Chat { state: watch::Sender::default(), name: None });
        // This makes the first revision 1, which a new follower has not seen.
        owner.enter(ChatStage::Starting);
        owner
    }

    pub(super) fn handle(&self) -> Chat {
        self.0.clone()
    }

    pub(super) fn note(&self, entry: Entry) {
        self.0.change(|state| state.note(entry));
    }

    pub(super) fn enter(&self, stage: ChatStage) {
        self.0.change(|state| state.stage = stage);
    }

    /// `None` once the session has ended and every message has been taken.
    pub(super) async fn next_message(&self, idle_timeout: Duration) -> Option<String> {
        self.0.change(|state| state.listen(idle_timeout));
        // Each check is a new revision, which is how followers learn that time is short.
        while let Some(next_check) = self.0.change(State::check_countdown) {
            timeout_at(next_check, self.0.until(|state| !state.is_idle())).await.ok();
        }
        self.0.change(|state| state.unread.pop_front())
    }

    pub(super) fn check_uncancelled(&self) -> Result<(), SessionError> {
        match self.0.state.borrow().is_cancelled() {
            true => Err(SessionError::Cancelled),
            false => Ok(()),
        }
    }

    pub(super) async fn cancelled(&self) {
        self.0.until(State::is_cancelled).await;
    }
}

impl Drop for ChatOwner {
    fn drop(&mut self) {
        self.enter(ChatStage::Over);
    }
}
