//! When a silent tool's processes are looked at, and what the worker is told about its calls.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use seats_core::ToolKind::{Command, Compaction, Other, Subagent};
use seats_core::{Adapter, Attempt, Event, Failure, Run, RunningCall, Task, Worker, async_trait};
use seats_testkit::{Script, Scripted};
use tokio::time::{advance, sleep};

use crate::support::*;

/// An adapter or a worker that notes what each probe asks about.
struct Probed<T> {
    inner: T,
    asked: Arc<Mutex<Vec<Vec<RunningCall>>>>,
}

#[async_trait]
impl Adapter for Probed<Scripted> {
    fn name(&self) -> &str {
        "probed"
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let inner = self.inner.start(attempt).await?;
        Ok(Box::new(Probed { inner, asked: self.asked.clone() }))
    }
}

#[async_trait]
impl Worker for Probed<Box<dyn Worker>> {
    async fn next_event(&mut self) -> Option<Event> {
        self.inner.next_event().await
    }

    async fn probe(&mut self, calls: &[RunningCall]) -> bool {
        self.asked.lock().unwrap().push(calls.to_vec());
        false
    }
}

/// The calls in each probe of a worker that hangs after this script.
async fn probes(script: Script) -> Vec<Vec<RunningCall>> {
    let agent = Probed { inner: Scripted::new(script.hang()), asked: Arc::default() };
    let _ = Run::new(&agent, Task::new("go")).policy(policy()).supervise().await;
    agent.asked.lock().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn only_awaited_calls_with_processes_are_probed_twenty_times_a_window() {
    let background = calling(Command).event(yielded("1"));
    let others = [started("2", Subagent), started("3", Compaction)];
    assert!(probes(background.clone().events(others.clone())).await.is_empty());

    let asked = probes(background.events(others).event(started("4", Other))).await;
    assert_eq!(asked.len(), 20);
    assert!(asked.iter().all(|calls| matches!(&calls[..], [call] if call.kind == Other)));
}

#[tokio::test(start_paused = true)]
async fn a_probe_says_when_a_call_began_and_first_yielded() {
    let poll = || Event::ToolPolled { id: "1".into() };
    let begun = turn().sleep(secs(1)).event(started("1", Command));
    let left = begun.clone().sleep(secs(2)).event(yielded("1"));
    let polled_twice = left.clone().event(poll()).sleep(secs(4)).events([yielded("1"), poll()]);
    let behind_a_result = left.event(Event::Interim { reply: "so far".into() });
    let cases = [
        (begun, (secs(10), None, false)),
        (polled_twice, (secs(10), Some(secs(8)), false)),
        // Sooner, for the shorter window.
        (behind_a_result, (secs(5), Some(secs(3)), true)),
    ];
    for (script, expected) in cases {
        let call = probes(script).await.remove(0).remove(0);
        assert_eq!((call.started_ago, call.yielded_ago, call.is_background), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_work_behind_a_tools_last_event_is_not_counted_again() {
    let starts = calling(Command).work(secs(1));
    let prints = calling(Command).work(secs(25)).event(output("1"));
    assert_eq!(end(&play(starts.hang()).await), ("stuck", TOOL));
    assert_eq!(end(&play(prints.hang()).await), ("stuck", 25 + TOOL));
}

#[tokio::test(start_paused = true)]
async fn work_that_a_late_first_probe_finds_does_count() {
    let ms = Duration::from_millis;
    let script = calling(Command).work(ms(150)).hang();
    let record = tokio::spawn(play_with(policy().tool_stall(secs(1)), script));
    sleep(ms(10)).await;
    advance(ms(190)).await;
    assert_eq!(record.await.unwrap().duration, ms(1200));
}

#[tokio::test(start_paused = true)]
async fn work_that_begins_just_before_the_deadline_saves_a_tool() {
    let script = calling(Command).sleep(secs(TOOL - 1)).work(secs(TOOL)).event(done());
    assert_eq!(end(&play(script).await), ("ok", 2 * TOOL - 1));
}
