//! A running call's output. Most agents send it again and again: all of it, or its end.

use serde_json::Value;

use super::call::text_of;
use crate::acp::wire::CallFields;

/// How much is kept, for a call whose end does not repeat it.
const KEPT_BYTES: usize = 256 << 10;

/// How much of the last text is looked for in one that has lost its start.
const OVERLAP_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Printed {
    /// The text of the last update.
    shown: String,
    pub(super) kept: String,
}

impl Printed {
    /// What this update adds. `None` for a heartbeat, which shows no work.
    pub(super) fn news_in(&mut self, update: &CallFields) -> Option<String> {
        let news = match update.meta["terminal_output_delta"]["data"].as_str() {
            Some("") => return None,
            Some(delta) => delta.to_owned(),
            None => {
                let text = output_in(update).filter(|text| *text != self.shown)?;
                let news = after(&self.shown, &text).to_owned();
                self.shown = text;
                news
            }
        };
        if self.kept.len() + news.len() <= KEPT_BYTES {
            self.kept += &news;
        }
        Some(news)
    }
}

/// The raw output comes first, since what is shown may be dressed up with a fence or a process id.
pub(super) fn output_in(update: &CallFields) -> Option<String> {
    let raw =
        [&update.raw_output, &update.raw_output["output"]].into_iter().find_map(Value::as_str);
    raw.filter(|raw| !raw.is_empty()).map(str::to_owned).or_else(|| text_of(update))
}

fn after<'a>(old: &str, new: &'a str) -> &'a str {
    let from = old.len().saturating_sub(OVERLAP_BYTES);
    let end = (from..old.len()).find_map(|from| old.get(from..)).unwrap_or_default();
    new.strip_prefix(old).or_else(|| Some(new.rsplit_once(end)?.1)).unwrap_or(new)
}
