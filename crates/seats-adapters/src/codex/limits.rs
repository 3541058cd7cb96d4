//! The account's rate limits, which codex reports a piece at a time.

use std::time::SystemTime;

use seats_core::transcript::{self, Item, LimitWindow};
use serde::Deserialize;

use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::provider::from_unix;

const MOST_LIMITS: usize = 16;

/// Each limit as far as it is known, the latest to be updated last.
#[derive(Default)]
pub(super) struct Limits(Vec<Limit>);

/// An update leaves out whatever it does not know, which then stands.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Limit {
    #[serde(alias = "limit_id")]
    limit_id: Option<String>,
    primary: Option<Period>,
    secondary: Option<Period>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Period {
    #[serde(alias = "used_percent")]
    used_percent: f64,
    #[serde(alias = "resets_at")]
    resets_at: Option<u64>,
    #[serde(alias = "window_minutes")]
    window_duration_mins: Option<u64>,
}

impl Limit {
    fn windows(&self) -> impl Iterator<Item = LimitWindow> {
        let id = self.limit_id.as_deref().unwrap_or("codex");
        let periods = [("primary", self.primary), ("secondary", self.secondary)];
        periods.into_iter().filter_map(move |(name, period)| {
            let (period, mut window) = (period?, LimitWindow::new(format!("{id}/{name}")));
            window.used_percent = Some(period.used_percent);
            window.minutes = period.window_duration_mins;
            window.resets_at = period.resets_at.and_then(from_unix);
            Some(window)
        })
    }
}

impl Limits {
    pub(super) fn update(&mut self, mut limit: Limit, out: &mut Output) {
        let is_news = limit.primary.is_some() || limit.secondary.is_some();
        if let Some(known) = self.0.extract_if(.., |known| known.limit_id == limit.limit_id).next()
        {
            limit.primary = limit.primary.or(known.primary);
            limit.secondary = limit.secondary.or(known.secondary);
        }
        push_bounded(&mut self.0, MOST_LIMITS, limit);
        if is_news {
            let mut windows: Vec<_> = self.0.iter().flat_map(Limit::windows).collect();
            windows.sort_by(|a, b| a.name.cmp(&b.name));
            out.item(Item::Limits(transcript::Limits::new(windows)));
        }
    }

    /// When the limit that was last seen to be spent can be used again.
    pub(super) fn reset_time(&self) -> Option<SystemTime> {
        self.0.iter().rev().find_map(|limit| {
            let periods = [limit.primary, limit.secondary].into_iter().flatten();
            let spent = periods.filter(|period| period.used_percent >= 100.0);
            spent.filter_map(|period| from_unix(period.resets_at?)).max()
        })
    }
}
