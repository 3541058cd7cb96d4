//! The trials as Markdown.

use super::AGENTS;
use super::program::{BLOCKED_STALL, Program, TOOL_STALL, Truth, WAIT, WORK};
use super::score::{Ending, Grade};
use super::trial::{HORIZON, Trial};

pub(super) fn markdown(programs: &[Program], trials: &[Trial]) -> String {
    let [shorter, full, wait, work, horizon] =
        [BLOCKED_STALL, TOOL_STALL, WAIT, WORK, HORIZON].map(|time| time.as_secs());
    let (healthy, hangs): (Vec<_>, Vec<_>) = programs.iter().partition(|it| it.length().is_some());
    format!(
        "Real programs, as user {user}: {} that hang and {} that are healthy. The windows are \
         {shorter} s and {full} s.\nA healthy program waits for {wait} s or works for {work} s. A \
         hang that is not stopped in {horizon} s is diagnosed then.\n\n{}\n{}\n{}",
        hangs.len(),
        healthy.len(),
        totals(trials),
        details("Hang | True cause", &hangs, trials),
        details("Healthy program | It", &healthy, trials),
        user = rustix::process::geteuid().as_raw(),
    )
}

fn totals(trials: &[Trial]) -> String {
    type Test<'a> = &'a dyn Fn(&Trial) -> bool;
    let row = |name: &str, target: &str, among: Test, counts: Test| {
        let share = |agents: &[&str]| {
            let all = trials.iter().filter(|it| agents.contains(&it.agent) && among(it));
            let (part, whole) = (all.clone().filter(|it| counts(it)).count(), all.count());
            let percent = (part * 100).checked_div(whole).unwrap_or(0);
            format!("{part} of {whole} ({percent}%)")
        };
        let [codex, claude] = AGENTS.map(|agent| share(&[agent]));
        format!("| {name} | {codex} | {claude} | {} | {target} |\n", share(&AGENTS))
    };
    let is_hang = |trial: &Trial| trial.grade().is_some();
    let graded = |name, target, grade| row(name, target, &is_hang, &|it| it.grade() == Some(grade));
    let ended = |name, ending| row(name, "", &is_hang, &|it| it.ending() == ending);
    [
        "| | codex | claude | Both | Target |\n|---|--:|--:|--:|--:|\n".to_owned(),
        graded("Hangs with the right cause", "85% or more", Grade::Right),
        graded("Hangs with the cause `unknown`", "", Grade::Unknown),
        graded("Hangs with a wrong cause", "0", Grade::Wrong),
        ended("Hangs stopped at the shorter window", Ending::AtShorterWindow),
        ended("Hangs stopped at the full window", Ending::AtFullWindow),
        ended("Hangs that failed their turn", Ending::TurnFailed),
        ended("Hangs not stopped", Ending::NotStopped),
        row("Healthy programs that did not finish", "0", &|it| !is_hang(it), &|it| it.is_miss()),
        row(
            "Turns that were told of a stopped tool, and ended `ok`",
            "all",
            &|it| !it.record.stopped_tools.is_empty(),
            &|it| it.went_on(),
        ),
    ]
    .concat()
}

fn details(headings: &str, programs: &[&Program], trials: &[Trial]) -> String {
    let rows = programs.iter().map(|program| {
        let truth = match program.truth {
            Truth::Hangs(causes) => {
                causes.iter().map(|cause| format!("`{cause}`")).collect::<Vec<_>>().join(" or ")
            }
            Truth::Waits => "waits".to_owned(),
            Truth::Works => "works".to_owned(),
        };
        let [codex, claude] = AGENTS.map(|agent| {
            let trial =
                trials.iter().find(|it| it.agent == agent && it.program.name == program.name);
            trial.map_or("-".to_owned(), cell)
        });
        format!("| {} | {truth} | {codex} | {claude} |\n", program.name)
    });
    format!("| {headings} | codex | claude |\n|---|---|---|---|\n{}", rows.collect::<String>())
}

pub(super) fn cell(trial: &Trial) -> String {
    let (cause, ending) = (trial.cause(), trial.ending());
    match trial.grade() {
        Some(Grade::Wrong) => format!("**`{cause}`: wrong**, {ending}"),
        Some(_) => format!("`{cause}`, {ending}"),
        None if ending == Ending::Finished => ending.to_string(),
        None => format!("**cut short**: `{cause}`, {ending}"),
    }
}
