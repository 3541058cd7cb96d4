//! `seats report`.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::browser::Browser;
use crate::harness::{Ended, finish, seats};

const UNTIL: &str = "--until 2026-03-01T13:00:00+01:00";

/// A delivered turn, but for these fields.
fn line(mut fields: Value) -> String {
    let usual = [("ts", "2026-03-01T11:00:00Z"), ("agent", "codex"), ("outcome", "delivered")];
    for (name, value) in usual {
        fields.as_object_mut().unwrap().entry(name).or_insert(value.into());
    }
    format!("{fields}\n")
}

fn log(content: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("ann.jsonl"), content).unwrap();
    folder
}

async fn report(log: &TempDir, words: &str) -> Ended {
    let mut seats = seats(&format!("report --log-dir . {words}"));
    seats.current_dir(log);
    finish(seats).await
}

async fn figures(log: &TempDir, words: &str) -> Value {
    report(log, &format!("--json {UNTIL} {words}")).await.record()
}

#[tokio::test]
async fn adds_up_the_turns_of_the_period() {
    let mut lines: String =
        (1..=100).map(|ms| line(json!({"duration_ms": ms, "cost_usd": 0.1}))).collect();
    lines += &line(json!({"outcome": "failed", "failure": "quota", "ts": "2026-03-01T12:00:00Z"}));
    lines += &line(json!({"outcome": "novel", "ok": true}));
    lines += &line(json!({"ts": "2026-02-27T12:00:00Z"}));
    lines += &line(json!({"ts": "2026-03-01T12:00:00.001Z"}));
    let log = log(lines);
    let all = figures(&log, "").await;
    assert_eq!([&all["turns"], &all["ok"], &all["seats"]["ann"]["turns"]], [102, 100, 102]);
    assert_eq!(all["outcomes"], json!({"delivered": 100, "failed": 1, "novel": 1}));
    assert_eq!(all["failures"], json!({"quota": 1}));
    assert_eq!(all["duration_ms"], json!({"p50": 50, "p95": 95, "p99": 99, "max": 100}));
    assert_eq!(all["agents"]["codex"]["cost_usd"], 10.0);
    assert_eq!(figures(&log, "--hours 0.5").await["turns"], 1);
    assert_eq!(figures(&log, "--seat bob").await["turns"], 0);
    let text = report(&log, UNTIL).await.stdout;
    let row = "ann     102  98.0%  50ms  95ms  99ms  $10.00 (100 of 102 turns)  novel 1, quota 1\n";
    assert!(text.contains(row), "{text}");
}

#[tokio::test]
async fn a_seats_row_has_every_reason_for_a_turn_that_is_not_ok() {
    let log = log([
        line(json!({"outcome": "reply_lost"})).repeat(2),
        line(json!({"outcome": "server_refused", "failure": "quota"})),
        line(json!({"outcome": "failed", "failure": "stuck"})),
        line(json!({"outcome": "failed"})),
        line(json!({"outcome": "cancelled", "failure": "cancelled"})),
        line(json!({"outcome": "silent"})),
    ]
    .concat());
    let text = report(&log, UNTIL).await.stdout;
    let row = text.lines().find(|line| line.starts_with("ann ")).unwrap();
    let reasons = "reply_lost 2, cancelled 1, failed 1, quota 1, server_refused 1, stuck 1";
    assert!(row.ends_with(&format!("  {reasons}")), "{text}");
    assert_eq!(figures(&log, "").await["seats"]["ann"]["reasons"]["reply_lost"], 2);
}

#[tokio::test]
async fn the_headline_says_how_many_turns_a_cost_covers_unless_that_is_all() {
    let paid = line(json!({"cost_usd": 0.5}));
    for (other, cost) in [(line(json!({})), "$0.50 (1 of 2 turns)"), (paid.clone(), "$1.00")] {
        let text = report(&log(other + &paid), UNTIL).await.stdout;
        assert!(text.lines().nth(1).unwrap().ends_with(&format!("Cost {cost}")), "{text}");
    }
}

#[tokio::test]
async fn an_empty_report_says_what_the_log_has() {
    let log = log(line(json!({})));
    std::fs::write(log.path().join("bob.jsonl"), "").unwrap();
    for (words, why) in [
        ("--seat an", "The log has no seat an. Its seats are: ann, bob"),
        ("--seat bob", "No turns."),
        (
            "--hours 0.5",
            "No turns. The log has 1 turn outside this period; try --hours or --until.",
        ),
    ] {
        let text = report(&log, &format!("{UNTIL} {words}")).await;
        assert_eq!((text.code, text.stdout.lines().nth(1)), (0, Some(why)));
        report(&log, &format!("{UNTIL} {words} --html page.html")).await;
        assert!(std::fs::read_to_string(log.path().join("page.html")).unwrap().contains(why));
    }
    assert_eq!(figures(&log, "--seat an").await["known_seats"], json!(["ann", "bob"]));
}

#[tokio::test]
async fn it_suggests_no_window_for_approvals() {
    let log = log(line(json!({"quiet_ms": {"approval": 40_000}})).repeat(20));
    let approval = &figures(&log, "").await["windows"][0];
    assert!(approval["healthy_turns"] == 20 && approval["suggested_ms"].is_null(), "{approval}");
    assert!(report(&log, UNTIL).await.stdout.contains("  no window  "));
}

