//! A turn with the switch off: the adapter alone, with no windows and no stall detection.

use crate::contract::adapter::{Adapter, Attempt, Control, Stop, Worker};
use crate::contract::approval::{Answer, Decision};
use crate::contract::event::Event;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::task::Task;
use crate::contract::task_check::check_options;
use crate::decide::policy::StallPolicy;
use crate::support::blocking::unblock;

pub(super) async fn run(adapter: &dyn Adapter, task: Task) -> Result<String, Failure> {
    check_options(adapter, &task)?;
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
                let (request, needs_a_person) = (approval.request.clone(), approval.needs_a_person);
                let check =
                    move || !needs_a_person && grant.allows(&request, folder.unwrap_or(".".into()));
                let is_allowed = unblock(check).await.unwrap_or(false);
                let decision = if is_allowed { Decision::Allow } else { Decision::Deny };
                let answer = Answer::from(decision).fitted_to(&approval);
                worker.control(Control::answering(approval.id, answer));
            }
            Event::HostToolCalled { id, name, input } => {
                let result = match task.tools().iter().find(|tool| tool.name() == name) {
                    Some(tool) => tool.call(input).await,
                    None => Err("there is no such tool".to_owned()),
                };
                worker.control(Control::HostToolReturned { id, result });
            }
            _ => {}
        }
    }
    interim
        .ok_or_else(|| Failure::new(FailureKind::Exited, "the worker ended without a final event"))
}
