//! The report as one page, with no script and no outside request.
//!
//! Nothing is escaped, since the only text from a log is in labels, which cannot hold markup.

use super::tables::{self, Figure, Holds, LIST_SEPARATOR, Table};
use super::{Report, cautions, plots};

const HEAD: &str = concat!(
    "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n",
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n",
    "<title>seats report</title>\n<link rel='icon' href='data:,'>\n<style>\n",
    include_str!("page.css"),
    "</style>\n<h1>seats report</h1>\n",
);

const NOTHING: &str = "<p class='note'>None.</p>";

pub(super) fn page(report: &Report) -> String {
    let skipped = warnings(cautions::about_skipped_lines(report));
    let body = match report.summary.overall.turns {
        0 => format!("<p>{}</p>\n", cautions::why_empty(report)),
        _ => body(report),
    };
    format!("{HEAD}<p class='note'>{}</p>\n{skipped}{body}</html>\n", tables::scope(report))
}

fn body(Report { summary, timeline, period, .. }: &Report) -> String {
    let overall = &summary.overall;
    let headline = tables::headline(overall).map(|Figure { name, value, covers }| {
        let covers = covers.map(|it| format!("<dd class='note'>for {it}")).unwrap_or_default();
        format!("<div><dt>{name}<dd>{value}{covers}</div>")
    });
    let outcomes = section("Outcomes", &plots::counts(&overall.outcomes, |it| it.is_ok()));
    let failures = section("Failures", &plots::counts(&overall.reasons, |_| false));
    let causes = section("Causes of stalls", &plots::counts(&overall.causes, |_| false));
    let warned = section("Warnings", &plots::counts(&overall.warnings, |_| false));
    let windows = [
        format!("<p class='note'>{}</p>\n", tables::window_rule()),
        table(&tables::windows(summary)),
        warnings(cautions::about_windows(summary)),
    ];
    [
        format!("<dl>{}</dl>\n", headline.concat()),
        section("Turns over time", &plots::timeline(timeline, *period)),
        format!("<div class='pair'>{outcomes}{failures}{warned}{causes}</div>\n"),
        section("Duration by percentile", &plots::percentiles(&overall.durations)),
        section("Seats", &table(&tables::groups("Seat", &summary.seats))),
        section("Agents", &table(&tables::groups("Agent", &summary.agents))),
        section("Windows", &windows.concat()),
    ]
    .concat()
}

fn warnings(warnings: impl IntoIterator<Item = String>) -> String {
    warnings.into_iter().map(|it| format!("<p class='warning'>{it}</p>\n")).collect()
}

fn section(title: &str, content: &str) -> String {
    let content = if content.is_empty() { NOTHING } else { content };
    format!("<section><h2>{title}</h2>\n{content}</section>\n")
}

/// Each cell carries its heading, which a narrow screen shows in place of the row of headings.
fn table(Table { columns, rows }: &Table) -> String {
    if rows.is_empty() {
        return NOTHING.to_owned();
    }
    let headings: String = columns
        .iter()
        .map(|&(heading, holds)| format!("<th class='{}'>{heading}</th>", class(holds)))
        .collect();
    let rows = rows.iter().map(|cells| {
        let cells = cells.iter().zip(columns).map(|(text, &(heading, holds))| {
            format!(
                "<td class='{}' data-heading='{heading}'>{}</td>",
                class(holds),
                cell(text, holds)
            )
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    });
    let rows: String = rows.collect();
    format!("<table class='rows'><thead><tr>{headings}</tr></thead>\n<tbody>{rows}</tbody></table>")
}

/// Wraps the parts that a line should not break within.
fn cell(text: &str, holds: Holds) -> String {
    match (holds, text.split_once(" (")) {
        (Holds::List, _) => {
            text.split_terminator(LIST_SEPARATOR).map(|it| format!("<span>{it}</span> ")).collect()
        }
        (Holds::Figure, Some((value, covers))) => format!("{value} <small>({covers}</small>"),
        _ => text.to_owned(),
    }
}

fn class(holds: Holds) -> &'static str {
    match holds {
        Holds::Name => "name",
        Holds::Figure => "figure",
        Holds::List => "list",
    }
}
