//! The suite against an in-process adapter, sound and then with one flaw at a time.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use seats_core::{
    Adapter, Approval, Attempt, Control, Decision, Ending, Event, Failure, FailureKind, Request,
    Stop, ToolCall, ToolKind, Usage, Worker, async_trait,
};
use tokio::time::sleep;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    ClaimsNothing,
    LosesItsReply,
    MismatchesIds,
    LeavesACallOpen,
    StartsLate,
    LosesEventsWhenDropped,
    TakesNoiseForProgress,
    HidesFailures,
    StopsNothing,
    PanicsInSecondStop,
    OutlivesItsDrop,
    Forgets,
    IgnoresDenials,
    IgnoresNudges,
    WorksOnAfterInterrupt,
    ReportsNoUsage,
    /// It claims one more capability, and does nothing for it.
    Claims(Capability),
}

#[derive(Clone)]
struct FakeAdapter {
    scenario: Scenario,
    flaw: Flaw,
    is_working: Arc<AtomicBool>,
    history: Arc<Mutex<String>>,
}

struct FakeWorker {
    adapter: FakeAdapter,
    events: VecDeque<Event>,
    is_stopped: bool,
}

fn finished(reply: &str) -> Event {
    Event::Finished { reply: reply.to_owned() }
}

#[async_trait]
impl Adapter for FakeAdapter {
    fn name(&self) -> &str {
        "actor"
    }

    fn supports(&self, capability: Capability) -> bool {
        use Capability::*;
        let has = [Resume, Approvals, Nudge, Interrupt, CapTurns, CapTokens, CapCost];
        self.flaw == Flaw::Claims(capability)
            || self.flaw != Flaw::ClaimsNothing && has.contains(&capability)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let call = Event::ToolStarted(ToolCall::new("1", ToolKind::Other, "look"));
        let result = |id: &str| Event::ToolFinished { id: id.into(), output: String::new() };
        let mut events = VecDeque::from(match (self.scenario, self.flaw) {
            (Scenario::Reply, Flaw::LosesItsReply) => vec![call, result("1"), finished("")],
            (Scenario::Reply, Flaw::MismatchesIds) => vec![call, result("2"), finished(REPLY)],
            (Scenario::Reply, Flaw::LeavesACallOpen) => vec![call, finished(REPLY)],
            (Scenario::Reply, _) => vec![call, result("1"), finished(REPLY)],
            (Scenario::Fail, Flaw::HidesFailures) => vec![finished("Fine.")],
            (Scenario::Fail, _) => vec![Event::Failed(Failure::new(FailureKind::Quota, "none"))],
            (Scenario::Recall, flaw) => {
                let mut history = self.history.lock().unwrap();
                if attempt.task.conversation_id().is_none() || flaw == Flaw::Forgets {
                    history.clear();
                }
                history.push_str(attempt.task.prompt());
                vec![Event::Conversation { id: "only".into() }, finished(&history)]
            }
            (Scenario::Ask, _) => {
                let request = Request::Other { description: "anything".into() };
                vec![Event::ApprovalRequested(Approval::new("1", request))]
            }
            (Scenario::Hang | Scenario::Work | Scenario::Repeat, _) => Vec::new(),
            _ => vec![finished(REPLY)],
        });
        let is_late = self.flaw == Flaw::StartsLate && self.scenario == Scenario::Reply;
        events.insert(usize::from(is_late), Event::TurnStarted);
        self.is_working.store(true, Relaxed);
        Ok(Box::new(FakeWorker { adapter: self.clone(), events, is_stopped: false }))
    }
}

#[async_trait]
impl Worker for FakeWorker {
    async fn next_event(&mut self) -> Option<Event> {
        let FakeAdapter { scenario, flaw, .. } = self.adapter;
        let is_call = matches!(self.events.front(), Some(Event::ToolStarted(_)));
        let held =
            (flaw == Flaw::LosesEventsWhenDropped && is_call).then(|| self.events.pop_front());
        loop {
            sleep(Duration::from_millis(100)).await;
            let filler = match (scenario, flaw) {
                (Scenario::Hang, Flaw::TakesNoiseForProgress)
                | (Scenario::Repeat, Flaw::ReportsNoUsage) => Some(Event::Progress),
                (Scenario::Repeat, _) => {
                    let step = Usage::default().with_tokens(1, 1).with_turns(1).with_cost_usd(0.1);
                    self.events.push_back(Event::Progress);
                    self.events.push_back(Event::Usage(step));
                    None
                }
                _ => None,
            };
            let event = held.clone().flatten().or_else(|| self.events.pop_front()).or(filler);
            if event.is_some() {
                return event;
            }
        }
    }

