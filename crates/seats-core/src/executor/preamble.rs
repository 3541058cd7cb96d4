//! Tells an agent how to ask for actions.

use super::block::LABEL;
use super::{Caps, Executor, MOST_BYTES, MOST_REQUESTS, Mode};
use crate::support::panics;

impl Executor {
    /// Text for the start of a supervising agent's prompt: the block's format, and each action that
    /// is not capped at zero. Its example is quoted, so an agent that repeats the text asks for
    /// nothing.
    pub fn preamble(&self) -> String {
        let effect = match self.mode {
            Mode::Off => return "You can only report: no action is available to you.\n".to_owned(),
            Mode::Preview => "This is a preview: requests are checked and shown, and none is run.",
            Mode::Apply => "Requests run in order, and one that fails ends the batch.",
        };
        let actions = self.actions.iter().filter_map(|(name, action)| {
            let limits = limits(self.caps_of(name))?;
            let description = panics::catch(|| action.describe()).unwrap_or_default();
            Some(format!("- `{name}`{limits}: {description}\n"))
        });
        format!(
            "You change nothing yourself. To ask for actions, end your reply with one fenced block \
             labelled `{LABEL}`, like this one but without the `> ` before each line:\n\n\
             > ```{LABEL}\n> {{\"action\": \"log\", \"message\": \"what you found\"}}\n> ```\n\n\
             Each line is one JSON object, with an `action` and that action's own fields. The block \
             holds at most {MOST_REQUESTS} requests and {} KiB. An unknown action, a bad line, a \
             second block or a request over its cap refuses them all. {effect}\n\n\
             You may ask for:\n{}",
            MOST_BYTES >> 10,
            actions.collect::<String>(),
        )
    }
}

/// `None` if the action cannot be asked for at all.
fn limits(caps: Caps) -> Option<String> {
    Some(match (caps.per_day, caps.per_batch) {
        (0, _) | (_, Some(0)) => return None,
        (u32::MAX, None) => String::new(),
        (u32::MAX, Some(batch)) => format!(" (at most {batch} a block)"),
        (day, None) => format!(" (at most {day} a day)"),
        (day, Some(batch)) => format!(" (at most {batch} a block and {day} a day)"),
    })
}
