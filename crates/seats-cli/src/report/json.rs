//! The report for programs.

use std::collections::BTreeMap;
use std::time::Duration;

use seats_core::turns::{Durations, Label, Tally, WindowAdvice};
use serde_json::{Value, json};

use super::{Report, cautions};

pub(super) fn object(report: &Report) -> Value {
    let mut object = tally(&report.summary.overall);
    object["since"] = json!(report.period.since);
    object["until"] = json!(report.period.until);
    object["skipped_lines"] = json!(report.skipped_lines);
    object["seats"] = groups(&report.summary.seats);
    object["agents"] = groups(&report.summary.agents);
    object["windows"] = report.summary.windows().map(window).collect();
    object["warnings"] = json!(cautions::all(report));
    if let Some(known) = &report.known_seats {
        object["known_seats"] = json!(known);
    }
    object
}

fn groups(groups: &BTreeMap<Label, Tally>) -> Value {
    groups.iter().map(|(name, group)| (name.as_str(), tally(group))).collect()
}

fn tally(tally: &Tally) -> Value {
    json!({
        "turns": tally.turns,
        "ok": tally.ok,
        "outcomes": tally.outcomes,
        "failures": tally.failures,
        "reasons": tally.reasons,
        "causes": tally.causes,
        "turn_warnings": tally.warnings,
        "duration_ms": percentiles(&tally.durations),
        "cost_usd": tally.cost_usd.map(|cost| (cost * 1e9).round() / 1e9),
        "turns_with_cost": tally.turns_with_cost,
    })
}

fn window(advice: WindowAdvice) -> Value {
    json!({
        "agent": advice.agent,
        "wait": advice.wait,
        "healthy_turns": advice.gaps.count(),
        "quiet_ms": percentiles(advice.gaps),
        "suggested_ms": millis(advice.suggested()),
        "stuck_turns": advice.stuck,
    })
}

fn percentiles(durations: &Durations) -> Value {
    let [p50, p95, p99, max] = [50, 95, 99, 100].map(|at| millis(durations.percentile(at)));
    json!({"p50": p50, "p95": p95, "p99": p99, "max": max})
}

fn millis(duration: Option<Duration>) -> Option<u64> {
    duration?.as_millis().try_into().ok()
}
