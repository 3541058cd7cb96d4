//! A suite that checks any [`Adapter`](seats_core::Adapter) against its contract.
//!
//! You supply a fixture, which makes your adapter act out each [`Scenario`], and [`check`] does the
//! rest. For an agent that can talk to a [`FakeProvider`](crate::FakeProvider), [`with_provider`]
//! is that fixture.
//!
//! | Check | Holds if |
//! |---|---|
//! | `reply` | the run ends with the agent's reply |
//! | `event_order` | the turn starts before its work, and each tool call starts and ends once |
//! | `cancel_safety` | dropping `next_event` unfinished loses nothing |
//! | `hang` | a silent turn is `stuck` |
//! | `failure` | a failed turn is reported, and not left to a window |
//! | `cancel` | a cancelled run is `cancelled`, and its work has ended |
//! | `stop` | `stop` returns only once the work has ended, and can be called again |
//! | `drop` | dropping a worker ends its work |
//! | `resume`, `approvals`, `nudge`, `interrupt`, `cap_turns`, `cap_tokens`, `cap_cost` | the [`Capability`] works, if it is claimed |
//! | `instructions`, `effort`, `images`, `schema`, `host_tools`, `mcp_servers`, `access`, `fork`, `plan` | the agent honours that option, if it is claimed |
//! | `transcript` | each call, the reply and its pieces are in it once, alike in a fresh and a resumed turn |
//! | `denial_reason`, `questions` | with `Answers`, the host's words reach the agent |
//! | `stay_warm`, `cancel_turn` | with `StayWarm`, one worker takes two turns, even if the first is cancelled |
//!
//! ```
//! use std::sync::Arc;
//!
//! use futures::{StreamExt, stream};
//! use seats_core::{Adapter, Attempt, Event, Failure, FailureKind, Worker};
//! use seats_core::{async_trait, stream_worker};
//! use seats_testkit::conformance::{self, Scenario, Stage};
//!
//! /// Starts a turn, sends its last event if it has one, and waits.
//! struct Tiny {
//!     last: Option<Event>,
//!     in_use: Arc<()>,
//! }
//!
//! #[async_trait]
//! impl Adapter for Tiny {
//!     fn name(&self) -> &str {
//!         "tiny"
//!     }
//!
//!     async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
//!         let events = stream::iter([Event::TurnStarted].into_iter().chain(self.last.clone()));
//!         let in_use = self.in_use.clone();
//!         Ok(stream_worker(events.chain(stream::pending()).inspect(move |_| _ = &in_use)))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() {
//! let report = conformance::check(async |scenario| {
//!     let last = match scenario {
//!         Scenario::Reply => Some(Event::Finished { reply: conformance::REPLY.into() }),
//!         Scenario::Fail => Some(Event::Failed(Failure::new(FailureKind::Rejected, "no"))),
//!         _ => None,
//!     };
//!     let in_use = Arc::new(());
//!     let users = Arc::downgrade(&in_use);
//!     Ok(Stage::new(Tiny { last, in_use }).working_while(move || users.strong_count() > 1))
//! });
//! report.await.assert_passed();
//! # }
//! ```

mod capabilities;
mod contract;
mod dialogue;
mod options;
mod order;
mod provider;
mod report;
mod stage;
#[cfg(test)]
mod tests;

use std::io;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use seats_core::Capability;

pub use provider::with_provider;
pub use report::{Report, Verdict};
pub use stage::{ALLOWED, DENIED, MESSAGE, REPLY, SERVER, Scenario, Stage, TOOL, WRITTEN_FILE};

/// The limit for one check. Only an adapter that fails it waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// A check's result, with the reason if it failed.
type Checked = Result<(), String>;

/// Runs the checks one after another, each on a fresh [`Stage`] from `fixture`.
///
/// A check fails if `fixture` returns an error, if the check panics, or if it takes more than 90
/// seconds.
///
/// The fixture is asked for an optional scenario only if the adapter claims the capability that the
/// scenario tests. The claims are read from the adapter that the fixture returns for
/// [`Scenario::Reply`].
///
/// An adapter that starts no process can be checked on tokio's paused clock.
pub async fn check(fixture: impl AsyncFn(Scenario) -> io::Result<Stage>) -> Report {
    use Capability::{Approvals, CapCost, CapTokens, CapTurns, Interrupt, Nudge, Resume};
    use Scenario::{Ask, Fail, Hang, Recall, Repeat, Reply, Work};

    let mut suite = Suite { fixture, report: Report::new() };
    suite.always("reply", Reply, contract::reply).await;
    suite.always("event_order", Reply, contract::event_order).await;
    suite.always("cancel_safety", Reply, contract::cancel_safety).await;
    suite.always("hang", Hang, contract::hang).await;
    suite.always("failure", Fail, contract::failure).await;
    suite.always("cancel", Work, contract::cancel).await;
    suite.always("stop", Work, contract::stop).await;
    suite.always("drop", Work, contract::dropped).await;
    suite.if_claimed(Resume, "resume", Recall, capabilities::resume).await;
    suite.if_claimed(Approvals, "approvals", Ask, capabilities::approvals).await;
    suite.if_claimed(Nudge, "nudge", Repeat, capabilities::nudge).await;
    suite.if_claimed(Interrupt, "interrupt", Work, capabilities::interrupt).await;
    suite.if_claimed(CapTurns, "cap_turns", Repeat, capabilities::cap_turns).await;
    suite.if_claimed(CapTokens, "cap_tokens", Repeat, capabilities::cap_tokens).await;
    suite.if_claimed(CapCost, "cap_cost", Repeat, capabilities::cap_cost).await;
    check_options(&mut suite).await;
    check_dialogue(&mut suite).await;
    suite.report
}

