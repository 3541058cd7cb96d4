//! A sink gets every line or is said to have failed, and never harms the run.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use seats_core::transcript::{self, Item, JsonLines, Line, Sink};
use seats_core::{Event, RunEvent, ToolKind, Warning, async_trait};
use seats_testkit::{Script, Scripted};
use tokio::time::{Instant, sleep};

use crate::support::*;

const LOST: [Warning; 1] = [Warning::TranscriptIncomplete];

/// Takes this long over each line, and counts the lines.
struct Slow(Duration, AtomicUsize);

#[async_trait]
impl Sink for Slow {
    async fn write(&self, line: Line) -> io::Result<()> {
        sleep(self.0).await;
        let written = self.1.fetch_add(1, Relaxed);
        assert_eq!(line.seq, written as u64 + 1);
        Ok(())
    }
}

fn slow(pause: Duration) -> Arc<Slow> {
    Arc::new(Slow(pause, AtomicUsize::new(0)))
}

fn chunk() -> Event {
    Event::ToolOutput { id: "1".into(), text: "x".repeat(32 << 10) }
}

#[tokio::test(start_paused = true)]
async fn a_slow_sink_holds_back_a_flood_and_loses_nothing() {
    let flood = std::iter::repeat_n(chunk(), 300);
    let script = calling(ToolKind::Command).events(flood).events([finished("1"), done()]);
    let sink = slow(secs(5));
    let run = run(&Scripted::new(script)).sink(Arc::clone(&sink));
    let mut lead = 0;
    let watch = run.handle().transcript().for_each(|line| {
        lead = lead.max(line.seq.saturating_sub(sink.1.load(Relaxed) as u64));
        std::future::ready(())
    });
    let (record, ()) = tokio::join!(run.supervise(), watch);

    assert_eq!((end(&record).0, &record.warnings[..]), ("ok", &[][..]));
    assert!(sink.1.load(Relaxed) > 300 && (90..150).contains(&lead), "{lead}");
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_is_behind_postpones_no_deadline() {
    let script = calling(ToolKind::Command).every(Duration::ZERO, chunk());
    let run = run(&Scripted::new(script)).policy(policy().timeout(secs(50))).sink(slow(secs(20)));
    let record = run.supervise().await;
    assert_eq!((end(&record), record.warnings.len()), (("timeout", 50), 0));
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_hangs_is_given_up_and_the_others_are_told() {
    let flood = std::iter::repeat_n(chunk(), 200);
    let script = calling(ToolKind::Command).events(flood).events([finished("1"), done()]);
    let (record, lines) = transcribed(run(&Scripted::new(script)).sink(slow(secs(99_999)))).await;

    assert_eq!((end(&record), &record.warnings[..]), (("ok", 30), &LOST[..]));
    assert_eq!(lines.last().unwrap().item, Item::Record { record: Box::new(record) });
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_fails_or_panics_costs_only_a_warning() {
    let agent = Scripted::new(Script::new().reply("done"));
    let gone = run(&agent).sink(tokio::sync::mpsc::channel(1).0);
    let panics = run(&agent).sink(Slow(Duration::ZERO, AtomicUsize::new(7)));
    for (run, why) in [(gone, "the receiver is gone"), (panics, "it panicked")] {
        let (record, events) = watched(run).await;
        assert_eq!((end(&record), &record.warnings[..]), (("ok", 0), &LOST[..]));
        assert!(
            matches!(events.last(), Some(RunEvent::Warned { detail, .. }) if detail.contains(why))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_record_stays_last_if_a_sink_fails_on_it() {
    struct Picky;

    #[async_trait]
    impl Sink for Picky {
        async fn write(&self, line: Line) -> io::Result<()> {
            let is_record = matches!(line.item, Item::Record { .. });
            if is_record { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        }
    }

    let (record, lines) =
        transcribed(run(&Scripted::new(Script::new().reply("a"))).sink(Picky)).await;
    assert_eq!(record.warnings, LOST);
    assert!(matches!(lines.last().unwrap().item, Item::Record { .. }));
}

#[tokio::test(start_paused = true)]
async fn a_kill_does_not_wait_for_a_sink() {
    let run = run(&Scripted::new(turn().hang())).sink(slow(secs(20)));
    let (handle, began) = (run.handle(), Instant::now());
    let kill = async {
        sleep(secs(1)).await;
        handle.kill();
    };
    let (record, ()) = tokio::join!(run.supervise(), kill);
    assert_eq!((began.elapsed().as_secs(), &record.warnings[..]), (1, &LOST[..]));
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_file_is_private_and_a_torn_line_spoils_no_later_run() {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let (path, agent) = (folder.path().join("t.jsonl"), Scripted::new(Script::new().reply("done")));
    let mut records = Vec::new();
    for _ in 0..2 {
        let file = JsonLines::append(&path).await.unwrap();
        records.push(run(&agent).sink(file).supervise().await);
        let mut file = std::fs::OpenOptions::new().append(true).open(&path).unwrap();
        file.write_all(br#"{"v":1,"se"#).unwrap();
    }

    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let read: Vec<_> = transcript::read(std::fs::File::open(&path).unwrap()).collect();
    assert_eq!(read.iter().filter(|line| line.is_err()).count(), 2);
    let stored = read.into_iter().flatten().filter_map(|line| match line.item {
        Item::Record { record } => Some(*record),
        _ => None,
    });
    assert_eq!(stored.collect::<Vec<_>>(), records);
}
