//! What a terminal is told of a pass as it goes on.

use std::io;
use std::time::Duration;

use seats_core::Diagnosis;
use seats_core::session::{Chat, ChatStage, ChatStatus, EndedBy, Entry, Page};

use super::terminal::inert_lines;
use crate::{console, diagnosis};

#[derive(Default)]
pub(super) struct Narrator {
    pub(super) is_session: bool,
    pub(super) applies: bool,
    /// Whether a person types on stdin, rather than a program writing to it.
    pub(super) is_interactive: bool,
}

enum Line {
    /// Part of the conversation, for stdout.
    Said(String),
    /// From seats itself, for stderr.
    Note(String),
    /// Why a turn failed, also for stderr.
    Diagnosis(Box<Diagnosis>),
}

impl Narrator {
    /// Prints until the pass is over.
    pub(super) async fn show(self, chat: Chat) -> io::Result<()> {
        self.follow(&chat, |line| match line {
            Line::Said(lines) => console::print(&lines),
            Line::Note(note) => {
                console::say(note);
                Ok(())
            }
            Line::Diagnosis(found) => {
                diagnosis::show(&found, true);
                Ok(())
            }
        })
        .await
    }

    async fn follow(
        &self,
        chat: &Chat,
        mut print: impl FnMut(Line) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut cursor, mut before) = (0, ChatStatus::default());
        loop {
            let (page, status) = chat.follow(cursor, before.revision).await;
            self.lines(&page, &before, &status).into_iter().try_for_each(&mut print)?;
            if page.is_over {
                return Ok(());
            }
            (cursor, before) = (page.cursor, status);
        }
    }

    fn lines(&self, page: &Page, before: &ChatStatus, now: &ChatStatus) -> Vec<Line> {
        let mut lines = Vec::new();
        if page.missed > 0 {
            lines.push(Line::Note(format!("{} entries are no longer kept", page.missed)));
        }
        let is_new_ending = self.is_session && before.ended_by.is_none();
        let mut ending = now.ended_by.as_ref().filter(|_| is_new_ending).map(ending);
        for entry in &page.entries {
            // One page may hold both the ending and what it led to.
            lines.extend(ending.take_if(|_| *entry == Entry::HandingBack));
            lines.extend(self.entry(entry));
        }
        lines.extend(ending);
        lines.extend(self.change(before, now).map(Line::Note));
        lines
    }

    fn entry(&self, entry: &Entry) -> Option<Line> {
        Some(match entry {
            Entry::Agent { text, .. } => Line::Said(inert_lines("agent| ", text)),
            // The name is on every line, so that no line can pass for another operator's.
            Entry::Operator { text, name: Some(name), .. } => {
                let label = format!("{name}: ");
                let text = text.strip_prefix(&label).unwrap_or(text);
                Line::Said(inert_lines(&format!("operator| {label}"), text))
            }
            // A terminal has echoed what was typed there.
            Entry::Operator { text, .. } if !self.is_interactive => {
                Line::Said(inert_lines("operator| ", text))
            }
            Entry::Terminal { attach, .. } => Line::Note(format!("to watch: {attach}")),
            Entry::Warned { warning, detail, .. } => Line::Note(match detail {
                Some(detail) => format!("warning: {warning}: {detail}"),
                None => format!("warning: {warning}"),
            }),
            Entry::ToolStopped { diagnosis, .. } => Line::Note(diagnosis::stopped_tool(diagnosis)),
            Entry::Diagnosed { diagnosis, .. } => Line::Diagnosis(diagnosis.clone()),
            Entry::HandingBack => Line::Note("asking for the handback".to_owned()),
            _ => return None,
        })
    }

    fn change(&self, before: &ChatStatus, now: &ChatStatus) -> Option<String> {
        if let (None, Some(EndedBy::Operator { name, .. })) =
            (&before.cancelled_by, &now.cancelled_by)
        {
            return Some(format!("{name} cancelled the session"));
        }
        let note = match (before.times_out_soon, now.times_out_soon, now.stage) {
            (false, true, _) => return now.idle_left.map(|left| self.idle_warning(left)),
            (true, false, _) if now.idle_left.is_some() => "the session stays open",
            _ if now.stage == before.stage => return None,
            (.., ChatStage::Queued) => "queued behind an earlier pass",
            (.., ChatStage::Working) if self.is_interactive => "the agent is working",
            _ => return None,
        };
        Some(note.to_owned())
    }

    fn idle_warning(&self, left: Duration) -> String {
        let left = left.as_secs_f64().ceil();
        let effect = if self.applies { "applies" } else { "previews" };
        format!(
            "the session is idle: in {left}s it ends and {effect} the agent's actions; \
             Enter keeps it open, and Ctrl-C cancels it"
        )
    }
}

fn ending(by: &EndedBy) -> Line {
    Line::Note(match by {
        EndedBy::Operator { name, .. } => format!("{name} ended the session"),
        EndedBy::IdleTimeout => "the session was idle for too long".to_owned(),
        _ => "the session is ending".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use seats_core::executor::{Executor, Mode};
    use seats_core::session::{PassRequest, Supervisor};
    use seats_core::{Capability, Event, Journal};
    use seats_testkit::{Script, Scripted};
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::supervise::terminal;

    #[tokio::test(start_paused = true)]
    async fn it_warns_before_the_idle_timeout_which_an_empty_line_restarts() {
        let turn = Script::new().event(Event::Conversation { id: "talk".into() }).reply("Ready.");
        let agent = Scripted::new(turn).with_capabilities([Capability::Resume]);
        let journal = Journal::in_memory().unwrap();
        let supervisor = Supervisor::new(journal.clone(), Executor::new(journal, Mode::Off), agent);
        let pass = supervisor.submit(PassRequest::session("")).await.unwrap();
        let (chat, began, mut notes) = (pass.chat(), Instant::now(), Vec::new());
        let narrator = Narrator { is_session: true, applies: true, ..Narrator::default() };
        let narrate = narrator.follow(&chat, |line| {
            if let Line::Note(note) = line {
                notes.push((began.elapsed().as_secs(), note));
            }
            Ok(())
        });
        let press_enter = async {
            sleep(Duration::from_secs(550)).await;
            terminal::send_lines(&chat, &b"\n"[..])
        };
        assert!(matches!(tokio::join!(pass.run(), narrate, press_enter), (Ok(_), Ok(()), Ok(_))));

        let warning = "in 60s it ends and applies";
        let expected =
            [(540, warning), (550, "stays open"), (1090, warning), (1150, "idle for too long")];
        for (index, (time, words)) in expected.into_iter().enumerate() {
            assert!(notes[index].0 == time && notes[index].1.contains(words), "{notes:?}");
        }
    }
}
