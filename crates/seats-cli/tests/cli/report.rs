//! `seats report`.

use serde_json::{Value, json};
use tempfile::TempDir;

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
    assert!(text.contains("ann     102  98.0%  50ms  95ms  99ms  $10.00  quota 1\n"), "{text}");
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
