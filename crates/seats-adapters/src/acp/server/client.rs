//! Writes to the client in bounded memory, and pairs its answers with the server's requests.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

use crate::acp::wire::{
    CANCEL_REQUEST, CancelRequest, Capabilities, Id, Message, RpcError, SessionUpdate, UPDATE,
    Update,
};

/// How much may wait in each lane. A longer message waits until it has its lane to itself.
const LANE_BYTES: u32 = 1 << 20;

/// Once the connection is ending, how long the client may leave each piece unread.
const LAST_PATIENCE: Duration = Duration::from_secs(2);
const PIECE_BYTES: usize = 64 << 10;

type Answer = Result<Value, RpcError>;

/// The way to the client. Once every clone is dropped, the [`Outbox`] ends.
#[derive(Clone)]
pub(super) struct Client(Arc<Shared>);

struct Shared {
    queue: mpsc::UnboundedSender<Outgoing>,
    sessions_lane: Arc<Semaphore>,
    /// Apart, so that a cancel is still read while a turn's updates have filled the other.
    readers_lane: Arc<Semaphore>,
    capabilities: OnceLock<Capabilities>,
    next_id: AtomicI64,
    asked: Mutex<HashMap<Id, oneshot::Sender<Answer>>>,
}

struct Outgoing {
    line: String,
    _room: Option<OwnedSemaphorePermit>,
    written: oneshot::Sender<()>,
}

/// The messages that have yet to be written. Dropping it lets every sender go on.
pub(super) struct Outbox(mpsc::UnboundedReceiver<Outgoing>);

impl Client {
    pub(super) fn new() -> (Self, Outbox) {
        let (queue, queued) = mpsc::unbounded_channel();
        let lane = || Arc::new(Semaphore::new(LANE_BYTES as usize));
        let (capabilities, next_id, asked) = Default::default();
        let (sessions_lane, readers_lane) = (lane(), lane());
        let shared = Shared { queue, sessions_lane, readers_lane, capabilities, next_id, asked };
        (Self(Arc::new(shared)), Outbox(queued))
    }

    pub(super) fn note_capabilities(&self, capabilities: Capabilities) {
        self.0.capabilities.set(capabilities).ok();
    }

    pub(super) fn offers(&self, path: &str) -> bool {
        self.0.capabilities.get().is_some_and(|capabilities| capabilities.offers(path))
    }

    /// For the task that reads the client's messages.
    pub(super) async fn reply(&self, message: Message) {
        drop(self.enqueue(&self.0.readers_lane, message).await);
    }

    pub(super) async fn update(&self, session_id: &str, update: Update) {
        let update = SessionUpdate { session_id: session_id.to_owned(), update };
        drop(self.enqueue(&self.0.sessions_lane, Message::notification(UPDATE, update)).await);
    }

    /// Says whether the response was written.
    pub(super) async fn respond(&self, id: Id, outcome: Answer) -> bool {
        let response = Message::Response { id: Some(id), outcome };
        self.enqueue(&self.0.sessions_lane, response).await.await.is_ok()
    }

    /// The client's result, unless it gives an error. Dropping the future withdraws the request.
    pub(super) async fn ask(&self, method: &str, params: impl Serialize) -> Option<Value> {
        let id = Id::Number(self.0.next_id.fetch_add(1, Relaxed));
        let line = Message::request(id.clone(), method, params).to_string();
        let room = room_for(&line, &self.0.sessions_lane).await;
        let (answer, answered) = oneshot::channel();
        self.asked().insert(id.clone(), answer);
        let _open = OpenRequest { client: self, id };
        drop(self.push(line, room));
        answered.await.ok()?.ok()
    }

    /// An answer to a request that was withdrawn, or never made, is ignored.
    pub(super) fn take_answer(&self, id: &Id, answer: Answer) {
        if let Some(asker) = self.asked().remove(id) {
            asker.send(answer).ok();
        }
    }

    async fn enqueue(&self, lane: &Arc<Semaphore>, message: Message) -> oneshot::Receiver<()> {
        let line = message.to_string();
        drop(message);
        let room = room_for(&line, lane).await;
        self.push(line, room)
    }

    fn push(&self, line: String, _room: Option<OwnedSemaphorePermit>) -> oneshot::Receiver<()> {
        let (written, receipt) = oneshot::channel();
        self.0.queue.send(Outgoing { line: line + "\n", _room, written }).ok();
        receipt
    }

    fn asked(&self) -> MutexGuard<'_, HashMap<Id, oneshot::Sender<Answer>>> {
        self.0.asked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn room_for(line: &str, lane: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
    let bytes = u32::try_from(line.len()).unwrap_or(u32::MAX).min(LANE_BYTES);
    Arc::clone(lane).acquire_many_owned(bytes).await.ok()
}

struct OpenRequest<'a> {
    client: &'a Client,
    id: Id,
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        if self.client.asked().remove(&self.id).is_some() {
            let request = CancelRequest { request_id: self.id.clone() };
            // It needs no room, since there is at most one for each request that had some.
            drop(
                self.client.push(Message::notification(CANCEL_REQUEST, request).to_string(), None),
            );
        }
    }
}

impl Outbox {
    /// A client may pause for any time, until `is_ending`.
    pub(super) async fn write_to(
        mut self,
        mut writer: impl AsyncWrite + Unpin,
        mut is_ending: watch::Receiver<bool>,
    ) -> io::Result<()> {
        while let Some(Outgoing { line, _room, written }) = self.0.recv().await {
            for piece in line.as_bytes().chunks(PIECE_BYTES) {
                let write = async {
                    writer.write_all(piece).await?;
                    writer.flush().await
                };
                let given_up = async {
                    drop(is_ending.wait_for(|is_ending| *is_ending).await);
                    tokio::time::sleep(LAST_PATIENCE).await;
                };
                tokio::select! {
                    biased;
                    wrote = write => wrote?,
                    () = given_up => return Ok(()),
                }
            }
            written.send(()).ok();
        }
        Ok(())
    }
}
