//! Runs one prompt, with the client as its audience and its answerer.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use seats_core::transcript::{Item, Line, RecoveryStep, Sink};
use seats_core::turns::Turn;
use seats_core::{Conversation, Event, FailureKind, Record, RunEvent, Secrets, Task, async_trait};
use serde_json::{Value, json};
use tokio::sync::watch;
use uuid::Uuid;

use super::asking::{Asker, conceal};
use super::calls::call_id;
use super::client::Client;
use super::settings::Settings;
use super::store::{State, Stored};
use super::updates::{Updates, chunk, stored_text};
use crate::acp::wire::{Block, Chunk, RpcError, StopReason, TurnEnded, Update};

/// How long a request waits for the updates that came before it to be sent.
const ORDER_PATIENCE: Duration = Duration::from_secs(5);

/// What a session shares with its turns.
#[derive(Clone)]
pub(super) struct Context {
    pub(super) id: String,
    pub(super) settings: Arc<Settings>,
    pub(super) client: Client,
    pub(super) stored: Option<Stored>,
    state: Arc<Mutex<State>>,
}

impl Context {
    pub(super) fn new(
        id: &str,
        settings: &Arc<Settings>,
        client: &Client,
        stored: Option<Stored>,
        state: State,
    ) -> Self {
        let (settings, state) = (Arc::clone(settings), Arc::new(Mutex::new(state)));
        Self { id: id.to_owned(), settings, client: client.clone(), stored, state }
    }

    pub(super) fn state(&self) -> State {
        lock(&self.state).clone()
    }

    pub(super) async fn save(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        if let Some(stored) = &self.stored {
            self.check(stored.save(&self.state()).await);
        }
    }

    /// An attachment is remembered by name, so that it does not push the words out of the history.
    pub(super) async fn remember_prompt(&self, blocks: Vec<Block>, task: &Task) {
        let (secrets, message_id) = (self.settings.secrets(task), Uuid::now_v7().to_string());
        let link = |uri: &str, name: &str| Block::ResourceLink {
            uri: secrets.conceal(uri),
            name: secrets.conceal(name),
        };
        for block in blocks {
            let content = match block {
                Block::Text { text } => Block::text(stored_text(&secrets.conceal(&text))),
                Block::ResourceLink { uri, name } => link(&uri, &name),
                Block::Resource { resource } => link(&resource.uri, &resource.uri),
                _ => Block::text("[image]"),
            };
            let chunk = Chunk { content, ..chunk("", &message_id) };
            self.remember(&Update::UserMessageChunk(chunk)).await;
        }
    }

    async fn remember(&self, update: &Update) {
        if let Some(stored) = &self.stored {
            self.check(stored.append(update).await);
        }
    }

