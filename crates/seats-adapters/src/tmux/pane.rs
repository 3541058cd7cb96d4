//! Looking at one pane, and typing into it. Everything here blocks.

#[cfg(test)]
pub(crate) mod fuzz;

use std::io;

use seats_core::Exit;

use super::client::{Client, quote};
use super::interface::Key;
use super::screen::Screen;

/// The title comes last, since it may hold anything.
const FACTS: &str = "#{pane_id} #{pane_pid} #{cursor_x} #{cursor_y} #{history_size} \
    #{pane_in_mode} #{pane_synchronized} #{pane_dead} #{pane_dead_status} #{pane_dead_signal} \
    #{pane_title}";

/// A pane, known by its id. tmux would take a name for a prefix of another session's.
#[derive(Debug, Clone)]
pub(super) struct Pane {
    pub(super) client: Client,
    id: String,
}

/// A pane's screen, and what tmux knows besides.
#[derive(Debug, Default)]
pub(super) struct Look {
    pub(super) screen: Screen,
    /// Copy mode or the like would take the keys.
    pub(super) is_in_mode: bool,
    /// Keys would go to the window's other panes too.
    pub(super) is_synchronized: bool,
    /// The program has exited, and the pane is still shown.
    pub(super) exit: Option<Exit>,
}

impl Pane {
    /// `None` unless `id` is a pane's id, such as `%3`.
    pub(super) fn new(client: Client, id: &str) -> Option<Self> {
        let number = id.strip_prefix('%')?;
        let is_id = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
        is_id.then(|| Self { client, id: id.to_owned() })
    }

    pub(super) fn attach_command(&self) -> String {
        let Client { bin, socket } = &self.client;
        format!("{} -S {} attach -t {}", quote(bin), quote(socket), self.id)
    }

    pub(super) fn look(&self) -> io::Result<Look> {
        let id = &self.id;
        let words =
            ["display-message", "-p", "-t", id, FACTS, ";", "capture-pane", "-ep", "-t", id];
        let answer = self.client.run(&words)?;
        self.parse(&answer).ok_or_else(|| io::Error::other(format!("can't find pane: {id}")))
    }

    #[cfg(target_os = "linux")]
    pub(super) fn tty(&self) -> io::Result<std::path::PathBuf> {
        let answer = self.client.run(&["display-message", "-p", "-t", &self.id, "#{pane_tty}"])?;
        Ok(answer.trim().into())
    }

    pub(super) fn leave_mode(&self) -> io::Result<()> {
        self.client.run(&["copy-mode", "-q", "-t", &self.id]).map(drop)
    }

    pub(super) fn press(&self, keys: &[Key]) -> io::Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let words = ["copy-mode", "-q", "-t", &self.id, ";", "send-keys", "-t", &self.id];
        self.client.run(&[&words, keys].concat()).map(drop)
    }

    /// Pastes text, in brackets if the program has asked for them.
    pub(super) fn paste(&self, text: &str) -> io::Result<()> {
        let (id, buffer) = (&self.id, format!("seats-{}", uuid::Uuid::now_v7()));
        let paste = format!("copy-mode -q -t {id} ; paste-buffer -d -p -b {buffer} -t {id}");
        let discard = format!("delete-buffer -b {buffer}");
        // Pasting into a dead pane crashes some servers, and only the server can rule that out.
        let load = ["load-buffer", "-b", &buffer, "-", ";"];
        let unless_dead = ["if-shell", "-F", "-t", id, "#{pane_dead}", &discard, &paste];
        self.client.feed(&[&load[..], &unless_dead].concat(), text).map(drop)
    }

    /// tmux can miss a pane's exit status until another of its children ends.
    pub(super) fn collect_status(&self) -> io::Result<()> {
        self.client.run(&["run-shell", "true"]).map(drop)
    }

    pub(super) fn kill(&self) -> io::Result<()> {
        self.client.run(&["kill-pane", "-t", &self.id]).map(drop)
    }

    fn parse(&self, answer: &str) -> Option<Look> {
        let mut lines = answer.lines();
        let facts: Vec<_> = lines.next()?.splitn(11, ' ').collect();
        let [id, pid, x, y, history, in_mode, synchronized, dead, code, signal, title] = facts[..]
        else {
            return None;
        };
        let (rows, dim): (_, Vec<_>) = lines.map(unstyle).unzip();
        let screen = Screen {
            rows,
            is_dim_at_cursor: dim.get(y.parse::<usize>().ok()?) == Some(&true),
            cursor_x: x.parse().ok()?,
            cursor_y: y.parse().ok()?,
            scrolled: history.parse().ok()?,
            title: title.to_owned(),
            pid: pid.parse().ok()?,
        };
        let exit = Exit { code: code.parse().ok(), signal: signal.parse().ok() };
        (id == self.id).then(|| Look {
            screen,
            is_in_mode: in_mode != "0",
            is_synchronized: synchronized == "1",
            exit: (dead == "1").then_some(exit),
        })
    }
}

/// A captured row without its escape sequences, and whether any of them turns dim text on.
fn unstyle(row: &str) -> (String, bool) {
    let mut parts = row.split('\x1b');
    let (mut text, mut is_dim) = (parts.next().unwrap_or_default().to_owned(), false);
    for part in parts {
        if let Some((style, rest)) = part.strip_prefix('[').and_then(|part| part.split_once('m')) {
            // From 38, 48 or 58 on, the numbers are a colour's.
            let mut codes = style.split(';').take_while(|code| !["38", "48", "58"].contains(code));
            is_dim |= codes.any(|code| code == "2");
            text += rest;
        } else if let Some(after_link) = part.strip_prefix('\\') {
            text += after_link;
        }
    }
    text.retain(|c| !c.is_control());
    text.truncate(text.trim_end_matches(' ').len());
    (text, is_dim)
}
