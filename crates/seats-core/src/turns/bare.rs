//! A turn with the switch off: the adapter alone, with no windows and no stall detection.

use crate::contract::adapter::{Adapter, Attempt, Control, Stop, Worker, check_literal_prompt};
use crate::contract::approval::Decision;
use crate::contract::event::Event;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::task::Task;
use crate::decide::policy::StallPolicy;
use crate::support::blocking::unblock;

pub(super) async fn run(adapter: &dyn Adapter, task: Task) -> Result<String, Failure> {
    check_literal_prompt(adapter, &task)?;
    adapter.check(&task).await?;
    let grace = StallPolicy::default().grace_period();
    let attempt = Attempt { grace, ..Attempt::new(task) };
    let mut worker = adapter.start(&attempt).await?;
    let result = follow(worker.as_mut(), &attempt.task).await;
    worker.stop(Stop { grace, succeeded: result.is_ok() }).await;
    result
}

async fn follow(worker: &mut dyn Worker, task: &Task) -> Result<String, Failure> {
    let mut interim = None;
    while let Some(event) = worker.next_event().await {
        match event {
            Event::Finished { reply } if reply.is_empty() => return Ok(interim.unwrap_or(reply)),
            Event::Finished { reply } => return Ok(reply),
            Event::Failed(failure) => return Err(failure),
            Event::Interim { reply } => interim = Some(reply),
            // A question that nobody answered would hold the turn for ever.
            Event::ApprovalRequested(approval) => {
                let (grant, folder) = (task.grant().clone(), task.folder().map(ToOwned::to_owned));
                let check = move || grant.allows(&approval.request, folder.unwrap_or(".".into()));
                let is_allowed = unblock(check).await.unwrap_or(false);
                let decision = if is_allowed { Decision::Allow } else { Decision::Deny };
                worker.control(Control::Answer { id: approval.id, decision });
            }
            _ => {}
        }
    }
    interim
        .ok_or_else(|| Failure::new(FailureKind::Exited, "the worker ended without a final event"))
}
