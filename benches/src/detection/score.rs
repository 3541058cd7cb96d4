//! What each supervisor made of each case.

use std::fmt;
use std::time::Instant;

use super::scenarios::{Cli, DONE, Label, Scenario};
use super::trial::Trial;

/// A scenario on one CLI.
pub(super) struct Case<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) cli: Cli,
    pub(super) seats: Trial,
    pub(super) alone: Trial,
}

#[derive(Clone, Copy)]
pub(super) enum Supervisor {
    Seats,
    /// Stops a run once both pipes have been silent for this many of seats' windows.
    AnyByte(f64),
    OwnLimits,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// This many windows after the onset.
    Caught(f64),
    /// Still running at the horizon, or passed off as a success.
    Missed,
    /// Stopped while it was still healthy.
    Killed,
    Finished,
}

impl Case<'_> {
    /// Whether the run that was left alone bears its label out.
    pub(super) fn followed_its_script(&self) -> bool {
        match self.scenario.label.is_hang() {
            true => self.alone.onset.is_some() && !matches!(self.alone.result, Some(Ok(_))),
            false => is_done(&self.alone),
        }
    }

    /// A CLI that gives up by itself counts in favour of whichever supervisor is watching.
    pub(super) fn verdict(&self, supervisor: Supervisor) -> Verdict {
        let (trial, cut_off) = match supervisor {
            Supervisor::Seats => (&self.seats, None),
            Supervisor::AnyByte(windows) => (&self.alone, self.first_silence(windows)),
            Supervisor::OwnLimits => (&self.alone, None),
        };
        if !self.scenario.label.is_hang() {
            let has_finished = cut_off.is_none() && is_done(trial);
            return if has_finished { Verdict::Finished } else { Verdict::Killed };
        }
        let failed = matches!(trial.result, Some(Err(_))).then_some(trial.ended);
        let Some(stopped) = cut_off.or(failed) else { return Verdict::Missed };
        match trial.onset.and_then(|onset| stopped.checked_duration_since(onset)) {
            Some(delay) => Verdict::Caught(delay.div_duration_f64(self.scenario.window)),
            None => Verdict::Killed,
        }
    }

    /// When an any-byte window of that length would have run out.
    fn first_silence(&self, windows: f64) -> Option<Instant> {
        let Trial { lines, ended, .. } = &self.alone;
        let deadlines = lines.iter().map(|line| *line + self.scenario.window.mul_f64(windows));
        let next_lines = lines.iter().skip(1).chain([ended]);
        deadlines.zip(next_lines).find_map(|(due, next)| (due < *next).then_some(due))
    }
}

fn is_done(trial: &Trial) -> bool {
    matches!(&trial.result, Some(Ok(reply)) if reply == DONE)
}

impl Verdict {
    pub(super) fn is_right(self) -> bool {
        matches!(self, Self::Caught(_) | Self::Finished)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Caught(windows) => write!(f, "{windows:.1}"),
            Self::Missed => f.write_str("missed"),
            Self::Killed => f.write_str("killed"),
            Self::Finished => f.write_str("ok"),
        }
    }
}

/// One supervisor's totals over the decidable cases.
#[derive(Default)]
pub(super) struct Score {
    pub(super) hangs: usize,
    pub(super) healthy: usize,
    pub(super) killed: usize,
    /// The time to detect each hang that was caught, in windows, shortest first.
    pub(super) delays: Vec<f64>,
}

impl Score {
    pub(super) fn of(supervisor: Supervisor, cases: &[Case<'_>]) -> Self {
        let mut score = Self::default();
        for case in cases {
            let verdict = case.verdict(supervisor);
            match case.scenario.label {
                Label::Hang => {
                    score.hangs += 1;
                    if let Verdict::Caught(delay) = verdict {
                        score.delays.push(delay);
                    }
                }
                Label::Healthy => {
                    score.healthy += 1;
                    score.killed += usize::from(verdict == Verdict::Killed);
                }
                Label::HangLikeWork | Label::WorkLikeHang => {}
            }
        }
        score.delays.sort_by(f64::total_cmp);
        score
    }

    pub(super) fn missed(&self) -> usize {
        self.hangs - self.delays.len()
    }

    pub(super) fn median_delay(&self) -> Option<f64> {
        let last = self.delays.len().checked_sub(1)?;
        Some(self.delays[last / 2].midpoint(self.delays[last.div_ceil(2)]))
    }
}
