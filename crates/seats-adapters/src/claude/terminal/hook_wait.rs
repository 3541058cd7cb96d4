//! The user's own hooks, which show only on the screen while claude waits for them.

use std::time::{Duration, Instant};

use super::screen;
use crate::claude::own_work::OwnWork;
use crate::codec::Output;
use crate::tmux::interface::View;
use crate::tmux::screen::Screen;

const CALL_ID: &str = "hook";

/// The hooks that seats installs show too, but not for this long.
const SHORTEST_REPORTED: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct HookWait {
    prompt: Prompt,
    shown: Option<(String, Instant)>,
    work: OwnWork,
}

/// claude takes a prompt at once, but reports it only after its `SessionStart` hooks have ended.
#[derive(Clone, Copy, Default, PartialEq)]
enum Prompt {
    #[default]
    Unseen,
    InBox,
    Taken,
}

impl HookWait {
    pub(super) fn is_prompt_taken(&self) -> bool {
        self.prompt == Prompt::Taken
    }

    /// For as long as claude has not reported the prompt.
    pub(super) fn watch_prompt(&mut self, screen: &Screen, out: &mut Output) {
        self.prompt = match (self.prompt, screen::view(screen)) {
            (Prompt::Unseen, View::Input(typed)) if !typed.is_empty() => Prompt::InBox,
            (Prompt::InBox, View::Input(typed))
                if typed.is_empty() && screen::is_working(screen) =>
            {
                Prompt::Taken
            }
            (prompt, _) => prompt,
        };
        let is_held = self.is_prompt_taken() && screen::is_working(screen);
        self.show(is_held.then_some("SessionStart"), out);
    }

    pub(super) fn watch_turn(&mut self, screen: &Screen, out: &mut Output) {
        self.show(screen::running_hook(screen), out);
    }

    fn show(&mut self, hook: Option<&str>, out: &mut Output) {
        match &self.shown {
            Some((name, since)) if Some(name.as_str()) == hook => {
                if since.elapsed() >= SHORTEST_REPORTED {
                    self.work.start(CALL_ID, name, out);
                }
            }
            _ => {
                self.work.finish_all(out);
                self.shown = hook.map(|name| (name.to_owned(), Instant::now()));
            }
        }
    }
}
