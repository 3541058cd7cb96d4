//! Parses what `/proc` says of a thread's state and a process's name.

use super::super::process::Signals;
use super::files::base_name;

/// The kernel cuts a name at this many bytes.
const LONGEST_NAME: usize = 15;

pub(super) struct ThreadStat {
    pub(super) name: String,
    pub(super) state: char,
    /// Whether it has a terminal, and another process group is in that terminal's foreground.
    pub(super) is_in_background: bool,
    /// Only the first 31 signals.
    pub(super) caught: Signals,
}

impl ThreadStat {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (name, fields) = line.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = fields.split_ascii_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3).copied();
        Some(Self {
            name: name.to_owned(),
            state: field(3)?.parse().ok()?,
            is_in_background: ![field(5)?, "-1"].contains(&field(8)?),
            caught: Signals(field(34)?.parse().ok()?),
        })
    }
}

/// From the main thread's name, the executable's, and a command line with its zero bytes.
pub(super) fn name_and_arguments(thread: &str, program: &str, line: &str) -> (String, Vec<String>) {
    // A program that gives itself a title, such as `npm run dev`, writes it over both.
    let is_titled = thread.contains(' ') && line.starts_with(thread);
    let words =
        || line.split(|it| it == '\0' || is_titled && it == ' ').filter(|it| !it.is_empty());
    let name = match thread.split(' ').next().unwrap_or(thread) {
        // As Node names it, from version 24.
        "" | "MainThread" | "node-MainThread" => program,
        // It was run through a descriptor.
        name if name.parse::<u32>().is_ok() => program,
        name if name.len() < LONGEST_NAME => name,
        cut => words().take(2).map(base_name).find(|it| it.starts_with(cut)).unwrap_or(cut),
    };
    // A script's name follows its interpreter's.
    let is_script = words().next().is_some_and(|first| base_name(first) != name)
        && words().nth(1).is_some_and(|second| base_name(second) == name);
    (name.to_owned(), words().skip(1 + usize::from(is_script)).map(str::to_owned).collect())
}
