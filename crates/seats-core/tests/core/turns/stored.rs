//! The stored record, and what is kept out of it.

use seats_core::Usage;
use seats_core::turns::Seat;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_record_has_the_seat_and_the_usage_but_not_the_reply() {
    let host = Host::new();
    let usage = Usage::default().with_tokens(100, 10).with_cost_usd(0.25).with_turns(2);
    let agent = Scripted::new(turn().event(Event::Usage(usage)).sleep(secs(3)).reply("the reply"));
    drop(host.runner().run(Seat::new("ann").triggered_by("cron"), &agent, task()).await);

    let fields = ["/seat", "/trigger", "/outcome", "/duration_ms", "/usage/cost_usd"];
    assert_eq!(host.fields("record", &fields), json!([["ann", "cron", "ok", 3000, 0.25]]));
    let summary = host.read("summary");
    for part in ["` ann `: ok", "` cron `", "| 3s |", "Turns | 2", "100 in, 10 out", "$0.2500"] {
        assert!(summary.contains(part), "{part}: {summary}");
    }
    for file in ["record", "summary", "log/ann.jsonl"] {
        assert!(!host.read(file).contains("the reply"), "{file}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_setup_failure_is_summarised_and_its_words_are_not_markdown() {
    let host = Host::new();
    let refusal = Failure::new(FailureKind::Setup, "a | `b` <img>");
    take_turn(&host.runner(), Script::new().start_fails(refusal)).await.unwrap_err();
    let summary = host.read("summary");
    assert!(summary.contains("| Failure | ` a ¦ 'b' <img> ` |\n"), "{summary}");
    assert!(summary.contains(": setup\n") && !summary.contains("Cost"), "{summary}");
}

#[tokio::test(start_paused = true)]
async fn a_credential_is_concealed_whole_clipped_and_in_a_denied_request() {
    let clipped = format!("{} {KEY}", "x".repeat(980));
    for detail in [format!("bad key {KEY}"), clipped] {
        let host = Host::new();
        let fails = Event::Failed(Failure::new(FailureKind::Rejected, detail));
        let script = turn().event(ask("1", &format!("login {KEY}"))).await_control().event(fails);
        let failure = take_turn(&host.runner(), script).await.unwrap_err();
        assert_eq!(host.fields("record", &["/denied/0"]), json!([["login [redacted]"]]));
        let notice = host.notices.all().concat();
        for text in [failure.to_string(), notice, host.read("record"), host.read("summary")] {
            assert!(text.contains("[redacted]") && !text.contains(&KEY[..8]), "{text}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_secret_may_be_given_or_listed_but_a_short_setting_is_none() {
    let task = Task::new("go").with_secret("pé").with_env("LOGIN", "hunter2");
    let agent = Script::new().start_fails(Failure::new(FailureKind::Setup, "pé hunter2 true"));
    let (runner, agent) = (TurnRunner::new(true).preflight(&["LOGIN"]), Scripted::new(agent));
    let failure = runner.run("ann", &agent, task.with_env("USE_KEY", "true")).await.unwrap_err();
    assert_eq!(failure.detail(), "[redacted] [redacted] true");
}
