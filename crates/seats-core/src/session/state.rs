//! What a pass and its chats share, and the rules for changing it.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::status::{ChatStage, ChatStatus, EndedBy};
use super::transcript::{Entry, Page, Transcript};

const LONGEST_WARNING: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct State {
    pub(super) revision: u64,
    pub(super) stage: ChatStage,
    pub(super) unread: VecDeque<String>,
    pub(super) transcript: Transcript,
    ended_by: Option<EndedBy>,
    cancelled_by: Option<EndedBy>,
    countdown: Option<Countdown>,
}

#[derive(Clone, Copy)]
struct Countdown {
    length: Duration,
    ends: Instant,
}

impl Countdown {
    fn from_now(length: Duration) -> Self {
        Self { length, ends: Instant::now() + length }
    }

    fn warns(self) -> Instant {
        self.ends - LONGEST_WARNING.min(self.length / 2)
    }
}

impl State {
    pub(super) fn is_open(&self) -> bool {
        self.ended_by.is_none() && !self.is_cancelled() && !self.is_over()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.is_open() && self.unread.is_empty()
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled_by.is_some()
    }

    pub(super) fn is_over(&self) -> bool {
        self.stage == ChatStage::Over
    }

    pub(super) fn end(&mut self, by: EndedBy) {
        if self.is_open() {
            self.ended_by = Some(by);
        }
    }

    pub(super) fn cancel(&mut self, by: EndedBy) {
        if !matches!(self.stage, ChatStage::Executing | ChatStage::Over) {
            self.cancelled_by.get_or_insert(by);
        }
    }

    pub(super) fn note(&mut self, entry: Entry) {
        self.stage = match entry {
            Entry::Working if self.stage != ChatStage::HandingBack => ChatStage::Working,
            Entry::Listening => ChatStage::Listening,
            Entry::HandingBack => ChatStage::HandingBack,
            _ => self.stage,
        };
        self.transcript.push(entry);
    }

    /// Starts the countdown, unless a message waits or the chat is closed.
    pub(super) fn listen(&mut self, idle_timeout: Duration) {
        if self.is_idle() {
            self.note(Entry::Listening);
            self.countdown = Some(Countdown::from_now(idle_timeout));
        }
    }

    pub(super) fn restart_countdown(&mut self) {
        self.countdown = self.countdown().map(|running| Countdown::from_now(running.length));
    }

    /// Ends the chat if its time is up. While the countdown runs, returns when to call again.
    pub(super) fn check_countdown(&mut self) -> Option<Instant> {
        let (countdown, now) = (self.countdown()?, Instant::now());
        let next = [countdown.warns(), countdown.ends].into_iter().find(|&time| time > now);
        if next.is_none() {
            self.end(EndedBy::IdleTimeout);
            self.note(Entry::TimedOut);
        }
        next
    }

    fn countdown(&self) -> Option<Countdown> {
        self.countdown.filter(|_| self.stage == ChatStage::Listening && self.is_idle())
    }

    pub(super) fn page(&self, cursor: u64) -> Page {
        self.transcript.page(cursor, self.is_over())
    }

    pub(super) fn status(&self) -> ChatStatus {
        let (countdown, now) = (self.countdown(), Instant::now());
        ChatStatus {
            revision: self.revision,
            stage: self.stage,
            ended_by: self.ended_by.clone(),
            cancelled_by: self.cancelled_by.clone(),
            idle_left: countdown.map(|it| it.ends.saturating_duration_since(now)),
            times_out_soon: countdown.is_some_and(|it| now >= it.warns()),
        }
    }
}
