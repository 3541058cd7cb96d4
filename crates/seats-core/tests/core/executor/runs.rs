//! The built-in actions on runs.

use seats_core::executor::Conversation;
use seats_core::{Capability, Control, FailureKind, Image, Run, StallPolicy, Task, Window};
use seats_testkit::Scripted;

use super::*;
use crate::support::{T, conversation, end, failing, policy, secs, turn};

fn executor() -> Executor {
    let bare = Executor::new(Journal::in_memory().unwrap(), Mode::Apply);
    let names = ["nudge_run", "interrupt_run", "resume_run"];
    names.into_iter().fold(bare, |executor, name| executor.cap(name, Caps::per_day(9)))
}

async fn ask(executor: &Executor, batch: &str, action: &str) -> BatchOutcome {
    let line = format!(r#"{{"action": "{action}", "run": "build", "message": "go on"}}"#);
    executor.execute(batch, &block(&line)).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_registered_run_is_steered_until_it_ends() {
    let agent = Scripted::new(turn().await_control().await_control().reply("done"))
        .with_capabilities([Capability::Nudge, Capability::Interrupt]);
    let (executor, run) = (executor(), Run::new(agent.clone(), Task::new("build it")));
    assert!(matches!(refusal(ask(&executor, "1", "nudge_run").await), Refusal::Invalid { .. }));
    executor.register_run("build", run.handle());
    let steer = async {
        ask(&executor, "1", "nudge_run").await;
        ask(&executor, "2", "interrupt_run").await;
    };
    let (record, ()) = tokio::join!(run.supervise(), steer);
    assert_eq!(record.failure_kind(), None);
    let message = || "From the supervising agent: go on".to_owned();
    assert_eq!(agent.controls(), [Control::Nudge(message()), Control::Interrupt(message())]);
    assert_eq!(statuses(&ask(&executor, "3", "nudge_run").await), [StepStatus::Failed]);
}

#[tokio::test(start_paused = true)]
async fn a_conversation_is_resumed_on_the_hosts_terms() {
    let agent = Scripted::new(turn().reply("done")).with_capabilities([Capability::Resume]);
    let (executor, task) = (executor(), Task::new("old").in_folder("project").resuming("c-1"));
    executor.register_conversation("build", Conversation::new(agent.clone(), task));
    let wider = r#"{"action": "resume_run", "run": "build", "message": "go", "allow": ["rm"]}"#;
    refusal(executor.execute("1", &block(wider)).await.unwrap());
    assert_eq!(statuses(&ask(&executor, "1", "resume_run").await), [StepStatus::Done]);
    let task = agent.attempts().remove(0).task;
    assert_eq!((task.conversation_id(), task.folder()), (Some("c-1"), Some("project".as_ref())));
    assert!(task.prompt().ends_with("go on"));
    executor.forget_run("build");
    refusal(ask(&executor, "2", "resume_run").await);
}

#[tokio::test(start_paused = true)]
async fn a_conversation_is_forked_once_and_keeps_no_process_between_actions() {
    use Capability::{Fork, Instructions, Resume, StayWarm};

    let agent = Scripted::new(turn().event(conversation("branch")).reply("done"))
        .with_capabilities([Resume, StayWarm, Fork, Instructions]);
    let task = Task::new("old").with_instructions("Be brief.").resuming("original").forking();
    let (executor, task) = (executor(), task.with_image(Image::new(*b"GIF89a").unwrap()));
    executor.register_conversation("build", Conversation::new(agent.clone(), task));
    for batch in ["1", "2"] {
        assert_eq!(statuses(&ask(&executor, batch, "resume_run").await), [StepStatus::Done]);
    }
    let attempts = agent.attempts();
    let given: Vec<_> =
        attempts.iter().map(|it| (it.task.conversation_id(), it.task.forks())).collect();
    assert_eq!(given, [(Some("original"), true), (Some("branch"), false)]);
    assert!(attempts.iter().all(|it| it.task.instructions().is_some() && !it.stays_warm));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_waits_to_retry_is_not_resumed_beside_itself() {
    let agent = Scripted::new(failing(FailureKind::RateLimited)).then(turn().reply("done"));
    let run =
        Run::new(agent.clone(), Task::new("go")).policy(policy().retries(1).backoff(secs(60)));
    let executor = executor();
    executor.register_run("build", run.handle());
    executor.register_conversation("build", Conversation::new(agent.clone(), Task::new("old")));
    let resume = async {
        tokio::time::sleep(secs(10)).await;
        ask(&executor, "1", "resume_run").await
    };
    let (_, during) = tokio::join!(run.supervise(), resume);
    assert_eq!((statuses(&during), agent.attempts().len()), (vec![StepStatus::Failed], 2));
    assert_eq!(statuses(&ask(&executor, "2", "resume_run").await), [StepStatus::Done]);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_turn_keeps_the_hosts_policy_and_its_record_is_shown() {
    let (executor, ends) = (executor(), Arc::new(Mutex::new(Vec::new())));
    let shown = ends.clone();
    let conversation = Conversation::new(Scripted::new(turn().hang()), Task::new("old"))
        .policy(policy())
        .on_end(move |record| shown.lock().unwrap().push(end(record)));
    executor.register_conversation("build", conversation);
    assert_eq!(statuses(&ask(&executor, "1", "resume_run").await), [StepStatus::Failed]);
    assert_eq!(*ends.lock().unwrap(), [("stuck", T)]);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_turn_may_last_an_hour() {
    for (minutes, status) in [(59, StepStatus::Done), (61, StepStatus::Unknown)] {
        let agent = Scripted::new(turn().sleep(secs(minutes * 60)).reply("done"));
        let conversation = Conversation::new(agent.clone(), Task::new("old"));
        let (executor, patient) = (executor(), StallPolicy::one_window(Window::OFF));
        executor.register_conversation("build", conversation.policy(patient));
        assert_eq!(statuses(&ask(&executor, "1", "resume_run").await), [status]);
        assert_eq!(agent.live_workers(), 0);
    }
}

#[test]
fn the_preamble_names_the_runs_that_each_action_can_reach() {
    let (executor, agent) = (executor(), Scripted::new(turn()));
    for name in ["build", "docs"] {
        executor.register_run(name, Run::new(agent.clone(), Task::new("go")).handle());
    }
    executor.register_conversation("review", Conversation::new(agent, Task::new("old")));
    let preamble = executor.preamble();
    let live = r#"`run` ("build" or "docs")"#;
    for (action, runs) in
        [("nudge_run", live), ("interrupt_run", live), ("resume_run", r#"`run` ("review")"#)]
    {
        let line = preamble.lines().find(|line| line.starts_with(&format!("- `{action}`")));
        assert!(line.is_some_and(|line| line.contains(runs)), "{preamble}");
    }
}
