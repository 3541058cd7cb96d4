use std::path::Path;
use std::{fs, io};

use seats_testkit::conformance::{self, ALLOWED, DENIED, REPLY, Scenario, Stage, Verdict};

use super::*;

async fn stage(scenario: Scenario) -> io::Result<Stage> {
    let plan = match scenario {
        Scenario::Reply => &format!("say Looking.; run true; reply '{REPLY}'"),
        Scenario::Hang => "sleep 600",
        Scenario::Fail => "fail 'no such model'",
        Scenario::Work => "run 'echo $$ >new && mv new pid && exec sleep 600'",
        Scenario::Ask => &format!("ask date && reply '{ALLOWED}'; reply '{DENIED}'"),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    let folder = tempfile::tempdir()?;
    let pid_file = folder.path().join("pid");
    let is_alive = |pid: String| Path::new("/proc").join(pid.trim()).exists();
    Ok(Stage::new(Tiny::with_plan(plan))
        .in_folder(folder.path())
        .working_while(move || fs::read_to_string(&pid_file).is_ok_and(is_alive))
        .keeping(folder))
}

#[tokio::test]
async fn it_keeps_the_contract() {
    let report = conformance::check(stage).await;
    report.assert_passed();
    assert!(report.verdicts().any(|check| check == ("approvals", &Verdict::Passed)));
}

#[tokio::test]
async fn a_silent_tool_lives_only_while_it_works() {
    let policy = StallPolicy::default().stall(Duration::from_secs(2));
    let failure = async |tool: &str| {
        let agent = Tiny::with_plan(&format!("run '{tool}'; reply done"));
        supervise_run(&agent, Task::new("go"), &policy).await.failure_kind()
    };
    let computes = failure(r#"timeout 7 sh -c "while :; do :; done""#);
    assert_eq!(tokio::join!(computes, failure("sleep 60")), (None, Some(FailureKind::Stuck)));
}

#[tokio::test]
async fn its_key_stays_out_of_the_record() {
    let Tiny(program) = Tiny::with_plan(r#"fail "$TINY_API_KEY is wrong""#);
    let agent = Tiny(program.env("TINY_API_KEY", "open-sesame-0123456789"));
    let record = supervise_run(&agent, Task::new("go"), &StallPolicy::default()).await;
    let failure = record.into_result().unwrap_err().to_string();
    assert!(failure.ends_with("is wrong") && !failure.contains("sesame"), "{failure}");
}
