//! Who has yet to get the outcome, and how long the server stays for them.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// For a tab that is out of reach when the session ends.
pub(super) const WAIT_FOR_TAB: Duration = Duration::from_secs(60);
const WAIT_FOR_PROGRAM: Duration = Duration::from_secs(10);
/// A tab that leaves may be reloading.
const WAIT_AFTER_LEAVING: Duration = Duration::from_secs(3);

/// With this many yet to leave, the server stays its longest anyway.
const MOST_READERS: usize = 256;

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Reader {
    /// One load of the page. It says when it has the outcome, since an answer can be lost.
    Tab(u64),
    /// Whatever reads `/transcript` for this operator.
    Program(String),
}

#[derive(Default)]
pub(super) struct Readers(watch::Sender<Present>);

#[derive(Default)]
struct Present {
    /// How long after the end each is waited for.
    waits: HashMap<Reader, Duration>,
    last_tab_left: Option<Instant>,
}

impl Readers {
    pub(super) fn arrive(&self, reader: Reader) {
        let wait = if matches!(reader, Reader::Tab(_)) { WAIT_FOR_TAB } else { WAIT_FOR_PROGRAM };
        self.0.send_if_modified(|present| {
            present.waits.len() < MOST_READERS && present.waits.insert(reader, wait).is_none()
        });
    }

    pub(super) fn leave(&self, reader: &Reader) {
        self.0.send_modify(|present| {
            if present.waits.remove(reader).is_some() && matches!(reader, Reader::Tab(_)) {
                present.last_tab_left = Some(Instant::now());
            }
        });
    }

    /// Call it when the session ends. It completes once nobody is left to wait for.
    pub(super) async fn until_gone(&self) {
        let (ended, mut present) = (Instant::now(), self.0.subscribe());
        loop {
            let deadline = present.borrow_and_update().deadline(ended);
            if Instant::now() >= deadline {
                return;
            }
            timeout_at(deadline, present.changed()).await.ok();
        }
    }
}

impl Present {
    fn deadline(&self, ended: Instant) -> Instant {
        let for_reload = self.last_tab_left.map(|left| left + WAIT_AFTER_LEAVING);
        let latest = self.waits.values().map(|&wait| ended + wait).chain(for_reload).max();
        latest.unwrap_or(ended).min(ended + WAIT_FOR_TAB)
    }
}

#[tokio::test(start_paused = true)]
async fn the_server_stays_for_each_reader_but_not_for_ever() {
    use Reader::{Program, Tab};
    // Who is there at the end, and how long the server stays if tab 1 leaves after 13 s.
    let cases = [
        (vec![], 0),
        (vec![Program("ada".into())], 10),
        (vec![Tab(1)], 16),
        (vec![Tab(1), Tab(2)], 60),
    ];
    for (present, expected) in cases {
        let (readers, ended) = (Readers::default(), Instant::now());
        present.into_iter().for_each(|reader| readers.arrive(reader));
        let leave = async {
            tokio::time::sleep(Duration::from_secs(13)).await;
            readers.leave(&Tab(1));
        };
        let stay = async {
            readers.until_gone().await;
            ended.elapsed().as_secs()
        };
        assert_eq!(tokio::join!(stay, leave).0, expected);
    }
}
