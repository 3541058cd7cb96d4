//! What makes a phase done.

use std::collections::HashSet;

use seats_core::pipeline::TickAction::{Advance, Finish, Start, Verify};
use seats_core::{Attempt, Event, Failure, Observation, Worker};
use sha2::{Digest, Sha256};

use super::*;

#[tokio::test(start_paused = true)]
async fn phases_advance_in_fresh_contexts_and_done_stays_done() {
    let rig = Rig::new(plan(&["impl", "review"]).write(["src/**"]), Scripted::new(works()));
    let report = rig.run_signed().await;
    assert!(report.phases.iter().all(|phase| phase.state == Some(State::Done)), "{report:?}");
    assert_eq!(report.phases[0].summary.as_deref(), Some("ok"));
    assert_eq!(rig.actions().await, [Start, Verify, Advance, Verify, Advance]);

    let history = rig.pipeline.history().await.unwrap();
    let keys: HashSet<_> = history.ticks.iter().map(|tick| &tick.key).collect();
    assert_eq!((keys.len(), history.gates.len()), (history.ticks.len(), 2));

    rig.change(&["elsewhere"]);
    rig.pipeline.halt().await.unwrap();
    assert!(rig.pipeline.resume().await.is_err());
    let later = rig.pipeline.tick().await.unwrap();
    assert_eq!((later.state, later.action), (State::Done, TickAction::None));
    assert_eq!(rig.pipeline.history().await.unwrap(), history);
    let resumed = |attempt: &Attempt| attempt.task.conversation_id().is_some();
    assert_eq!(rig.agent.attempts().iter().map(resumed).collect::<Vec<_>>(), [false, false]);
}

#[tokio::test(start_paused = true)]
async fn the_brief_repeats_every_term() {
    let plan = plan(&["impl"]).write(["src/**"]).prohibited(["git push"]);
    let task = Rig::new(plan, Scripted::new(works())).start().await;
    let repository = format!("Repository: {}", task.folder().unwrap().display());
    let terms = ["Add retries", "Do impl", "trunk", "c0ffee", "src/**", "git push", "make check"];
    let variables =
        task.env().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    for term in terms.map(String::from).into_iter().chain(variables).chain([repository]) {
        assert!(task.prompt().contains(&term), "{term}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_clean_exit_is_not_done() {
    let report = Rig::new(plan(&["impl"]), Scripted::new(works())).run().await;
    assert_stopped(&report, State::FailedInfrastructure, "no receipt");
}

#[tokio::test(start_paused = true)]
async fn a_stale_foreign_or_half_written_receipt_is_invalid() {
    for flaw in ["packet", "phase", "attempt", "head", "malformed", "plain file"] {
        let rig = Rig::new(plan(&["impl"]), Scripted::new(works()));
        let task = rig.start().await;
        let (path, mut receipt) = (receipt_path(&task), receipt(&task));
        let written = match flaw {
            "malformed" => fs::write(path, &receipt.to_string()[..40]),
            "plain file" => fs::create_dir(path),
            key => {
                receipt[key] = "another".into();
                fs::write(path, receipt.to_string())
            }
        };
        written.unwrap();
        assert_stopped(&rig.run().await, State::FailedInfrastructure, flaw);
    }
}

/// Prints the sentinel with its receipt's digest, and never exits.
struct Announcer {
    writes_it: bool,
}

#[async_trait]
impl Adapter for Announcer {
    fn name(&self) -> &str {
        "announcer"
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let (path, receipt) = (receipt_path(&attempt.task), receipt(&attempt.task).to_string());
        let text = format!("SEATS_DONE {} {:x}", path.display(), Sha256::digest(&receipt));
        if self.writes_it {
            fs::write(path, receipt).unwrap();
        }
        Scripted::new(turn().event(Event::Message { text }).hang()).start(attempt).await
    }
}

#[tokio::test(start_paused = true)]
async fn the_sentinel_only_prompts_a_check() {
    for (writes_it, action) in [(true, Finish), (false, TickAction::Wait)] {
        let Rig { repository, journal, .. } = Rig::new(plan(&["impl"]), Scripted::new(works()));
        let pipeline = Pipeline::new(plan(&["impl"]), repository, journal, Announcer { writes_it });
        let pipeline = pipeline.unwrap();
        pipeline.tick().await.unwrap();
        sleep(secs(1)).await;
        assert_eq!(pipeline.tick().await.unwrap().action, action);
    }
}

#[tokio::test(start_paused = true)]
async fn no_classifier_finishes_a_phase_that_has_not_earned_it() {
    for opinion in [State::Done, State::Working, State::Idle] {
        let rig = |plan| {
            Rig::new(plan, Scripted::new(works()))
                .with(|pipeline| pipeline.classifier(move |_: &Observation| opinion))
        };
        let strayed = rig(plan(&["impl"]).write(["src/**"]));
        strayed.change(&["src/lib.rs", "Makefile"]);
        assert_stopped(&strayed.run_signed().await, State::BlockedScope, "surface: Makefile");

        let failed = rig(plan(&[]).phase(Phase::new("impl", "").gate("false")));
        assert_stopped(&failed.run_signed().await, State::BlockedGate, "`false`");

        let unsigned = rig(plan(&["impl"])).run().await;
        assert_stopped(&unsigned, State::FailedInfrastructure, "no receipt");
        assert_eq!(rig(plan(&["impl"])).run_signed().await.state, State::Done);
    }
}

#[cfg(feature = "session")]
#[tokio::test(start_paused = true)]
async fn ticks_go_on_beside_a_supervising_agent() {
    use seats_core::executor::{Executor, Mode};
    use seats_core::session::{PassRequest, Supervisor};

    let rig = Rig::new(plan(&["impl"]), Scripted::new(works()));
    let busy = Scripted::new(crate::support::turn().hang());
    let executor = Executor::new(rig.journal.clone(), Mode::Off);
    let supervisor = Supervisor::new(rig.journal.clone(), executor, busy.clone());
    tokio::spawn(supervisor.submit(PassRequest::explicit("")).await.unwrap().run());

    assert_eq!(rig.run_signed().await.state, State::Done);
    assert_eq!(busy.live_workers(), 1);
}
