//! The prompt for one attempt at a phase. Its worker knows nothing else, so it repeats everything.

use std::path::Path;

use super::plan::Plan;
use super::progress::Progress;
use super::receipt::{self, Claim, SENTINEL};

pub(super) fn write(
    plan: &Plan,
    progress: &Progress,
    attempt: &str,
    note: Option<&str>,
    work_tree: &Path,
) -> String {
    let Plan { packet, task, .. } = plan;
    let phase = progress.phase();
    let (number, count) = (progress.finished.len() + 1, progress.phases.len());
    let (id, prompt) = (&phase.id, &phase.prompt);
    let note = note.map(|note| format!("\n## An earlier attempt\n{note}\n")).unwrap_or_default();
    let repository = work_tree.display();
    let branch = progress.branch.as_deref().unwrap_or("none (a detached HEAD)");
    let base = &progress.base;
    let writable =
        plan.rules.write.as_deref().map_or("anything in the repository".to_owned(), list);
    let (prohibited, gates) = (list(&plan.rules.prohibited), list(&phase.gates));
    let destination = receipt::path(work_tree, attempt);
    let destination = destination.display();
    let example = serde_json::to_string(&Claim {
        packet: packet.clone(),
        phase: id.clone(),
        attempt: attempt.to_owned(),
        head: "HEAD's full commit id".to_owned(),
    });
    let example = example.unwrap_or_default();

    format!(
        "You are doing phase {number} of {count} of a packet of work, unattended. Do only this phase.

## The packet's task
{task}

## This phase
{prompt}
{note}
## Terms
- Repository: {repository}
- Branch: {branch}
- Base revision: {base}
- You may change: {writable}
- Unless they are named there, leave alone git's settings and hooks, and those of any agent
- Prohibited: {prohibited}
- Gates, which are run after you and must pass: {gates}
- SEATS_PACKET={packet}
- SEATS_PHASE={id}
- SEATS_ATTEMPT={attempt}
- SEATS_RECEIPT={destination}

## When you are done
As your last step, after any commit, write this JSON to the SEATS_RECEIPT path, with `head` from \
`git rev-parse HEAD`. Make its folder again if you have cleaned it away. You may add a \
\"summary\". Without this receipt the phase has failed.
{example}
Then end your turn. If you cannot exit, print {SENTINEL}, the receipt's path and its SHA-256 on one line.
"
    )
}

fn list(items: &[String]) -> String {
    let quoted: Vec<_> = items.iter().map(|item| format!("`{item}`")).collect();
    if quoted.is_empty() { "none".to_owned() } else { quoted.join(", ") }
}
