//! exec shows neither a command's folder nor its batch, so the same line may well be new work.

use std::collections::HashMap;
use std::hash::BuildHasher;

use seats_core::{ToolCall, ToolKind};

/// This many runs of one command line never count towards a loop, unless one of them fails.
const FREE_RUNS: u32 = 24;

/// Past this many command lines, the counts start again.
const MOST_LINES: usize = 1024;

#[derive(Default)]
pub(super) struct Repeats {
    /// By the hash of the line.
    free_runs_left: HashMap<u64, u32>,
}

impl Repeats {
    /// Makes the call unlike any other, if its line has a free run left.
    pub(super) fn mark(&mut self, mut call: ToolCall) -> ToolCall {
        let left = self.left_for(&call.input);
        if call.kind == ToolKind::Command && *left > 0 {
            *left -= 1;
            call.comparable_input = Some(call.id.clone());
        }
        call
    }

    pub(super) fn failed(&mut self, line: &str) {
        *self.left_for(line) = 0;
    }

    fn left_for(&mut self, line: &str) -> &mut u32 {
        if self.free_runs_left.len() > MOST_LINES {
            self.free_runs_left.clear();
        }
        let hash = self.free_runs_left.hasher().hash_one(line);
        self.free_runs_left.entry(hash).or_insert(FREE_RUNS)
    }
}
