//! What an `ok` would otherwise hide.

use seats_core::ToolKind::{Command, Other};
use seats_core::{Event, Run, RunEvent, Task, Warning};
use seats_testkit::Scripted;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_success_in_which_every_command_failed_says_so() {
    let fails =
        |kind| vec![started("1", kind), Event::ToolFailed { id: "1".into() }, finished("1")];
    let works = |kind| vec![started("1", kind), finished("1")];
    let cases = [
        (vec![fails(Command), works(Other), fails(Command)], true),
        (vec![fails(Command), works(Command)], false),
        (vec![fails(Other)], false),
    ];
    for (calls, warns) in cases {
        let record = play(turn().events(calls.concat()).event(done())).await;
        assert_eq!(end(&record).0, "ok");
        assert_eq!(record.warnings, Vec::from_iter(warns.then_some(Warning::EveryCommandFailed)));
    }
}

#[tokio::test(start_paused = true)]
async fn each_warning_is_given_once_over_all_attempts_and_holds_no_secret() {
    let secret = "a-very-secret-value";
    let asked =
        Event::Warning { warning: Warning::QuestionUnanswered, detail: format!("is {secret} it?") };
    let unknown = Event::Unknown { kind: "novel".into(), raw: String::new() };
    let agent =
        Scripted::new(turn().events([asked.clone(), unknown])).then(turn().events([asked, done()]));
    let run = Run::new(agent, Task::new("go").with_secret(secret)).policy(policy().retries(1));
    let (record, events) = watched(run).await;
    assert_eq!(end(&record).0, "ok");
    assert_eq!(record.warnings, [Warning::QuestionUnanswered, Warning::ProtocolDrift]);

    let details = events.iter().filter_map(|event| match event {
        RunEvent::Warned { detail, .. } => Some(detail),
        _ => None,
    });
    let details: Vec<_> = details.collect();
    assert!(details.len() == 2 && details[0].ends_with(" it?"), "{details:?}");
    assert!(!details[0].contains(secret), "{details:?}");
}
