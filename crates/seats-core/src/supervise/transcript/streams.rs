//! Holds back the end of a streamed text while it may be the start of a credential.
//!
//! A model streams a key a few characters at a time, and no such piece would be recognised alone.

use crate::contract::secrets::Secrets;
use crate::contract::transcript::Item;

const MOST_STREAMS: usize = 64;

/// A text that is all credential is let go in parts of this size, each of them concealed.
const LONGEST_HELD: usize = 16 << 10;

/// The held end of each stream, as an item of that stream.
#[derive(Debug, Default)]
pub(super) struct HeldText(Vec<Item>);

impl HeldText {
    /// What can go out now that this item has come, in order.
    pub(super) fn release(&mut self, mut item: Item, secrets: &Secrets) -> Vec<Item> {
        let mut released: Vec<_> = self.0.extract_if(.., |held| ends(&item, held)).collect();
        let earlier = self.0.iter().position(|held| continues(&item, held));
        let earlier = earlier.map(|index| self.0.remove(index));
        let Some(text) = text_of(&mut item).filter(|_| !secrets.is_empty()) else {
            released.push(item);
            return released;
        };
        let mut whole = std::mem::take(text);
        let mut held = earlier.unwrap_or_else(|| item.clone());
        if let Some((text, rest)) = text_of(&mut item).zip(text_of(&mut held)) {
            whole.insert_str(0, rest);
            let settled = secrets.settled_length(&whole);
            let settled = if whole.len() - settled > LONGEST_HELD { whole.len() } else { settled };
            (*rest, *text) = (whole.split_off(settled), whole);
            let (has_text, has_rest) = (!text.is_empty(), !rest.is_empty());
            released.extend(has_text.then_some(item));
            self.0.extend(has_rest.then_some(held));
        }
        released.extend(self.0.drain(..self.0.len().saturating_sub(MOST_STREAMS)));
        released
    }

    pub(super) fn release_all(&mut self) -> Vec<Item> {
        std::mem::take(&mut self.0)
    }
}

fn text_of(item: &mut Item) -> Option<&mut String> {
    match item {
        Item::Delta(piece) | Item::ReasoningDelta(piece) => Some(&mut piece.text),
        Item::ToolOutput(piece) => Some(&mut piece.output),
        _ => None,
    }
}

fn continues(item: &Item, held: &Item) -> bool {
    match (item, held) {
        (Item::Delta(next), Item::Delta(held))
        | (Item::ReasoningDelta(next), Item::ReasoningDelta(held)) => next.parent == held.parent,
        (Item::ToolOutput(next), Item::ToolOutput(held)) => next.id == held.id,
        _ => false,
    }
}

fn ends(item: &Item, held: &Item) -> bool {
    match (item, held) {
        (Item::Message(whole), Item::Delta(held))
        | (Item::Message(whole) | Item::Reasoning(whole), Item::ReasoningDelta(held))
        | (Item::Delta(whole), Item::ReasoningDelta(held)) => whole.parent == held.parent,
        (Item::ToolFinished(call), Item::ToolOutput(held)) => call.id == held.id,
        _ => false,
    }
}
