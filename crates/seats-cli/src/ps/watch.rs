//! The list, shown again and again.

use std::io;
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};
use seats_core::live_runs::{RunList, Snapshot};
use seats_core::{FailureKind, unblock};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::{read, table};
use crate::console::{self, Screen};
use crate::run::Signals;

const REFRESH: Duration = Duration::from_secs(1);

/// How long a paused terminal can keep the command from ending.
const LAST_WRITE: Duration = Duration::from_secs(1);

pub(super) async fn watch(list: &RunList, as_json: bool) -> io::Result<u8> {
    let (mut signals, mut quit) = (Signals::new()?, signal(SignalKind::quit())?);
    let fills_the_screen = !as_json && Screen::is_available();
    let showing =
        async { if fills_the_screen { draw(list).await } else { print(list, as_json).await } };
    let ended = tokio::select! {
        ended = showing => console::unless_reader_left(ended).map(|()| 0),
        () = signals.next() => Ok(FailureKind::Cancelled.exit_code()),
        _ = quit.recv() => Ok(FailureKind::Cancelled.exit_code()),
    };
    if fills_the_screen {
        timeout(LAST_WRITE, unblock(Screen::leave)).await.ok();
    }
    ended
}

/// For a pipe or a file: one list after another.
async fn print(list: &RunList, as_json: bool) -> io::Result<()> {
    loop {
        let all = read::read(list).await?;
        let text = if as_json { read::json(&all.runs)? } else { page(&all) + "\n" };
        unblock(move || console::deliver(&text)).await??;
        sleep(REFRESH).await;
    }
}

async fn draw(list: &RunList) -> io::Result<()> {
    let mut resized = signal(SignalKind::window_change())?;
    let mut suspended = signal(SignalKind::from_raw(Signal::TSTP.as_raw()))?;
    unblock(Screen::enter).await??;
    loop {
        let text = fitted(&page(&read::read(list).await?), Screen::height().unwrap_or(usize::MAX));
        unblock(move || Screen::draw(&text)).await??;
        tokio::select! {
            () = sleep(REFRESH) => {}
            _ = resized.recv() => {}
            _ = suspended.recv() => {
                // The shell gets its own screen back for as long as this process is stopped.
                unblock(Screen::leave).await??;
                kill_process(getpid(), Signal::STOP)?;
                unblock(Screen::enter).await??;
            }
        }
    }
}

fn page(all: &Snapshot) -> String {
    table::table(&all.runs) + &table::skipped(all).map(|it| it + "\n").unwrap_or_default()
}

/// The lines that fit, with the last row left for the cursor.
fn fitted(text: &str, height: usize) -> String {
    let (count, room) = (text.lines().count(), height.saturating_sub(1));
    if count <= room {
        return text.to_owned();
    }
    let shown = room.saturating_sub(1);
    let lines: String = text.split_inclusive('\n').take(shown).collect();
    format!("{lines}and {} more lines\n", count - shown)
}
