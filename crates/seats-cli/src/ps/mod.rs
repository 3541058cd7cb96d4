//! `seats ps`.

mod cells;
mod detail;
mod read;
mod table;
mod watch;

use std::io;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use seats_core::live_runs::{LiveRun, RunList};

use self::cells::plain;
use crate::console;
use crate::mistake::Mistake;

const UNREADABLE: u8 = 1;

#[derive(Args)]
pub(crate) struct Options {
    /// Show this run, and why it is quiet: its seat, its id or a part of that
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    run: Option<String>,
    /// Print an array of objects; with --watch, one on each line
    #[arg(long)]
    json: bool,
    /// Show the list again every second, until Ctrl-C
    #[arg(long, conflicts_with = "run")]
    watch: bool,
    /// Take the lost runs off the list, or only RUN
    #[arg(long, conflicts_with_all = ["json", "watch"])]
    clear: bool,
}

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    let list = RunList::in_state_folder().ok_or("there is no home folder; set XDG_STATE_HOME")?;
    let done = match &options.run {
        None if options.watch => watch::watch(&list, options.json).await,
        None if options.clear => clear_all(&list).await,
        None => show_all(&list, options.json).await,
        Some(name) => match read::read(&list).await {
            Ok(all) if options.clear => clear(&list, lost(choose(all.runs, name)?)?).await,
            Ok(all) => detail::show(&list, choose(all.runs, name)?, options.json).await,
            Err(error) => Err(error),
        },
    };
    Ok(done.inspect_err(|error| console::say(error)).unwrap_or(UNREADABLE))
}

async fn show_all(list: &RunList, as_json: bool) -> io::Result<u8> {
    let all = read::read(list).await?;
    table::skipped(&all).iter().for_each(console::say);
    console::print(&if as_json { read::json(&all.runs)? } else { table::table(&all.runs) })?;
    Ok(0)
}

async fn clear_all(list: &RunList) -> io::Result<u8> {
    let count = list.clear_all().await.map_err(|error| read::in_folder(list, &error))?;
    console::say(format_args!("lost runs cleared: {count}"));
    Ok(0)
}

async fn clear(list: &RunList, run: LiveRun) -> io::Result<u8> {
    list.clear(&run.run_id).await.map_err(|error| read::in_folder(list, &error))?;
    console::say(format_args!("cleared {}", run.run_id));
    Ok(0)
}

fn lost(run: LiveRun) -> Result<LiveRun, String> {
    match run.is_lost() {
        true => Ok(run),
        false => Err(format!("that run is not lost; its host is process {}", run.host_pid)),
    }
}

/// A seat comes first, since a short name such as `a` is a part of most ids.
fn choose(mut runs: Vec<LiveRun>, name: &str) -> Result<LiveRun, String> {
    const MOST_NAMED: usize = 10;
    let is_seat = runs.iter().any(|run| run.seat == name);
    let part = name.to_ascii_lowercase();
    runs.retain(|run| if is_seat { run.seat == name } else { run.run_id.contains(&part) });
    if runs.len() > 1 {
        let ids: Vec<_> = runs.iter().take(MOST_NAMED).map(cells::short_id).collect();
        let (count, ids) = (runs.len(), ids.join(", "));
        return Err(format!("`{}` fits {count} runs; give an id, such as {ids}", plain(name)));
    }
    runs.pop().ok_or(format!("no run is called `{}`; it may have ended", plain(name)))
}
