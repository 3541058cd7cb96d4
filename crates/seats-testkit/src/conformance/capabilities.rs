//! The checks that an adapter takes on by claiming a capability.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use seats_core::{Control, Decision, Event, FailureKind, StallPolicy, Stop};

use super::contract::{alongside, at_work, failed_as, replied};
use super::stage::{ALLOWED, DENIED, GRACE, MESSAGE, Stage, policy};
use super::{Checked, ensure};

pub(super) async fn resume(stage: &Stage) -> Checked {
    let [before, after] = ["Remember the heron.", "What was the bird?"];
    let first = stage.run_task(stage.task(before)).supervise().await;
    replied(&first, before)?;
    let id = first.conversation_id.ok_or("the first run named no conversation")?;
    let second = stage.run_task(stage.task(after).resuming(id)).supervise().await;
    replied(&second, before)?;
    replied(&second, after)
}

pub(super) async fn approvals(stage: &Stage) -> Checked {
    for (decision, reply) in [(Decision::Deny, DENIED), (Decision::Allow, ALLOWED)] {
        let asked = Arc::new(AtomicUsize::new(0));
        let counter = asked.clone();
        let run = stage.run().approver(move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            std::future::ready(decision)
        });
        replied(&run.supervise().await, reply)?;
        let asked = asked.load(Ordering::Relaxed);
        ensure(asked == 1, format!("the host was asked {asked} times"))?;
    }
    Ok(())
}

pub(super) async fn nudge(stage: &Stage) -> Checked {
    let run = stage.run();
    let handle = run.handle();
    let nudge = async { handle.nudge(MESSAGE).await.map_err(|error| error.to_string()) };
    replied(&alongside(run.supervise(), nudge).await?, MESSAGE)
}

pub(super) async fn interrupt(stage: &Stage) -> Checked {
    let mut worker = at_work(stage).await?;
    worker.control(Control::Interrupt(MESSAGE.to_owned()));
    let reply = loop {
        match worker.next_event().await {
            Some(Event::Finished { reply }) => break reply,
            Some(Event::Failed(failure)) => return Err(format!("the turn failed: {failure}")),
            Some(_) => tokio::task::yield_now().await,
            None => return Err("the worker ended without a reply".to_owned()),
        }
    };
    // Before the stop, which would end the work in any case.
    stage.until_working(false).await?;
    worker.stop(Stop::new(GRACE)).await;
    ensure(reply.contains(MESSAGE), format!("the message was not in the reply {reply:?}"))
}

pub(super) async fn cap_turns(stage: &Stage) -> Checked {
    capped(stage, policy().max_turns(2)).await
}

pub(super) async fn cap_tokens(stage: &Stage) -> Checked {
    capped(stage, policy().max_tokens(2)).await
}

pub(super) async fn cap_cost(stage: &Stage) -> Checked {
    capped(stage, policy().max_cost_usd(0.000_001)).await
}

async fn capped(stage: &Stage, policy: StallPolicy) -> Checked {
    failed_as(&stage.run().policy(policy).supervise().await, FailureKind::Budget)
}