    fn check(&self, stored: io::Result<()>) {
        if let Err(error) = stored {
            self.settings.report(format_args!("session {}: cannot store it: {error}", self.id));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the record, and for a good turn the line that the turn log is still owed.
pub(super) async fn run(
    context: &Context,
    chat: &Conversation,
    task: Task,
    cancelled: impl Future<Output = ()>,
) -> (Record, Option<Turn>) {
    let Context { id, settings, client, .. } = context;
    let folder = task.folder().unwrap_or(Path::new("/")).to_owned();
    let asker = Asker::new(client, id, &folder, settings.secrets(&task));
    let takes_notices = client.offers("/session/notices");
    let updates = Updates::new(folder, context.state().cost_usd, takes_notices);
    let (requests, shown) = watch::channel(Vec::new());

    let mut run = chat.turn(task);
    run = run.sink(Audience { context: context.clone(), updates: Mutex::new(updates), requests });
    for sink in &settings.sinks {
        run = run.sink(Arc::clone(sink));
    }
    if settings.wants_raw_lines {
        run = run.with_raw_lines();
    }
    if let Some(listing) = &settings.listing {
        run = run.listed(listing.clone());
    }
    let handle = run.handle();
    let run = run.answerer({
        let handle = handle.clone();
        move |approval| {
            let (asker, mut shown, handle) = (asker.clone(), shown.clone(), handle.clone());
            async move {
                // The client should hear of a call before it is asked about it.
                let is_shown = shown.wait_for(|requests| requests.contains(&approval.id));
                drop(tokio::time::timeout(ORDER_PATIENCE, is_shown).await);
                let call = approval.call.clone().unwrap_or(format!("request-{}", approval.id));
                let call = call_id(handle.run_id(), handle.run_status().attempts, &call);
                asker.ask(&approval, call).await
            }
        }
    });

    let mut events = handle.events();
    let say_how_to_attach = async {
        while let Some(event) = events.recv().await {
            if let RunEvent::Worker(Event::Terminal { attach }) = event {
                settings.report(format_args!("session {id}: to watch: {attach}"));
            }
        }
    };
    let supervised = settings.runner.supervise(settings.seat.clone(), run);
    let mut supervised = std::pin::pin!(async { tokio::join!(supervised, say_how_to_attach).0 });
    let (record, logged) = tokio::select! {
        biased;
        () = cancelled => {
            handle.cancel();
            supervised.await
        }
        ended = &mut supervised => ended,
    };
    for warning in &record.warnings {
        settings.report(format_args!("session {id}: warning: {warning}"));
    }
    if let Some(failure) = record.failure.as_ref().filter(|it| it.kind() != FailureKind::Cancelled)
    {
        settings.report(format_args!("session {id}: {failure}"));
    }
    let mut state = lock(&context.state);
    state.has_answered |= record.failure.is_none();
    if let Some(cost) = record.usage.cost_usd {
        *state.cost_usd.get_or_insert(0.0) += cost;
    }
    (record, logged.ok())
}

/// A failure is an error, unless the protocol has a stop reason for it.
pub(super) fn response(record: Record, secrets: &Secrets) -> Result<Value, RpcError> {
    let mut seats = serde_json::to_value(&record).unwrap_or_default();
    for answer in ["reply", "output"] {
        seats.get_mut(answer).into_iter().for_each(|answer| conceal(answer, secrets));
    }
    let meta = json!({"seats": seats});
    let stop_reason = match &record.failure {
        None => StopReason::EndTurn,
        Some(failure) => match failure.kind() {
            FailureKind::Cancelled => StopReason::Cancelled,
            FailureKind::Refusal => StopReason::Refusal,
            FailureKind::MaxTokens => StopReason::MaxTokens,
            // The caps on tokens and cost share this kind, and have no stop reason.
            FailureKind::Budget if failure.detail().contains(" turns") => {
                StopReason::MaxTurnRequests
            }
            kind => {
                let must_sign_in = kind == FailureKind::NotAuthenticated;
                let code = if must_sign_in { RpcError::SIGN_IN } else { RpcError::INTERNAL };
                return Err(RpcError { code, message: failure.to_string(), data: meta });
            }
        },
    };
    Ok(json!(TurnEnded { stop_reason, usage: None, meta }))
}

/// Passes the transcript to the client and the store. While the client is slow, so is this, and the
/// run then leaves the agent's output in its pipe.
struct Audience {
    context: Context,
    updates: Mutex<Updates>,
    /// The open requests whose earlier lines have been sent.
    requests: watch::Sender<Vec<String>>,
}

impl Audience {
    /// Stores the position at once, so that a process that is killed in this turn leaves it.
    async fn note_position(&self, item: &Item, has_handed_off: bool) {
        let state = self.context.state();
        match item {
            // A fallback takes over only once it has answered, which the turn's end shows.
            Item::Conversation(conversation) if !has_handed_off => {
                let id = Some(conversation.id.clone());
                self.context.save(|state| state.conversation_id = id).await;
            }
            Item::Message(_) | Item::ToolFinished(_) if !state.has_answered => {
                self.context.save(|state| state.has_answered = true).await;
            }
            _ => {}
        }
    }

    async fn send(&self, updates: Vec<Update>) {
        for update in updates {
            self.context.client.update(&self.context.id, update).await;
        }
    }
}

#[async_trait]
impl Sink for Audience {
    async fn write(&self, line: Line) -> io::Result<()> {
        let (news, has_handed_off) = {
            let mut updates = lock(&self.updates);
            updates.has_handed_off |=
                matches!(&line.item, Item::Recovery(it) if it.step == RecoveryStep::HandOff);
            (updates.of(&line), updates.has_handed_off)
        };
        self.note_position(&line.item, has_handed_off).await;
        for update in &news.history {
            self.context.remember(update).await;
        }
        self.send(news.live).await;
        match line.item {
            Item::Request(approval) => self.requests.send_modify(|open| open.push(approval.id)),
            Item::Answer(answer) => {
                self.requests.send_modify(|open| open.retain(|id| *id != answer.id))
            }
            _ => {}
        }
        Ok(())
    }

    async fn flush(&self) -> io::Result<()> {
        let output = lock(&self.updates).calls.new_output();
        self.send(output).await;
        Ok(())
    }
}
