//! What the agent is to be told, until a prompt can carry it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use seats_core::{Image, Task};

use crate::acp::wire::Block;

/// Goes before a message that the agent would run as one of its own commands.
const LABEL: &str = "Message: ";

/// Follows a nudge. Its turn had to be cancelled, which a model takes as an order to stop.
const CARRY_ON: &str = "(This came while you were working. Take it into account, and carry on \
                        with your task.)";

const DENIED: &str = "Your request was denied. Carry on with your task without it, if you can.";

const FORGOTTEN: &str =
    "(You had begun this, but no longer remember it. See what is done already.)";

const MOST_WAITING: usize = 64;

#[derive(Default)]
pub(super) struct Prompts {
    is_literal: bool,
    /// For an agent that takes no system prompt, until it has seen a prompt through with them.
    pub(super) instructions: Option<String>,
    /// The turn's own prompt, until it is sent.
    first: Vec<Block>,
    later: Vec<String>,
    needs_carry_on: bool,
    /// The latest prompt, without the instructions.
    sent: Vec<Block>,
}

impl Prompts {
    pub(super) fn new(task: &Task) -> Self {
        let mut prompts = Self {
            is_literal: task.has_literal_prompt(),
            instructions: task.instructions().map(str::to_owned),
            ..Self::default()
        };
        prompts.begin_turn(task.prompt(), task.images());
        prompts
    }

    pub(super) fn begin_turn(&mut self, prompt: &str, images: &[Image]) {
        let image = |image: &Image| Block::Image {
            data: BASE64_STANDARD.encode(image.bytes()),
            mime_type: image.media_type().to_owned(),
        };
        self.clear();
        self.first = [Block::text(prompt)].into_iter().chain(images.iter().map(image)).collect();
    }

    pub(super) fn has_images(&self) -> bool {
        self.first.iter().any(|block| matches!(block, Block::Image { .. }))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first.is_empty() && self.later.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.later.len() >= MOST_WAITING
    }

    /// A message that takes the place of what the agent was doing.
    pub(super) fn interrupt(&mut self, text: String) {
        self.later.push(text);
    }

    /// A message that adds to it.
    pub(super) fn nudge(&mut self, text: String) {
        self.interrupt(text);
        self.needs_carry_on = self.first.is_empty();
    }

    pub(super) fn explain_denial(&mut self, reason: &str) {
        if !self.is_full() {
            self.nudge(format!("Your request was denied: {reason}"));
        }
    }

    /// For an agent that ends its turn at a denial.
    pub(super) fn go_on_after_denial(&mut self) {
        self.interrupt(DENIED.to_owned());
    }

    /// Puts the latest prompt back ahead of what waits, for an agent that may have forgotten it.
    pub(super) fn repeat(&mut self, has_lost_work: bool) {
        (self.first, self.needs_carry_on) = (std::mem::take(&mut self.sent), false);
        if has_lost_work {
            self.later.insert(0, FORGOTTEN.to_owned());
        }
    }

    pub(super) fn clear(&mut self) {
        (self.first, self.later, self.needs_carry_on) = (Vec::new(), Vec::new(), false);
    }

    /// All that waits, as one prompt.
    pub(super) fn take(&mut self) -> Vec<Block> {
        let carry_on = self.needs_carry_on.then(|| CARRY_ON.to_owned());
        let later: Vec<_> = self.later.drain(..).chain(carry_on).collect();
        let mut blocks = std::mem::take(&mut self.first);
        if !later.is_empty() {
            // Agents join the blocks with nothing between them.
            let gap = if blocks.is_empty() { "" } else { "\n\n" };
            blocks.push(Block::text(format!("{gap}{}", later.join("\n\n"))));
        }
        self.clear();
        let Some(Block::Text { text }) = blocks.first_mut() else { return blocks };
        let trimmed = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let is_command = trimmed.starts_with(['/', '$']);
        if is_command && self.is_literal {
            text.insert_str(0, LABEL);
        }
        self.sent.clone_from(&blocks);
        // Ahead of a command they would hide it, so they follow it.
        if let Some(instructions) = &self.instructions {
            let instructions = format!("\n\n<instructions>\n{instructions}\n</instructions>");
            blocks.push(Block::text(instructions));
        }
        blocks
    }
}
