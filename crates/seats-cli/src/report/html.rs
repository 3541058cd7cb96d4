//! The report as one page, with no script and no outside request.
//!
//! Nothing is escaped, since the only text from a log is in labels, which cannot hold markup.

use super::tables::{self, Table};
use super::{Report, plots};

const HEAD: &str = concat!(
    "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n",
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n",
    "<title>seats report</title>\n<link rel='icon' href='data:,'>\n<style>\n",
    include_str!("page.css"),
    "</style>\n<h1>seats report</h1>\n",
);

pub(super) fn page(report: &Report) -> String {
    let warnings = tables::warnings(report);
    let warnings: String =
        warnings.iter().map(|it| format!("<p class='warning'>{it}</p>\n")).collect();
    let body = match report.summary.overall.turns {
        0 => "<p>No turns.</p>\n".to_owned(),
        _ => body(report),
    };
    format!("{HEAD}<p class='note'>{}</p>\n{body}{warnings}</html>\n", tables::scope(report))
}

fn body(Report { summary, timeline, period, .. }: &Report) -> String {
    let overall = &summary.overall;
    let headline =
        tables::headline(overall).map(|(name, it)| format!("<div><dt>{name}<dd>{it}</div>"));
    let outcomes = section("Outcomes", &plots::counts(&overall.outcomes, |it| it.is_ok()));
    let failures = section("Failures", &plots::counts(&overall.failures, |_| false));
    let rule = format!("<p class='note'>{}</p>", tables::window_rule());
    [
        format!("<dl>{}</dl>\n", headline.concat()),
        section("Turns over time", &plots::timeline(timeline, *period)),
        format!("<div class='pair'>{outcomes}{failures}</div>\n"),
        section("Warnings", &plots::counts(&overall.warnings, |_| false)),
        section("Duration by percentile", &plots::percentiles(&overall.durations)),
        section("Seats", &table(&tables::groups("Seat", &summary.seats))),
        section("Agents", &table(&tables::groups("Agent", &summary.agents))),
        section("Windows", &(rule + &table(&tables::windows(summary)))),
    ]
    .concat()
}

fn section(title: &str, content: &str) -> String {
    let content = if content.is_empty() { "<p class='note'>None.</p>" } else { content };
    format!("<section><h2>{title}</h2>\n{content}</section>\n")
}

fn table(Table { columns, rows }: &Table) -> String {
    let row = |tag: &str, cells: &[String]| {
        let cells = cells.iter().zip(columns).map(|(cell, &(_, is_figure))| {
            format!("<{tag}{}>{cell}</{tag}>", if is_figure { " class='figure'" } else { "" })
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let headings: Vec<_> = columns.iter().map(|&(heading, _)| heading.to_owned()).collect();
    let rows: String = rows.iter().map(|cells| row("td", cells)).collect();
    format!("<table>{}{rows}</table>", row("th", &headings))
}
