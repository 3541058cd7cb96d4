//! The operator's lines on stdin, which are read on a thread of their own.

use std::io::{self, BufRead, Read};
use std::thread;
use std::time::Duration;

use seats_core::session::{Chat, SessionError};
use seats_core::unblock;

use crate::console;

const END: &str = "/end";
const MOST_UNSENT: u64 = 8 << 20;
const WAIT_FOR_ROOM: Duration = Duration::from_millis(100);

/// Why no more lines are read.
pub(super) enum Last {
    EndCommand,
    EndOfInput,
}

/// Sends each line of stdin. The thread is left behind, since a read cannot be cancelled.
pub(super) async fn listen(chat: Chat, has_page: bool) {
    let sender = chat.clone();
    match unblock(move || send_lines(&sender, console::stdin())).await.flatten() {
        // Under a service manager there is no input, and the operators have yet to open the page.
        Ok(Last::EndOfInput) if has_page => {}
        Ok(Last::EndOfInput | Last::EndCommand) => chat.end(),
        Err(error) => {
            // The operator did not get to finish, so nothing has been decided.
            console::say(format_args!("could not read stdin: {error}"));
            chat.cancel();
        }
    }
}

pub(super) fn send_lines(chat: &Chat, input: impl BufRead) -> io::Result<Last> {
    let most = Chat::LONGEST_MESSAGE + "\r\n".len();
    let mut input = input.take(MOST_UNSENT);
    loop {
        let mut line = Vec::new();
        let length = input.by_ref().take(most as u64).read_until(b'\n', &mut line)?;
        // A terminal hands over whole lines, so this is all that shows of someone typing.
        if length > 0 {
            chat.keep_open();
        }
        let is_too_long = length == most && !line.ends_with(b"\n");
        if is_too_long {
            input.skip_until(b'\n')?;
        }
        match str::from_utf8(&line).map(str::trim) {
            _ if input.limit() == 0 => return Err(io::Error::other("8 MiB came with no message")),
            _ if is_too_long => {
                console::say(format_args!("not sent: {}", SessionError::BadMessage))
            }
            _ if length == 0 => return Ok(Last::EndOfInput),
            Ok(END) => return Ok(Last::EndCommand),
            Ok("") => {}
            Ok(message) => {
                send(chat, message);
                input.set_limit(MOST_UNSENT);
            }
            Err(_) => console::say("not sent: the line is not UTF-8"),
        }
    }
}

/// A pipe has its lines ready faster than the agent answers them, so they wait their turn.
fn send(chat: &Chat, message: &str) {
    loop {
        match chat.say(message) {
            Ok(()) => return,
            Err(SessionError::TooManyMessages) => thread::sleep(WAIT_FOR_ROOM),
            Err(error) => return console::say(format_args!("not sent: {error}")),
        }
    }
}

/// Every line has the prefix, and nothing in it can move the cursor or reorder the text.
pub(super) fn inert_lines(prefix: &str, text: &str) -> String {
    console::inert(text).lines().map(|line| format!("{prefix}{line}\n")).collect()
}
