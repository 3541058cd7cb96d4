//! An operator session with a read-only agent.

use seats_core::Journal;
use seats_core::executor::{Executor, Mode};
use seats_core::session::{PassRequest, Supervisor};
use seats_testkit::Response;

use crate::rig::{Cli, Rig};

test_on!(all: it_stays_read_only_and_only_its_handback_counts);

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
