//! Keeps what a new process needs to load or resume a session.
//!
//! Each session has a private folder, with `state.json`, a lock, and its history as updates. A full
//! `history.jsonl` replaces `earlier.jsonl`, so the oldest updates go first.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use seats_core::{Effort, unblock};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::acp::wire::Update;

const VERSION: u64 = 1;
const MOST_SESSIONS: usize = 1000;
const FILE_BYTES: u64 = 1 << 20;

/// A client that restarts its agent may be quicker than the old process's end.
const LOCK_TRIES: usize = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(100);

const STATE: &str = "state.json";
const LOCK: &str = "lock";
const HISTORY: &str = "history.jsonl";
const EARLIER: &str = "earlier.jsonl";

/// Where a session stands.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The name of the agent that holds the conversation.
    pub(super) agent: String,
    pub(super) conversation_id: Option<String>,
    pub(super) is_handed_off: bool,
    /// Until then, the agent may have saved nothing.
    pub(super) has_answered: bool,
    pub(super) effort: Option<Effort>,
    pub(super) cost_usd: Option<f64>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum OpenError {
    #[error("it is not stored")]
    Missing,
    #[error("it is open in another process or connection; close it there first")]
    InUse,
    #[error("it was stored in version {0} of the format; use a later seats")]
    Later(u64),
    #[error("its state is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// One session's folder, which stays locked while a clone lives.
#[derive(Clone)]
pub(super) struct Stored {
    folder: PathBuf,
    _lock: Arc<File>,
}

impl Stored {
    pub(super) async fn create(store: &Path, id: &str, state: &State) -> io::Result<Self> {
        let (store, folder) = (store.to_owned(), store.join(id));
        let create = move || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let lock = private().create(true).open(folder.join(LOCK))?;
            lock.try_lock()?;
            remove_oldest(&store, MOST_SESSIONS)?;
            io::Result::Ok(Self { folder, _lock: Arc::new(lock) })
        };
        let stored = unblock(create).await??;
        stored.save(state).await?;
        Ok(stored)
    }

    pub(super) async fn open(store: &Path, id: &str) -> Result<(Self, State), OpenError> {
        for _ in 0..LOCK_TRIES {
            let folder = store.join(id);
            match unblock(move || Self::try_open(folder)).await? {
                Err(OpenError::InUse) => tokio::time::sleep(LOCK_PAUSE).await,
                Err(OpenError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                    return Err(OpenError::Missing);
                }
                opened => return opened,
            }
        }
        Err(OpenError::InUse)
    }

    fn try_open(folder: PathBuf) -> Result<(Self, State), OpenError> {
        let lock = private().open(folder.join(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        let state: Value = serde_json::from_slice(&read(&folder.join(STATE))?)?;
        match u64::deserialize(&state["v"])? {
            VERSION => Ok((Self { folder, _lock: Arc::new(lock) }, State::deserialize(state)?)),
            version => Err(OpenError::Later(version)),
        }
    }

    pub(super) async fn save(&self, state: &State) -> io::Result<()> {
        let (stored, mut state) = (self.clone(), serde_json::to_value(state)?);
        state["v"] = VERSION.into();
        let save = move || {
            let next = stored.folder.join("state.next");
            let mut file = private().create(true).truncate(true).open(&next)?;
            file.write_all(state.to_string().as_bytes())?;
            fs::rename(next, stored.folder.join(STATE))
        };
        unblock(save).await?
    }

    /// Adds to the history, unless the update alone would fill a file.
    pub(super) async fn append(&self, update: &Update) -> io::Result<()> {
        let (stored, line) = (self.clone(), serde_json::to_string(update)? + "\n");
        if line.len() as u64 >= FILE_BYTES {
            return Ok(());
        }
        let append = move || {
            let path = stored.folder.join(HISTORY);
            if fs::metadata(&path).is_ok_and(|it| it.len() + line.len() as u64 >= FILE_BYTES) {
                fs::rename(&path, stored.folder.join(EARLIER))?;
            }
            let mut file = private().create(true).read(true).append(true).open(path)?;
            // A process that was killed may have left half a line.
            let mut last = [b'\n'];
            file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
            file.write_all(if last == *b"\n" { b"" } else { b"\n" })?;
            file.write_all(line.as_bytes())
        };
        unblock(append).await?
    }

    /// A damaged line is left out.
    pub(super) async fn history(&self) -> io::Result<Vec<Update>> {
        let folder = self.folder.clone();
        let history = move || {
            let mut updates = Vec::new();
            for name in [EARLIER, HISTORY] {
                let bytes = match read(&folder.join(name)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    bytes => bytes?,
                };
                updates.extend(bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice));
            }
            updates.retain(|update| *update != Update::Other);
            Ok(updates)
        };
        unblock(history).await?
    }
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Keeps the `most` that were used last, and any that is open.
fn remove_oldest(store: &Path, most: usize) -> io::Result<()> {
    let is_session = |entry: &fs::DirEntry| {
        entry.file_name().to_str().is_some_and(|name| Uuid::try_parse(name).is_ok())
    };
    let mut sessions: Vec<_> = fs::read_dir(store)?.flatten().filter(is_session).collect();
    let excess = sessions.len().saturating_sub(most);
    if excess > 0 {
        // Each save renames a file in the folder, which dates it.
        sessions.sort_by_cached_key(|entry| entry.metadata().and_then(|it| it.modified()).ok());
    }
    for folder in sessions[..excess].iter().map(fs::DirEntry::path) {
        let lock = File::open(folder.join(LOCK));
        if lock.as_ref().is_ok_and(|lock| lock.try_lock().is_ok()) {
            fs::remove_dir_all(folder).ok();
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_sessions_that_were_used_longest_ago_go_first_unless_they_are_open() {
    let store = tempfile::tempdir().unwrap();
    let ids = [(); 4].map(|()| Uuid::now_v7().to_string());
    let mut open = Vec::new();
    for (id, age) in ids.iter().zip([4, 1, 3, 2]) {
        open.push(Stored::create(store.path(), id, &State::default()).await.unwrap());
        let used = std::time::SystemTime::now() - Duration::from_secs(60 * age);
        File::open(store.path().join(id)).unwrap().set_modified(used).unwrap();
    }
    open.truncate(1);
    remove_oldest(store.path(), 2).unwrap();
    assert_eq!(ids.map(|id| store.path().join(id).exists()), [true, true, false, true]);
}
