//! What holds for any events in any order, on a simulated clock.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{Action, AttemptLimits, OnStall, Watchdog};
use crate::{
    Activity, Approval, Cause, DeltaKind, Diagnosis, Event, Failure, FailureKind, Inspection,
    Precedence, QuietCommand, QuietGaps, Request, RetryCause, StallPolicy, ToolCall, ToolKind,
    Traffic, Usage, Visibility,
};

const WINDOW: Duration = Duration::from_secs(100);

/// Events, each after its pause.
type Timeline = Vec<(Duration, Event)>;

fn noise() -> Vec<Event> {
    let outage = Failure::new(FailureKind::ProviderUnavailable, "503");
    let retries = [RetryCause::Silence, RetryCause::Unstated, RetryCause::Error(outage)]
        .into_iter()
        .flat_map(|c| {
            [Duration::ZERO, Duration::MAX].map(|delay| Event::Retry { cause: c.clone(), delay })
        });
    let usage = Usage::default().with_tokens(u64::MAX, u64::MAX).with_cost_usd(f64::NAN);
    let others = [
        Event::Ping,
        Event::Conversation { id: "c".into() },
        Event::Notice { text: "still here".into() },
        Event::Delta { kind: DeltaKind::Text, text: String::new() },
        Event::ToolOutput { id: "unknown".into(), text: "a".into() },
        Event::Usage(usage),
        Event::Usage(usage.with_turns(u64::MAX)),
    ];
    retries.chain(others).collect()
}

/// Events that show work, and leave the turn running.
fn progress() -> Vec<Event> {
    let kinds = [ToolKind::Command, ToolKind::Subagent, ToolKind::Compaction];
    let calls = kinds.into_iter().zip(["a", "b", "c"]);
    let starts = calls.map(|(kind, id)| Event::ToolStarted(ToolCall::new(id, kind, id)));
    starts.chain([Event::TurnStarted, Event::Progress]).collect()
}

fn anything() -> Vec<Event> {
    let about = |id: &str| {
        let (id, text) = (|| id.to_owned(), || id.repeat(9000));
        [
            Event::Delta { kind: DeltaKind::Text, text: text() },
            Event::Message { text: text() },
            Event::ToolOutput { id: id(), text: text() },
            Event::ToolStarted(ToolCall::new(id(), ToolKind::Hook, "Stop")),
            Event::ToolStarted(ToolCall {
                stated_time: Some(Duration::MAX),
                ..ToolCall::new(id(), ToolKind::Other, "sleep")
            }),
            Event::ToolFailed { id: id() },
            Event::ToolYielded { id: id() },
            Event::ToolPolled { id: id() },
            Event::ToolFinished { id: id(), output: text() },
            Event::ApprovalRequested(Approval::new(id(), Request::Other { description: text() })),
            Event::ApprovalWithdrawn { id: id() },
        ]
    };
    let results = [Event::Interim { reply: "a".into() }, Event::Finished { reply: String::new() }];
    [noise(), progress(), ["a", "b", "é"].map(about).concat(), results.to_vec()].concat()
}

fn timeline(events: Vec<Event>, longest_pause: Duration) -> impl Strategy<Value = Timeline> {
    let pause = prop_oneof![Just(0), 0..longest_pause.as_millis() as u64];
    prop::collection::vec((pause.prop_map(Duration::from_millis), select(events)), 0..40)
}

fn any_policy() -> impl Strategy<Value = StallPolicy> {
    let window = || select(vec![Duration::ZERO, Duration::from_nanos(1), WINDOW, Duration::MAX]);
    let cap = prop::option::weighted(0.2, select(vec![f64::NAN, f64::INFINITY, -1.0, 1.0]));
    let repeats = select(vec![0, 2, u32::MAX]);
    ([(); 5].map(|()| window()), cap, repeats, any::<(bool, bool)>()).prop_map(
        |([startup, model, tool, blocked, exit], cap, repeats, (nudge, stop_tools))| {
            let policy = StallPolicy::default().startup(startup).model_stall(model);
            let policy = policy.blocked_stall(blocked.max(WINDOW / 10)).stop_tools(stop_tools);
            let policy = policy.tool_stall(tool).exit_wait(exit).loop_repeats(repeats).nudge(nudge);
            let mut policy = policy.timeout(20 * WINDOW);
            policy.max_cost_usd = cap;
            policy
        },
    )
}

fn watchdog(policy: StallPolicy) -> Watchdog {
    Watchdog::new(AttemptLimits {
        on_stall: if policy.nudge { OnStall::Nudge } else { OnStall::Stop },
        tool_stops_left: if policy.stop_tools { 3 } else { 0 },
        time_left: policy.timeout.get(),
        policy,
        classifier: Arc::new(Precedence),
        visibility: Visibility::Deltas,
        probes_own_work: true,
        usage: Usage::default(),
        quiet: QuietGaps::default(),
    })
}

