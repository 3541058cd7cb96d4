//! The prompt with which claude tells the model that a background task has ended.

use std::path::Path;

use super::file::read_up_to;
use crate::claude::items::{Items, TaskEnd};
use crate::codec::Output;

pub(super) const OPENING: &str = "<task-notification>";

/// A command that printed more ends with claude's summary.
const LARGEST_OUTPUT: u64 = 1 << 20;

pub(super) fn read(prompt: &str, items: &mut Items, out: &mut Output) {
    for notice in prompt.split(OPENING).skip(1) {
        let field = |name: &str| {
            let (_, rest) = notice.split_once(&format!("<{name}>"))?;
            Some(rest.split_once(&format!("</{name}>"))?.0)
        };
        let Some((call, status)) = field("tool-use-id").zip(field("status")) else { continue };
        let output = if items.is_background_command(call) {
            let file = field("output-file").map(Path::new).filter(|file| file.is_file());
            file.and_then(|file| read_up_to(file, LARGEST_OUTPUT).ok()?)
        } else {
            field("result").map(str::to_owned)
        };
        let summary = field("summary").unwrap_or_default().to_owned();
        items.task_ended(call, TaskEnd { status: status.to_owned(), summary, output }, out);
    }
}
