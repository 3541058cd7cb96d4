//! Tokens, context and rate limits.

use seats_core::Usage;
use seats_core::transcript::{Item, LimitWindow, Limits, UsageReport};

use crate::claude::wire::{LimitUse, RateLimit};
use crate::codec::Output;
use crate::provider::from_unix;
use crate::provider::report_usage;

/// Past this many, no more are kept.
const MOST_WINDOWS: usize = 16;

/// How full the main agent's context is.
#[derive(Clone, Copy, Default)]
pub(in crate::claude) struct Context {
    pub(in crate::claude) tokens: Option<u64>,
    /// claude says this only with a result.
    pub(in crate::claude) window: Option<u64>,
}

/// Reports usage to the supervisor, and to the transcript.
pub(in crate::claude) fn report(usage: Usage, context: Context, out: &mut Output) {
    let mut report = UsageReport::new(usage);
    (report.context_tokens, report.context_window) = (context.tokens, context.window);
    report_usage(report, out);
}

/// Every limit that claude has named, since an event may name only the nearest.
#[derive(Default)]
pub(in crate::claude) struct KnownLimits(Vec<LimitWindow>);

impl KnownLimits {
    pub(in crate::claude) fn update(&mut self, limit: &RateLimit, out: &mut Output) {
        if let Some(name) = &limit.rate_limit_type {
            let utilization = limit.utilization.or((limit.status == "rejected").then_some(1.0));
            self.set(name, &LimitUse { utilization, resets_at: limit.resets_at });
        }
        for (name, window) in limit.unified_windows.iter().flatten() {
            window.iter().for_each(|window| self.set(name, window));
        }
        if !self.0.is_empty() {
            out.item(Item::Limits(Limits::new(self.0.clone())));
        }
    }

    fn set(&mut self, name: &str, used: &LimitUse) {
        let mut window = LimitWindow::new(name);
        window.used_percent = used.utilization.map(|share| (share * 100.0).clamp(0.0, 100.0));
        window.resets_at = used.resets_at.and_then(|seconds| from_unix(seconds as u64));
        window.minutes = match name {
            "five_hour" => Some(5 * 60),
            _ => name.starts_with("seven_day").then_some(7 * 24 * 60),
        };
        match self.0.iter().position(|known| known.name == name) {
            Some(index) => self.0[index] = window,
            None if self.0.len() < MOST_WINDOWS => self.0.push(window),
            None => {}
        }
    }
}