#[tokio::test]
#[ignore = "needs chromium: run scripts/test"]
async fn all_of_the_page_can_be_read_on_a_desktop_and_a_phone() {
    let long = |letter: &str| letter.repeat(64);
    let healthy = json!({
        "seat": long("W"), "agent": long("M"), "warnings": [long("w")], "cost_usd": 1234.5,
        "duration_ms": 400_000_000, "quiet_ms": {"model": 40_000, "tool": 4_000_000},
    });
    let mut lines = line(healthy).repeat(20) + &line(json!({"outcome": "reply_lost"})) + "torn\n";
    for failure in ["stuck", "quota", "not_authenticated", "refusal_retry_loop", &long("m")] {
        lines += &line(json!({
            "seat": long("W"), "agent": long("M"), "outcome": "failed", "failure": failure,
            "waiting_for": "model",
        }));
    }
    let log = log(lines);
    report(&log, &format!("{UNTIL} --html page.html")).await;
    let mut browser = Browser::open(&format!("file://{}/page.html", log.path().display())).await;
    browser.until_it_shows("cut the data short").await;
    let headings = [
        "seats report",
        "Turns over time",
        "Outcomes",
        "Failures",
        "Warnings",
        "Causes of stalls",
        "Duration by percentile",
        "Seats",
        "Agents",
        "Windows",
    ];
    browser.assert_layout(&headings).await;
    assert_eq!(browser.texts("[data-heading='Suggested window']").await, ["1m30s", "2h13m30s"]);
    assert_eq!(browser.texts("[data-heading='Failures']").await[1], "reply_lost 1");
    assert_eq!(browser.texts("dl div:last-child dd").await, ["$24690.00", "for 20 of 26 turns"]);
    browser.close().await;
}

#[tokio::test]
async fn a_bad_line_costs_only_itself() {
    let good =
        line(json!({"duration_ms": 1.5, "seat": null, "quiet_ms": null, "nudges": null, "v": 1.0}));
    let (crlf, huge) = (good.replace('\n', "\r\n"), "x".repeat(3 << 20));
    let log = log(format!("\u{feff}{crlf}\r\n{{\"ts\":\n{good}{huge}\n{}", good.trim()));
    std::fs::create_dir(log.path().join("folder.jsonl")).unwrap();
    std::fs::write(log.path().join("notes.txt"), good).unwrap();
    let all = figures(&log, "").await;
    assert_eq!([&all["turns"], &all["skipped_lines"]], [3, 2]);
}

#[tokio::test]
async fn names_utf16() {
    let ended = report(&log(b"\xff\xfe{\0"), "").await;
    assert!(ended.code == 1 && ended.stderr.contains("ann.jsonl: it is UTF-16"), "{ended:?}");
}

#[tokio::test]
async fn suggests_windows_from_healthy_turns_only() {
    let hang = json!({"model": 900_000});
    let log = log([
        line(json!({"quiet_ms": {"model": 1000, "tool": 5}})).repeat(19),
        line(json!({"quiet_ms": {"model": 40_000}})),
        line(json!({"quiet_ms": hang, "attempts": 2})),
        line(json!({"quiet_ms": hang, "nudges": 1})),
        line(json!({"quiet_ms": hang, "failure": "stuck", "waiting_for": "model"})),
    ]
    .concat());
    let all = figures(&log, "").await;
    let [model, tool] = [&all["windows"][0], &all["windows"][1]];
    assert_eq!(
        ["healthy_turns", "suggested_ms", "stuck_turns"].map(|it| &model[it]),
        [20, 90_000, 1]
    );
    assert!(tool["healthy_turns"] == 19 && tool["suggested_ms"].is_null());
    assert!(all["warnings"][0].as_str().unwrap().contains("cut the data short"));
}

#[tokio::test]
async fn endless_names_share_a_group() {
    let log = log((0..300).map(|n| line(json!({"seat": format!("s{n}")}))).collect::<String>());
    assert_eq!(figures(&log, "").await["seats"]["~other"]["turns"], 100);
}

#[tokio::test]
async fn the_page_stands_alone() {
    let log = log(line(json!({"agent": "<script>", "duration_ms": 0})));
    assert_eq!(report(&log, &format!("{UNTIL} --html page.html")).await.all(), (0, "", ""));
    let page = std::fs::read_to_string(log.path().join("page.html")).unwrap();
    assert!(
        page.contains("<svg") && !["<script", "http", "NaN"].iter().any(|it| page.contains(it))
    );
}

#[tokio::test]
async fn a_wrong_argument_exits_2_before_reading() {
    let unreadable = log(b"\xff\xfe");
    let hours = ["", "0", "-5", "abc", "0x10", "1e308", "NaN", "inf", "99999999999"];
    let times = [
        "2026-03-01T12:00:00",
        "2026-03-01T12:00Z",
        "20260301T120000Z",
        "2026-03-01T12:00:00+24:00",
        "2026-03-01T12:00:00Z[UTC]",
        "2026-02-30T12:00:00Z",
        "2016-12-31T23:59:60Z",
    ];
    let hours = hours.map(|it| format!("--hours {it}")).into_iter();
    let wrong = hours.chain(times.map(|it| format!("--until {it}")));
    for words in wrong.chain(["--json --html page.html".into()]) {
        assert_eq!(report(&unreadable, &words).await.code, 2, "{words}");
    }
    assert_eq!(finish(seats("report --log-dir no-such-folder")).await.code, 2);
}
