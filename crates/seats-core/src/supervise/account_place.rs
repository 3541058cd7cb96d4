//! A live attempt's place on its account: it passes on what the provider does, and learns whether
//! to stand down.

use std::collections::VecDeque;
use std::pin::Pin;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::account::{AccountError, Member, News, Obstacle};
use crate::contract::event::{Event, ToolKind};
use crate::contract::failure::Failure;
use crate::contract::record::Record;
use crate::decide::patience::{BRIEF_ERROR, Patience, setback_in, setback_in_notice};
use crate::decide::watchdog::{FailingRequest, Watchdog};

/// If the account's files are slow, older news is dropped.
const MOST_UNTOLD: usize = 4;

/// After this long, the agent's next try may be under way, and getting a response that seats cannot
/// see. So a run stands down only just after a retry notice.
const FRESH_NOTICE: Duration = Duration::from_secs(1);

/// A failing provider may begin each response and then cut it, so a stream is an answer only once it
/// has lasted this long.
const STEADY_STREAM: Duration = Duration::from_secs(2);

type Telling = Pin<Box<dyn Future<Output = Result<Option<Obstacle>, AccountError>> + Send + Sync>>;

pub(super) struct AccountPlace {
    member: Member,
    began: Instant,
    patience: Patience,
    /// How long the agent retries before the run stands down. `None` if it never does.
    retry_time: Option<Duration>,
    can_resume: bool,
    /// When the agent sent the request that has no answer yet.
    asked_at: Option<Instant>,
    /// Whether that request followed a tool, so that a call may still be of the response before.
    follows_tool: bool,
    /// When the response to that request began.
    streams_since: Option<Instant>,
    last_notice: Option<(Instant, Duration)>,
    untold: VecDeque<Telling>,
    has_stood_down: bool,
}

impl AccountPlace {
    pub(super) fn new(
        member: Member,
        patience: Patience,
        retry_time: Option<Duration>,
        can_resume: bool,
    ) -> Self {
        Self {
            member,
            began: Instant::now(),
            patience,
            retry_time,
            can_resume,
            asked_at: None,
            follows_tool: false,
            streams_since: None,
            last_notice: None,
            untold: VecDeque::new(),
            has_stood_down: false,
        }
    }

    /// Takes an event that the watchdog has just observed.
    pub(super) fn follow(&mut self, event: &Event, watchdog: &Watchdog) {
        let is_answer = match event {
            Event::Message { .. } => true,
            Event::Delta { .. } | Event::Progress => {
                self.streams_since.get_or_insert_with(Instant::now).elapsed() >= STEADY_STREAM
            }
            Event::ToolStarted(call) => {
                !self.follows_tool && !matches!(call.kind, ToolKind::Hook | ToolKind::Compaction)
            }
            _ => false,
        };
        if let Some(asked_at) = self.asked_at.take_if(|_| is_answer && watchdog.has_a_model()) {
            self.tell(News::Answered { asked_ago: asked_at.elapsed() });
        }
        match event {
            Event::TurnStarted => self.note_request(false),
            Event::ToolFinished { .. } | Event::ToolYielded { .. } => {
                self.note_request(watchdog.model_took_a_step());
            }
            Event::Retry { delay, .. } => {
                self.note_request(false);
                self.last_notice = Some((Instant::now(), *delay));
                watchdog.failing_request().into_iter().for_each(|it| self.tell_of(it, *delay));
            }
            _ => {}
        }
    }

    fn note_request(&mut self, follows_tool: bool) {
        (self.asked_at, self.follows_tool) = (Some(Instant::now()), follows_tool);
        self.streams_since = None;
    }

    fn tell_of(&mut self, request: FailingRequest<'_>, delay: Duration) {
        let Some(setback) = setback_in_notice(request.error, SystemTime::now()) else { return };
        if request.age.saturating_add(delay) >= BRIEF_ERROR {
            self.tell(News::Retrying { setback, asked_ago: request.age });
        }
    }

    fn tell(&mut self, news: News) {
        if self.untold.len() == MOST_UNTOLD {
            self.untold.remove(1);
        }
        self.untold.push_back(Box::pin(self.member.tell(news)));
    }

    /// Tells the account the oldest news, and gives its obstacle if another run is the probe. It
    /// never completes if there is no news, and loses none if it is dropped.
    pub(super) async fn tell_next(&mut self) -> Option<Obstacle> {
        let Some(telling) = self.untold.front_mut() else { return std::future::pending().await };
        let told = telling.await;
        self.untold.pop_front();
        told.inspect_err(warn).ok().flatten()
    }

    /// The failure with which the attempt should end, if nothing would be lost by that.
    pub(super) fn stand_down(
        &mut self,
        obstacle: &Obstacle,
        watchdog: &Watchdog,
        record: &Record,
    ) -> Option<Failure> {
        let request = watchdog.failing_request().filter(|request| request.is_all_it_does)?;
        let (_, delay) = self.last_notice.filter(|(at, _)| at.elapsed() < FRESH_NOTICE)?;
        let has_tried_enough = request.age.saturating_add(delay) >= self.retry_time?;
        let can_go_on =
            !watchdog.model_spoke() || self.can_resume && record.conversation_id.is_some();
        let loses_its_cost = record.cost_is_partial && watchdog.has_cost_cap();
        let time_left = self.patience.time_left.map(|it| it.saturating_sub(self.began.elapsed()));
        let patience = Patience { time_left, ..self.patience.clone() };
        let can_wait = patience.has_fallback
            || patience.left(Some(obstacle), Duration::ZERO) != Some(Duration::ZERO);

        self.has_stood_down = has_tried_enough && can_go_on && !loses_its_cost && can_wait;
        let why = "it stood down, to let one run try for the whole account";
        self.has_stood_down.then(|| request.error.clone().and(why))
    }

    /// The worker was given a message, which another attempt might not have.
    pub(super) fn never_stand_down(&mut self) {
        self.retry_time = None;
    }

    pub(super) fn has_stood_down(&self) -> bool {
        self.has_stood_down
    }

    /// Gives up the place once the worker is gone, and tells how the attempt ended.
    pub(super) async fn leave(mut self, result: &Result<String, Failure>) {
        if result.is_ok() {
            self.tell(News::Answered { asked_ago: self.began.elapsed() });
        }
        while !self.untold.is_empty() {
            self.tell_next().await;
        }
        // The account knows why a run stood down, and may have had better news since.
        let failure = result.as_ref().err().filter(|_| !self.has_stood_down);
        let setback = failure.and_then(|failure| setback_in(failure, SystemTime::now()));
        self.member.leave(setback).await.inspect_err(warn).ok();
    }
}

/// A run that is under way goes on without its account.
fn warn(error: &AccountError) {
    tracing::warn!(%error, "a run could not tell its account");
}
