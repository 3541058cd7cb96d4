//! Runs two phases in a scratch repository. The worker is a script that hangs the first time.
//!
//!     cargo run --example pipeline --features pipeline
//!
//! For real work, pass `Codex::new()` or `Claude::new()` in its place.

use std::error::Error;
use std::time::Duration;

use seats_adapters::{Command, GitWorkspace};
use seats_core::pipeline::{Phase, Pipeline, Plan};
use seats_core::{Journal, StallPolicy, Task, supervise_run};

const FIRST_COMMIT: &str = "git init -q repo && cd repo && mkdir src &&
    git -c user.name=example -c user.email=example@localhost commit -q --allow-empty -m start";

const WORKER: &str = r#"
    [ -e src/tried ] || { touch src/tried; exec sleep 60; }
    echo "$SEATS_PHASE" >>src/notes
    printf '{"packet": "%s", "phase": "%s", "attempt": "%s", "head": "%s"}' \
        "$SEATS_PACKET" "$SEATS_PHASE" "$SEATS_ATTEMPT" "$(git rev-parse HEAD)" >"$SEATS_RECEIPT"
"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let shell = |script| Command::new("sh").args(["-c", script]);
    let policy = StallPolicy::default().stall(Duration::from_secs(2));
    let scratch = tempfile::tempdir()?;
    let set_up = Task::default().in_folder(scratch.path());
    supervise_run(&shell(FIRST_COMMIT), set_up, &policy).await.into_result()?;

    let plan = Plan::new("notes", "Keep notes")
        .write(["src/**"])
        .phase(Phase::new("draft", "Write the first note").gate("grep draft src/notes"))
        .phase(Phase::new("review", "Add a second").gate("grep review src/notes"));
    let state = scratch.path().join("state");
    let workspace =
        GitWorkspace::open(scratch.path().join("repo"), state.join("snapshots")).await?;
    let pipeline =
        Pipeline::new(plan, workspace, Journal::open(state).await?, shell(WORKER))?.policy(policy);

    let report = pipeline.run(Duration::from_secs(2), |_| {}).await?;
    for tick in pipeline.history().await?.ticks {
        println!("{}: {}, so {}", tick.phase, tick.state, tick.action);
    }
    report.reason.map_or(Ok(()), |reason| Err(reason.into()))
}
