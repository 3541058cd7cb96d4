//! Both kinds of mistake against the length of an any-byte window, as SVG.

use super::score::{Case, Score, Supervisor};

const LEFT: f64 = 56.0;
const RIGHT: f64 = 696.0;
const TOP: f64 = 64.0;
const BOTTOM: f64 = 324.0;

/// The axis is logarithmic, from an eighth of seats' window to four of them.
const SHORTEST: f64 = 0.125;
const DOUBLINGS: u32 = 5;
const STEPS_PER_DOUBLING: u32 = 24;

// Mid-tones, since the page behind the plot may be light or dark.
const INK: &str = "#768390";
const ORANGE: &str = "#d9730d";
const BLUE: &str = "#3584e4";

struct Series {
    name: &'static str,
    colour: &'static str,
    dashes: &'static str,
    /// The mistakes, and the cases in which they could be made.
    count: fn(&Score) -> (usize, usize),
    /// These differ, so that both of seats' marks show when they coincide.
    mark_radius: f64,
}

const SERIES: [Series; 2] = [
    Series {
        name: "healthy runs killed",
        colour: ORANGE,
        dashes: "none",
        count: |score| (score.killed, score.healthy),
        mark_radius: 8.0,
    },
    Series {
        name: "hangs missed",
        colour: BLUE,
        dashes: "7 4",
        count: |score| (score.missed(), score.hangs),
        mark_radius: 3.5,
    },
];

pub(super) fn svg(cases: &[Case<'_>]) -> String {
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 380" width="720" height="380" role="img" font-family="sans-serif" font-size="13" fill="{INK}">"#
        ),
        "<title>Hangs missed and healthy runs killed, by any-byte windows and by seats</title>"
            .into(),
    ];
    parts.extend(axes());
    for (series, row) in SERIES.iter().zip([20.0, 40.0]) {
        parts.extend(series.draw(cases, row));
    }
    parts.push(text(x(1.0) + 14.0, BOTTOM - 12.0, "start", "seats"));
    parts.push("</svg>\n".into());
    parts.join("\n")
}

fn axes() -> Vec<String> {
    let mut parts = Vec::new();
    for percent in [0.0, 25.0, 50.0, 75.0, 100.0] {
        let y = y(percent / 100.0);
        parts.push(format!(
            r#"<path d="M{LEFT} {y}H{RIGHT}" stroke="{INK}" stroke-opacity="0.3"/>"#
        ));
        parts.push(text(LEFT - 8.0, y + 4.0, "end", &format!("{percent}%")));
    }
    for doubling in 0..=DOUBLINGS {
        let windows = SHORTEST * f64::from(doubling).exp2();
        parts.push(text(x(windows), BOTTOM + 24.0, "middle", &format!("{windows} T")));
    }
    let caption = "Length of the any-byte window (T is seats' window)";
    parts.push(text(LEFT.midpoint(RIGHT), BOTTOM + 48.0, "middle", caption));
    parts
}

impl Series {
    /// The curve and seats' mark, with their keys at the height `row`.
    fn draw(&self, cases: &[Case<'_>], row: f64) -> [String; 6] {
        let Self { name, colour, dashes, count, mark_radius } = self;
        let height = |supervisor| {
            let (wrong, all) = count(&Score::of(supervisor, cases));
            y(wrong as f64 / all.max(1) as f64)
        };
        let points = (0..=DOUBLINGS * STEPS_PER_DOUBLING).map(|step| {
            let windows = SHORTEST * (f64::from(step) / f64::from(STEPS_PER_DOUBLING)).exp2();
            format!("{:.1},{:.1}", x(windows), height(Supervisor::AnyByte(windows)))
        });
        let pen = format!(r#"fill="none" stroke="{colour}" stroke-width="2.5""#);
        let line = |points: String| {
            format!(r#"<polyline points="{points}" {pen} stroke-dasharray="{dashes}"/>"#)
        };
        let mark = |x: f64, y: f64| {
            format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{mark_radius}" {pen}/>"#)
        };
        let (wrong, all) = count(&Score::of(Supervisor::Seats, cases));
        [
            line(points.collect::<Vec<_>>().join(" ")),
            line(format!("{LEFT},{row} {},{row}", LEFT + 29.0)),
            text(LEFT + 38.0, row + 4.0, "start", &format!("Any byte: {name}")),
            mark(x(1.0), height(Supervisor::Seats)),
            mark(x(1.0), row),
            text(x(1.0) + 16.0, row + 4.0, "start", &format!("seats: {wrong} of {all} {name}")),
        ]
    }
}

fn x(windows: f64) -> f64 {
    LEFT + (RIGHT - LEFT) * (windows / SHORTEST).log2() / f64::from(DOUBLINGS)
}

fn y(share: f64) -> f64 {
    BOTTOM - (BOTTOM - TOP) * share
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}