fn idle_server() -> Inspection {
    let server = QuietCommand {
        diagnosis: Diagnosis { cause: Cause::Server, ..Diagnosis::default() },
        command_line: "serve".to_owned(),
        is_blocked: true,
        stop_id: Some(1),
    };
    Inspection { commands: vec![server], traffic: Traffic::Silent }
}

struct Replay {
    failure: Option<FailureKind>,
    ended_at: Duration,
    /// The events that came before the end, with their times.
    seen: Timeline,
    nudged_at: Vec<Duration>,
}

/// Drives a watchdog as a punctual supervisor would, for a worker that hangs after these events.
fn replay(policy: StallPolicy, timeline: Timeline) -> Replay {
    let mut watchdog = watchdog(policy);
    let mut events = timeline.into_iter().peekable();
    let (mut now, mut last_event_at) = (Duration::ZERO, Duration::ZERO);
    let (mut seen, mut nudged_at) = (Vec::new(), Vec::new());
    for _ in 0..100_000 {
        match watchdog.step(now) {
            Action::Stop(result) => {
                let failure = result.err().map(|failure| failure.kind());
                return Replay { failure, ended_at: now, seen, nudged_at };
            }
            Action::Nudge => nudged_at.push(now),
            Action::Repeating { .. } | Action::StopTools { .. } => {}
            Action::Probe { .. } => watchdog.probed(&Activity::default(), now),
            Action::Inspect => watchdog.inspected(idle_server(), now),
            Action::Wait { until } => {
                let until = until.expect("the wall clock is set");
                assert!(until > now, "a wait that is already over would spin");
                now = until;
                if let Some((pause, event)) = events.next_if(|(p, _)| last_event_at + *p <= until) {
                    last_event_at += pause;
                    now = last_event_at;
                    watchdog.observe(&event, now);
                    seen.push((now, event));
                }
            }
        }
    }
    panic!("the watchdog never settled");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_settles_by_the_wall_clock(policy in any_policy(), events in timeline(anything(), WINDOW)) {
        prop_assert!(replay(policy, events).ended_at <= 20 * WINDOW);
    }

    #[test]
    fn it_never_stalls_within_a_window_of_progress(events in timeline(anything(), WINDOW)) {
        let run = replay(StallPolicy::one_window(WINDOW), events);
        let progress = progress();
        let last = run.seen.iter().rfind(|(_, event)| progress.contains(event));
        let due = last.map_or(Duration::ZERO, |(at, _)| *at) + WINDOW;
        if let Some(FailureKind::Stuck | FailureKind::ProviderUnavailable) = run.failure {
            prop_assert!(run.ended_at >= due, "{:?} is before {due:?}", run.ended_at);
        }
    }

    #[test]
    fn it_nudges_once_and_never_stops_in_the_same_step(events in timeline(anything(), 2 * WINDOW)) {
        let run = replay(StallPolicy::one_window(WINDOW).nudge(true).timeout(200 * WINDOW), events);
        prop_assert!(run.nudged_at.len() <= 1);
        if let (Some(at), Some(FailureKind::Stuck)) = (run.nudged_at.first(), run.failure) {
            prop_assert!(run.ended_at >= *at + WINDOW);
        }
    }

    #[test]
    fn noise_never_postpones_a_deadline_past_its_bound(
        first in select(progress()),
        noise in timeline(noise(), WINDOW / 2),
    ) {
        let stretches = |(_, e): &(_, Event)| matches!(e, Event::Ping | Event::Retry { .. });
        let may_stretch = !matches!(first, Event::ToolStarted(_)) && noise.iter().any(stretches);
        let events = [vec![(Duration::ZERO, first)], noise].concat();
        let ended_at = replay(StallPolicy::one_window(WINDOW), events).ended_at;
        let bound = if may_stretch { 2 * WINDOW } else { WINDOW };
        prop_assert!((WINDOW..=bound).contains(&ended_at), "{ended_at:?}");
    }

    /// Unlike [`replay`], this driver oversleeps, reads old times, and carries on after a stop.
    #[test]
    fn no_order_of_calls_panics(
        policy in any_policy(),
        events in timeline(anything(), WINDOW),
        calls in prop::collection::vec((0..10, select(vec![0, 1, 1, 1, 1_000_000_000])), 40),
    ) {
        let mut watchdog = watchdog(policy);
        let mut elapsed = Duration::ZERO;
        for ((pause, event), (call, scale)) in events.into_iter().zip(calls) {
            elapsed += pause;
            let now = elapsed * scale;
            watchdog.observe(&event, now);
            match call {
                0 => watchdog.probed(&Activity::of_processes(true), now),
                1 => watchdog.interrupted(now),
                2 => watchdog.answered("a", now),
                3 if scale == 0 => watchdog.worker_ended(now),
                4 => watchdog.probed(&Activity { is_working: false, traffic: Traffic::Stream }, now),
                5 => watchdog.inspected(idle_server(), now),
                _ => drop(watchdog.step(now)),
            }
            watchdog.current_wait();
            watchdog.diagnose(Inspection::default());
        }
    }
}
