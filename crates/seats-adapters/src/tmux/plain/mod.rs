//! Any program in a pane. It has no signals of its own, so the terminal has to do.

#[cfg(test)]
mod fuzz;
mod novelty;
mod printout;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use seats_core::{
    Attempt, Event, Exit, Failure, FailureKind, Task, ToolCall, ToolKind, async_trait,
};

use self::novelty::Novelty;
use self::printout::Printout;
use super::agent::RunsInPane;
use super::interface::{Interface, Key, View, legible};
use super::screen::Screen;
use crate::codec::{Output, output_suffix};
use crate::command::Command;
use crate::program::Program;

const CALL_ID: &str = "command";

/// Ctrl-D: passes on an unfinished line, and is the end of input after a finished one.
const END_OF_INPUT: char = '\x04';

/// A terminal drops what a line has beyond 4095 bytes, unless it is passed on in parts.
const PART_BYTES: usize = 1000;

struct Plain {
    name: String,
    /// Only a launched program has one: a user's pane may be piped elsewhere already.
    printout: Option<Printout>,
    novelty: Novelty,
    has_started: bool,
    /// The line that is being delivered, and whether it has been seen at the cursor.
    typing: Option<(String, bool)>,
    submissions: u64,
}

#[async_trait]
impl RunsInPane for Command {
    async fn program(&self, _: &Task) -> Result<Program, Failure> {
        Ok(self.program.clone())
    }

    fn interface(&self, _: &Attempt) -> Box<dyn Interface> {
        Box::new(Plain::new(&self.program))
    }
}

impl Plain {
    fn new(program: &Program) -> Self {
        let name = Path::new(&program.bin).file_name().unwrap_or_default();
        Self {
            name: name.to_string_lossy().into_owned(),
            printout: None,
            novelty: Novelty::default(),
            has_started: false,
            typing: None,
            submissions: 0,
        }
    }

    fn begin(&mut self, out: &mut Output) {
        if !std::mem::replace(&mut self.has_started, true) {
            out.emit(Event::TurnStarted);
            out.emit(Event::ToolStarted(ToolCall::new(CALL_ID, ToolKind::Command, &self.name)));
        }
    }

    fn report_output(&mut self, out: &mut Output) {
        let text = self.printout.as_mut().map(Printout::take_new_lines).unwrap_or_default();
        out.emit(Event::ToolOutput { id: CALL_ID.to_owned(), text });
    }

    /// Whether the line that is being delivered ends at the cursor.
    fn is_at_cursor(&self, screen: &Screen) -> bool {
        let so_far = screen.rows.get(..=screen.cursor_y).unwrap_or_default();
        let is_ours = |(line, _): &(String, _)| legible(&so_far.concat()).ends_with(&legible(line));
        !cursor_row(screen).is_empty() && self.typing.as_ref().is_some_and(is_ours)
    }
}

impl Interface for Plain {
    fn launch(&mut self, users: &[OsString], _: &Path) -> io::Result<Vec<OsString>> {
        self.printout = Some(Printout::default());
        Ok(users.to_vec())
    }

    fn attach(&mut self, screen: &Screen) {
        self.novelty.is_new(screen);
    }

    fn printed(&mut self, bytes: &[u8]) {
        if let Some(printout) = &mut self.printout {
            printout.push(bytes);
        }
    }

    fn replies_with_output(&self) -> bool {
        true
    }

    fn as_input(&mut self, prompt: &str) -> Option<String> {
        let mut input = String::new();
        for line in prompt.lines() {
            self.printout.as_mut()?.expect_echo(line);
            let mut part_began = input.len();
            for character in line.chars() {
                if input.len() - part_began >= PART_BYTES {
                    input.push(END_OF_INPUT);
                    part_began = input.len();
                }
                input.push(character);
            }
            input.push('\n');
        }
        input.push(END_OF_INPUT);
        Some(input)
    }

    fn observe(&mut self, screen: &Screen, out: &mut Output) {
        self.begin(out);
        let has_printed = self.printout.as_ref().is_some_and(Printout::has_new_lines);
        let (is_new, is_at_cursor) = (self.novelty.is_new(screen), self.is_at_cursor(screen));
        // The echo of what seats types is not the program's work.
        let may_be_echo = is_at_cursor || matches!(self.typing, Some((_, true)));
        if is_new && !may_be_echo || has_printed && (may_be_echo || self.novelty.is_fresh()) {
            self.report_output(out);
        }
        match &mut self.typing {
            Some((_, was_seen)) if is_at_cursor => *was_seen = true,
            Some((_, true)) => (self.typing, self.submissions) = (None, self.submissions + 1),
            _ => {}
        }
    }

    fn expect(&mut self, message: &str) {
        let line = one_line(message);
        if let Some(printout) = &mut self.printout {
            printout.expect_echo(&line);
        }
        self.typing = Some((line, false));
    }

    fn view(&self, screen: &Screen) -> View {
        match (cursor_row(screen), &self.typing) {
            (_, Some((line, _))) if self.is_at_cursor(screen) => View::Input(line.clone()),
            ("", _) => {
                let above = screen.rows.iter().take(screen.cursor_y).next_back();
                match above.filter(|row| offers_a_choice(row)) {
                    Some(question) => View::Dialog(question.trim().to_owned()),
                    None => View::Input(String::new()),
                }
            }
            (row, _) if offers_a_choice(row) || row.ends_with(['?', ':']) => {
                View::Dialog(row.to_owned())
            }
            (row, _) if row.ends_with(['$', '#', '>', '❯']) => View::Input(String::new()),
            (row, _) => View::Input(row.to_owned()),
        }
    }

    fn pieces(&self, message: &str) -> Vec<String> {
        vec![one_line(message)]
    }

    fn shows(&self, typed: &str, message: &str) -> bool {
        !typed.is_empty() && typed == one_line(message)
    }

    fn submissions(&self) -> u64 {
        self.submissions
    }

    /// Ctrl-C would end the program, so an interrupt is only its line.
    fn interrupt(&mut self, _: &mut Output) -> &'static [Key] {
        &[]
    }

    fn exited(&mut self, exit: Exit, screen: &Screen, out: &mut Output) {
        self.begin(out);
        let reply = self.printout.as_mut().map_or_else(|| screen.text(), Printout::finish);
        self.report_output(out);
        if exit.code != Some(0) {
            out.emit(Event::ToolFailed { id: CALL_ID.to_owned() });
        }
        out.emit(Event::ToolFinished { id: CALL_ID.to_owned(), output: exit.to_string() });
        if exit.code == Some(0) {
            return out.emit(Event::Finished { reply });
        }
        let detail = format!("`{}` ended with {exit}{}", self.name, output_suffix(&reply));
        out.fail(FailureKind::Exited, detail);
    }
}

fn cursor_row(screen: &Screen) -> &str {
    screen.rows.get(screen.cursor_y).map_or("", |row| row.trim())
}

fn offers_a_choice(row: &str) -> bool {
    let row = row.to_lowercase();
    ["[y/n", "(y/n", "[yes/no", "(yes/no"].iter().any(|choice| row.contains(choice))
}

/// A newline would be an Enter, and a tab may ask for completion.
fn one_line(message: &str) -> String {
    message.trim().replace(['\n', '\t'], " ")
}
