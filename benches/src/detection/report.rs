//! The results as Markdown.

use super::scenarios::{Cli, LONG_WINDOW, Label, Scenario, WINDOW};
use super::score::{Case, Score, Supervisor, Verdict};
use super::trial::HORIZON;

/// The figures are those of `crates/seats-adapters/tests/golden/long`.
const OWN_LIMITS: &str = "\
The CLIs' own timers are not scaled down, and most start at 300 s. Long recordings of the CLIs \
show these limits:

| CLI | Hang | What the CLI does by itself |
|---|---|---|
| `codex exec` | A hung or unreachable provider | Still waits after 15 minutes |
| claude | A hung provider | Still waits after 20 minutes |
| claude | An unreachable provider | Gives up after 3 minutes |
| codex | A hung MCP call | Drops the call after 5 minutes, and exits 0 |
| claude | A hung tool | Drops the tool after 12 minutes, and exits 0 |
";

pub(super) fn markdown(scenarios: &[Scenario], cases: &[Case<'_>]) -> String {
    let sections = [
        summary(cases),
        format!(
            "T is seats' window: {WINDOW:?}, or {LONG_WINDOW:?} where claude's pings or codex's own \
             retries must fit into it. Times are in multiples of T, from the start of the hang. A hang is watched for \
             {HORIZON} T, so the longest any-byte windows miss some hangs that they would \
             catch later.\n"
        ),
        OWN_LIMITS.to_owned(),
        details("Hang", &[Label::Hang], scenarios, cases),
        details("Healthy run", &[Label::Healthy], scenarios, cases),
        details("Undecidable", &[Label::WorkLikeHang, Label::HangLikeWork], scenarios, cases),
    ];
    sections.join("\n").trim_end().to_owned() + "\n"
}

fn summary(cases: &[Case<'_>]) -> String {
    let any_byte = [0.25, 0.5, 1.0, 2.0, 4.0]
        .map(|windows| (format!("Any byte, {windows} T"), Supervisor::AnyByte(windows)));
    let supervisors = [("**seats**".to_owned(), Supervisor::Seats)]
        .into_iter()
        .chain(any_byte)
        .chain([("The CLI's own limits".to_owned(), Supervisor::OwnLimits)]);
    let time = |delay: Option<f64>| delay.map_or("–".to_owned(), |delay| format!("{delay:.2} T"));

    let mut table =
        "| Supervisor | Hangs caught | Healthy killed | Median time to detect | Worst |\n\
                     |---|--:|--:|--:|--:|\n"
            .to_owned();
    for (name, supervisor) in supervisors {
        let score = Score::of(supervisor, cases);
        let Score { hangs, healthy, killed, delays } = &score;
        let caught = delays.len();
        let (median, worst) = (time(score.median_delay()), time(delays.last().copied()));
        table += &format!(
            "| {name} | {caught} of {hangs} | {killed} of {healthy} | {median} | {worst} |\n"
        );
    }
    table
}

fn details(title: &str, labels: &[Label], scenarios: &[Scenario], cases: &[Case<'_>]) -> String {
    let mut rows = String::new();
    for scenario in scenarios.iter().filter(|scenario| labels.contains(&scenario.label)) {
        rows += &format!("| {} |", scenario.name);
        for supervisor in [Supervisor::Seats, Supervisor::AnyByte(1.0)] {
            for cli in Cli::BOTH {
                let case = cases.iter().find(|c| c.scenario.name == scenario.name && c.cli == cli);
                rows += &format!(" {} |", case.map_or("–".to_owned(), |c| cell(c, supervisor)));
            }
        }
        rows.push('\n');
    }
    if rows.is_empty() {
        return rows;
    }
    format!(
        "| {title} | seats: codex | seats: claude | Any byte, 1 T: codex | Any byte, 1 T: claude |\n\
         |---|---|---|---|---|\n{rows}"
    )
}

fn cell(case: &Case<'_>, supervisor: Supervisor) -> String {
    let verdict = case.verdict(supervisor);
    match (verdict, supervisor, &case.seats.result) {
        (Verdict::Caught(_), Supervisor::Seats, Some(Err(failure))) => {
            format!("{verdict} `{}`", failure.kind().name())
        }
        _ if verdict.is_right() => verdict.to_string(),
        _ => format!("**{verdict}**"),
    }
}