async fn check_options(suite: &mut Suite<impl AsyncFn(Scenario) -> io::Result<Stage>>) {
    use Capability::{Access, Effort, Fork, HostTools, Images, Instructions};
    use Capability::{McpServers, Schema};
    use Scenario::{CallHostTool, CallServer, Describe, Recall, Structured, Write};

    suite.if_claimed(Instructions, "instructions", Describe, options::instructions).await;
    suite.if_claimed(Effort, "effort", Describe, options::effort).await;
    suite.if_claimed(Images, "images", Describe, options::images).await;
    suite.if_claimed(Schema, "schema", Structured, options::schema).await;
    suite.if_claimed(HostTools, "host_tools", CallHostTool, options::host_tools).await;
    suite.if_claimed(McpServers, "mcp_servers", CallServer, options::mcp_servers).await;
    suite.if_claimed(Access, "access", Write, options::access).await;
    suite.if_claimed(Fork, "fork", Recall, options::fork).await;
}

async fn check_dialogue(suite: &mut Suite<impl AsyncFn(Scenario) -> io::Result<Stage>>) {
    use Capability::{Answers, Plan, StayWarm, Transcript};
    use Scenario::{Ask, Propose, Question, Recall, Reply, Work};

    suite.if_claimed(Transcript, "transcript", Reply, dialogue::transcript).await;
    suite.if_claimed(Answers, "denial_reason", Ask, dialogue::denial_reason).await;
    let asks = |stage: &Stage| stage.adapter.supports(Answers) && stage.has_questions;
    suite.only_if(asks, "questions", Question, dialogue::questions).await;
    suite.if_claimed(Plan, "plan", Propose, dialogue::plan).await;
    suite.if_claimed(StayWarm, "stay_warm", Recall, dialogue::stay_warm).await;
    suite.if_claimed(StayWarm, "cancel_turn", Work, dialogue::cancel_turn).await;
}

struct Suite<F> {
    fixture: F,
    report: Report,
}

impl<F: AsyncFn(Scenario) -> io::Result<Stage>> Suite<F> {
    async fn always(
        &mut self,
        name: &'static str,
        scenario: Scenario,
        check: impl AsyncFn(&Stage) -> Checked,
    ) {
        let checked = bounded(async { check(&self.stage(scenario).await?).await }).await;
        self.report.add(name, checked.map_or_else(Verdict::Failed, |()| Verdict::Passed));
    }

    async fn if_claimed(
        &mut self,
        capability: Capability,
        name: &'static str,
        scenario: Scenario,
        check: impl AsyncFn(&Stage) -> Checked,
    ) {
        self.only_if(|stage| stage.adapter.supports(capability), name, scenario, check).await;
    }

    async fn only_if(
        &mut self,
        is_claimed: impl Fn(&Stage) -> bool,
        name: &'static str,
        scenario: Scenario,
        check: impl AsyncFn(&Stage) -> Checked,
    ) {
        let claim = async { Ok(is_claimed(&self.stage(Scenario::Reply).await?)) };
        match bounded(claim).await {
            Ok(true) => self.always(name, scenario, check).await,
            Ok(false) => self.report.add(name, Verdict::NotClaimed),
            Err(why) => self.report.add(name, Verdict::Failed(why)),
        }
    }

    async fn stage(&self, scenario: Scenario) -> Result<Stage, String> {
        let stage = (self.fixture)(scenario).await;
        stage.map_err(|error| format!("the fixture could not stage {scenario:?}: {error}"))
    }
}

async fn bounded<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    match tokio::time::timeout(PATIENCE, AssertUnwindSafe(Box::pin(work)).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err("the adapter or the fixture panicked".to_owned()),
        Err(_) => Err(format!("it had not ended after {PATIENCE:?}")),
    }
}

fn ensure(holds: bool, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