    fn control(&mut self, control: Control) {
        let reply =
            match (control, self.adapter.flaw) {
                (Control::Nudge(_), Flaw::IgnoresNudges) => return,
                (Control::Nudge(text), _)
                | (Control::Interrupt(text), Flaw::WorksOnAfterInterrupt) => text,
                (Control::Interrupt(text), _) => {
                    self.adapter.is_working.store(false, Relaxed);
                    text
                }
                (Control::Answer { decision: Decision::Allow, .. }, _)
                | (_, Flaw::IgnoresDenials) => ALLOWED.into(),
                _ => DENIED.into(),
            };
        self.adapter.scenario = Scenario::Reply;
        self.events = [finished(&reply)].into();
    }

    async fn stop(&mut self, _: Stop) -> Ending {
        let was_stopped = std::mem::replace(&mut self.is_stopped, true);
        assert!(!was_stopped || self.adapter.flaw != Flaw::PanicsInSecondStop);
        self.adapter.is_working.fetch_and(self.adapter.flaw == Flaw::StopsNothing, Relaxed);
        Ending::default()
    }
}

impl Drop for FakeWorker {
    fn drop(&mut self) {
        let lives_on = matches!(self.adapter.flaw, Flaw::OutlivesItsDrop | Flaw::StopsNothing);
        self.adapter.is_working.fetch_and(lives_on, Relaxed);
    }
}

fn stage(scenario: Scenario, flaw: Flaw) -> Stage {
    let adapter =
        FakeAdapter { scenario, flaw, is_working: Arc::default(), history: Arc::default() };
    let is_working = adapter.is_working.clone();
    Stage::new(adapter).in_folder("missing").working_while(move || is_working.load(Relaxed))
}

#[tokio::test(start_paused = true)]
async fn each_flaw_fails_its_own_checks_and_no_others() {
    let expected: &[(Flaw, &[&str])] = &[
        (Flaw::None, &[]),
        (Flaw::LosesItsReply, &["reply"]),
        (Flaw::MismatchesIds, &["event_order"]),
        (Flaw::LeavesACallOpen, &["event_order"]),
        (Flaw::StartsLate, &["event_order"]),
        (Flaw::LosesEventsWhenDropped, &["cancel_safety"]),
        (Flaw::TakesNoiseForProgress, &["hang"]),
        (Flaw::HidesFailures, &["failure"]),
        (Flaw::StopsNothing, &["cancel", "stop", "drop"]),
        (Flaw::PanicsInSecondStop, &["stop"]),
        (Flaw::OutlivesItsDrop, &["drop"]),
        (Flaw::Forgets, &["resume"]),
        (Flaw::IgnoresDenials, &["approvals"]),
        (Flaw::IgnoresNudges, &["nudge"]),
        (Flaw::WorksOnAfterInterrupt, &["interrupt"]),
        (Flaw::ReportsNoUsage, &["cap_turns", "cap_tokens", "cap_cost"]),
        (Flaw::Claims(Capability::Instructions), &["instructions"]),
        (Flaw::Claims(Capability::Effort), &["effort"]),
        (Flaw::Claims(Capability::Images), &["images"]),
        (Flaw::Claims(Capability::Schema), &["schema"]),
        (Flaw::Claims(Capability::HostTools), &["host_tools"]),
        (Flaw::Claims(Capability::McpServers), &["mcp_servers"]),
        (Flaw::Claims(Capability::Access), &["access"]),
        (Flaw::Claims(Capability::Fork), &["fork"]),
        (Flaw::Claims(Capability::Transcript), &["transcript"]),
        (Flaw::Claims(Capability::Answers), &["denial_reason", "questions"]),
        (Flaw::Claims(Capability::Plan), &["plan"]),
        (Flaw::Claims(Capability::StayWarm), &["stay_warm", "cancel_turn"]),
    ];
    for &(flaw, checks) in expected {
        let report = check(async |scenario| Ok(stage(scenario, flaw))).await;
        assert_eq!(report.failed(), checks, "{flaw:?}:\n{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_scenario_is_required_exactly_when_its_capability_is_claimed() {
    let without_ask = |flaw| {
        check(async move |scenario| match scenario {
            Scenario::Ask => Err(io::ErrorKind::Unsupported.into()),
            _ => Ok(stage(scenario, flaw)),
        })
    };
    assert_eq!(without_ask(Flaw::None).await.failed(), ["approvals"]);

    let modest = without_ask(Flaw::ClaimsNothing).await;
    modest.assert_passed();
    assert!(modest.verdicts().any(|verdict| verdict == ("approvals", &Verdict::NotClaimed)));
}

#[tokio::test(start_paused = true)]
async fn work_that_cannot_be_seen_is_not_taken_to_have_ended() {
    let blind = async |scenario| Ok(Stage::new(stage(scenario, Flaw::None).adapter));
    assert_eq!(check(blind).await.failed(), ["cancel", "stop", "drop", "interrupt"]);
}
