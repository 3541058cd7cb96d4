//! An operator session with a read-only agent.

use seats_core::Journal;
use seats_core::executor::{Executor, Mode};
use seats_core::session::{ChatStage, Entry, PassRequest, Supervisor};
use seats_core::transcript::CallStatus;
use seats_testkit::Response;

use crate::rig::{Cli, Rig, processes_in, until};

test_on!(all: it_stays_read_only_and_only_its_handback_counts);
test_on!([codex, claude]: its_turns_share_a_process_and_it_leaves_none);

fn logging(message: &str) -> Response {
    let request = serde_json::json!({"action": "log", "message": message});
    Response::reply(format!("```supervisor-actions\n{request}\n```"))
}

async fn it_stays_read_only_and_only_its_handback_counts(cli: Cli) {
    let write = Response::new().shell("touch touched");
    let responses = [Response::reply("At your service."), write, logging("early"), logging("last")];
    let mut rig = Rig::new(cli, responses).await;
    rig.options.is_read_only = true;
    let journal = Journal::open(rig.home.home_dir().join("state")).await.unwrap();
    let executor = Executor::new(journal.clone(), Mode::Apply);
    let supervisor =
        Supervisor::new(journal, executor.clone(), cli.adapter(&rig.home, &rig.options))
            .template(rig.task(""))
            .policy(rig.policy.clone());

    let pass = supervisor.submit(PassRequest::session("A gate is red.")).await.unwrap();
    pass.chat().say("/clear").unwrap();
    pass.chat().end();
    pass.run().await.unwrap();

    let applied = executor.history(10).await.unwrap();
    assert!(matches!(&applied[..], [only] if only.request.contains("last")), "{applied:?}");
    assert!(rig.last_request().mentions("At your service."));
    assert!(!rig.path("touched").exists());
}

async fn its_turns_share_a_process_and_it_leaves_none(cli: Cli) {
    let look = Response::new().shell("exit 3");
    let responses =
        [Response::reply("Ready."), look, Response::reply("It failed."), logging("last")];
    let rig = Rig::new(cli, responses).await;
    let journal = Journal::open(rig.home.home_dir().join("state")).await.unwrap();
    let executor = Executor::new(journal.clone(), Mode::Apply);
    let supervisor = Supervisor::new(journal, executor, cli.adapter(&rig.home, &rig.options))
        .template(rig.task(""))
        .policy(rig.policy.clone());
    let pass = supervisor.submit(PassRequest::session("")).await.unwrap();
    // It needs the lease that the session's idle process holds.
    let next = supervisor.submit(PassRequest::explicit("")).await.unwrap();
    let (chat, processes) = (pass.chat(), || processes_in(rig.home.work_dir()));

    let operate = async {
        let listens_after = |requests| {
            rig.provider.requests().len() == requests && chat.status().stage == ChatStage::Listening
        };
        until("the agent is ready", || listens_after(1)).await;
        let first = processes();
        chat.say("Why?").unwrap();
        until("the agent has answered", || listens_after(3)).await;
        assert!(processes().iter().any(|process| first.contains(process)), "{first:?}");
        chat.end();
    };
    let hold = async {
        pass.run().await.unwrap();
        assert!(processes().is_empty());
        next.run().await.unwrap();
    };
    tokio::join!(hold, operate);

    let entries = chat.read(0).await.entries;
    let calls = entries.iter().filter_map(|entry| match entry {
        Entry::Called { call, .. } => {
            Some((call.command.as_deref()?, &call.status, call.exit_code))
        }
        _ => None,
    });
    assert_eq!(calls.collect::<Vec<_>>(), [("exit 3", &Some(CallStatus::Failed), Some(3))]);
    let said = entries.iter().filter(|entry| matches!(entry, Entry::Agent { .. }));
    assert_eq!(said.count(), 3, "{entries:#?}");
}
