//! The page's plots. Bars are SVG in percentages and labels are HTML, so a plot fits any width.

use std::collections::BTreeMap;
use std::fmt::Display;

use seats_core::turns::Durations;

use super::period::{Period, Slice, Timeline};
use super::tables;

pub(super) fn timeline(timeline: &Timeline, period: Period) -> String {
    let most = timeline.0.iter().map(|slice| slice.turns).max().unwrap_or(0).next_multiple_of(2);
    let bars = timeline.0.iter().enumerate().map(|(index, &Slice { turns, ok })| {
        let bar = |class, count| column(index, Timeline::SLICES, class, count as f64 / most as f64);
        format!("<g><title>{ok} of {turns} ok</title>{}{}</g>", bar("bad", turns), bar("ok", ok))
    });
    let [since, until] = period.ends();
    let legend = "<p class='note'><b class='ok'>■</b> ok &nbsp; <b class='bad'>■</b> not ok</p>";
    let scale = [0, most / 2, most].map(|count| count.to_string());
    frame("Turns over time", scale, [&since, "", &until], bars.collect()) + legend
}

pub(super) fn percentiles(durations: &Durations) -> String {
    const LAST: u8 = 99;
    let Some(most) = durations.percentile(LAST) else { return String::new() };
    let bars = (1..=LAST).enumerate().filter_map(|(index, percent)| {
        let duration = durations.percentile(percent)?;
        let bar = column(index, LAST.into(), "plain", duration.div_duration_f64(most));
        Some(format!("<g><title>p{percent}: {}</title>{bar}</g>", tables::duration(Some(duration))))
    });
    let [half, most] = [most / 2, most].map(|it| tables::duration(Some(it)));
    frame("Duration by percentile", ["0".into(), half, most], ["p1", "p50", "p99"], bars.collect())
}

pub(super) fn counts<T: Display>(counts: &BTreeMap<T, u64>, is_ok: impl Fn(&T) -> bool) -> String {
    let Some(&most) = counts.values().max() else { return String::new() };
    let rows = tables::commonest_first(counts).into_iter().map(|(name, count)| {
        let class = if is_ok(name) { "ok" } else { "bad" };
        let width = (100.0 * count as f64 / most as f64).max(0.5);
        format!(
            "<tr><td class='name'>{name}</td><td class='figure'>{count}</td><td class='bar'>\
             <svg aria-hidden='true'><rect class='{class}' width='{width:.1}%' height='100%'/></svg>\
             </td></tr>\n"
        )
    });
    format!("<table>{}</table>", rows.collect::<String>())
}

/// One of so many columns, with a height from 0 to 1.
fn column(index: usize, of: usize, class: &str, height: f64) -> String {
    let step = 100.0 / of as f64;
    let height = if height.is_finite() { 100.0 * height } else { 0.0 };
    let (x, y, width) = (step * index as f64, 100.0 - height, step * 0.85);
    format!(
        "<rect class='{class}' x='{x:.2}%' y='{y:.2}%' width='{width:.2}%' height='{height:.2}%'/>"
    )
}

/// Puts columns before a scale, from the bottom up, and above an axis, from left to right.
fn frame(name: &str, scale: [String; 3], axis: [&str; 3], columns: String) -> String {
    let lines = [0, 50, 100].map(|y| format!("<line x2='100%' y1='{y}%' y2='{y}%'/>")).concat();
    let labels = |all: [&str; 3]| all.map(|label| format!("<span>{label}</span>")).concat();
    let (scale, axis) = (labels(scale.each_ref().map(String::as_str)), labels(axis));
    format!(
        "<div class='plot'><div class='scale'>{scale}</div>\
         <svg role='img' aria-label='{name}'>{lines}{columns}</svg>\
         <div class='axis'>{axis}</div></div>"
    )
}
