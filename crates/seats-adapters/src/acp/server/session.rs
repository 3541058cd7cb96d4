//! One conversation, which takes its requests in order.

use std::sync::Arc;

use seats_core::turns::TurnOutcome;
use seats_core::{Adapter, Conversation, FailureKind, Task, unblock};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::client::Client;
use super::input::invalid;
use super::settings::Settings;
use super::store::{OpenError, State, Stored};
use super::tasks::{self, SetOption};
use super::turn::{self, Context};
use crate::acp::wire::{Block, Id, RpcError};

const MOST_WAITING: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Opening {
    New,
    Load,
    Resume,
}

pub(super) enum Work {
    Open(Opening, Box<Task>),
    Prompt(Vec<Block>),
    SetOption(SetOption),
}

struct Job {
    id: Id,
    work: Work,
    /// Closes once the request is cancelled.
    wanted: watch::Receiver<()>,
}

/// Dropping it cancels the session's turns, and ends the session.
pub(super) struct SessionHandle {
    jobs: mpsc::Sender<Job>,
    wanted: Vec<(Id, watch::Sender<()>)>,
    closed_by: oneshot::Sender<Id>,
}

impl SessionHandle {
    pub(super) fn queue(&mut self, id: Id, work: Work) -> Result<(), RpcError> {
        let (sender, wanted) = watch::channel(());
        self.jobs.try_send(Job { id: id.clone(), work, wanted }).map_err(|_| {
            let problem =
                format!("{MOST_WAITING} requests wait in this session; let one end first");
            RpcError::new(RpcError::INVALID_REQUEST, problem)
        })?;
        self.wanted.retain(|(_, sender)| !sender.is_closed());
        self.wanted.push((id, sender));
        Ok(())
    }

    pub(super) fn cancel(&mut self, request: &Id) {
        self.wanted.retain(|(id, _)| id != request);
    }

    pub(super) fn cancel_all(&mut self) {
        self.wanted.clear();
    }

    /// The request is answered once nothing of the session is left.
    pub(super) fn close(self, request: Id) {
        self.closed_by.send(request).ok();
    }

    pub(super) fn is_open(&self) -> bool {
        !self.jobs.is_closed()
    }
}

pub(super) fn not_found(id: &str) -> RpcError {
    RpcError::new(RpcError::NOT_FOUND, format!("there is no session `{id:.80}`"))
}

/// The session's first job must open it.
pub(super) fn start(
    id: String,
    settings: Arc<Settings>,
    client: Client,
) -> (SessionHandle, impl Future<Output = ()>) {
    let (sender, mut jobs) = mpsc::channel(MOST_WAITING);
    let (closed_by, mut closing) = oneshot::channel();
    let serve = async move {
        let mut session: Option<Session> = None;
        while let Some(Job { id: request, work, wanted }) = jobs.recv().await {
            let outcome = match (&mut session, work) {
                (Some(session), Work::Prompt(blocks)) => {
                    session.prompt(request, blocks, wanted).await;
                    continue;
                }
                (Some(session), Work::SetOption(option)) => session.set(&option).await,
                (Some(session), Work::Open(opening, task)) => session.enter(opening, *task).await,
                (None, Work::Open(opening, task)) => {
                    let opened = async {
                        let mut opened = Session::open(&id, opening, &settings, &client).await?;
                        let response = opened.enter(opening, *task).await?;
                        session = Some(opened);
                        Ok(response)
                    };
                    opened.await.inspect_err(|_| jobs.close())
                }
                (None, _) => Err(not_found(&id)),
            };
            client.respond(request, outcome).await;
        }
        if let Some(session) = session {
            session.chat.close().await;
        }
        if let Ok(request) = closing.try_recv() {
            client.respond(request, Ok(json!({}))).await;
        }
    };
    (SessionHandle { jobs: sender, wanted: Vec::new(), closed_by }, serve)
}

struct Session {
    context: Context,
    chat: Conversation,
    task: Task,
    /// The state that an earlier process left, which holds until `chat` has an id of its own.
    restored: State,
}

impl Session {
    async fn open(
        id: &str,
        opening: Opening,
        settings: &Arc<Settings>,
        client: &Client,
    ) -> Result<Self, RpcError> {
        let fresh = State { agent: settings.adapter.name().to_owned(), ..State::default() };
        let cannot = |why: String| {
            RpcError::new(RpcError::INTERNAL, format!("cannot open the session `{id}`: {why}"))
        };
        let (stored, state) = match (opening, settings.store()) {
            (_, None) => (None, fresh),
            // Only a later process needs the store, so the work goes on without one.
            (Opening::New, Some(store)) => {
                let report = |error: &_| {
                    settings.report(format_args!("cannot store in {}: {error}", store.display()));
                };
                (Stored::create(store, id, &fresh).await.inspect_err(report).ok(), fresh)
            }
            (_, Some(store)) => match Stored::open(store, id).await {
                Ok((stored, state)) => (Some(stored), state),
                Err(OpenError::Missing) => return Err(not_found(id)),
                Err(error) => return Err(cannot(error.to_string())),
            },
        };
        let chat = conversation(settings, &state)
            .ok_or_else(|| cannot(format!("it is a conversation with {}", state.agent)))?;
        let context = Context::new(id, settings, client, stored, state.clone());
        Ok(Self { context, chat, task: Task::default(), restored: state })
    }

    /// Takes the client's folder and options, and gives the response.
    async fn enter(&mut self, opening: Opening, task: Task) -> Result<Value, RpcError> {
        let Context { id, settings, client, stored, .. } = &self.context;
        if let Some(folder) = task.folder().filter(|_| !settings.adapter.is_remote()) {
            let owned = folder.to_owned();
            if unblock(move || !owned.is_dir()).await.unwrap_or(false) {
                return Err(invalid(format_args!("`cwd` is not a folder: {}", folder.display())));
            }
        }
        if let (Opening::Load, Some(stored)) = (opening, stored) {
            let unread = |error| {
                RpcError::new(RpcError::INTERNAL, format!("cannot read the history: {error}"))
            };
            for update in stored.history().await.map_err(unread)? {
                client.update(id, update).await;
            }
        }
        self.task = task;
        let mut response = self.options();
        if opening == Opening::New {
            response["sessionId"] = json!(id);
        }
        Ok(response)
    }

    async fn set(&self, option: &SetOption) -> Result<Value, RpcError> {
        let effort = option.effort(&self.context.settings)?;
        self.context.save(|state| state.effort = effort).await;
        Ok(self.options())
    }

    fn options(&self) -> Value {
        let effort = self.context.state().effort.or_else(|| self.task.effort().cloned());
        json!({"configOptions": tasks::config_options(&self.context.settings, effort.as_ref())})
    }

    async fn prompt(&mut self, request: Id, blocks: Vec<Block>, wanted: watch::Receiver<()>) {
        let context = self.context.clone();
        let mut task = match tasks::with_prompt(self.task.clone(), &blocks, &context.settings) {
            Ok(task) => task,
            Err(error) => {
                context.client.respond(request, Err(error)).await;
                return;
            }
        };
        if let Some(effort) = context.state().effort {
            task = task.with_effort(effort);
        }
        context.remember_prompt(blocks, &task).await;
        let (record, logged) = loop {
            let mut task = task.clone();
            if let Some(id) = &self.restored.conversation_id {
                task = task.resuming(id);
            }
            let mut wanted = wanted.clone();
            let cancelled = async move { drop(wanted.changed().await) };
            let (record, logged) = turn::run(&context, &self.chat, task, cancelled).await;
            // An agent that was stopped before it answered may have nothing to resume.
            let was_empty = record.failure_kind() == Some(FailureKind::Setup)
                && !context.state().has_answered
                && self.restored.conversation_id.take().is_some();
            match conversation(&context.settings, &self.restored).filter(|_| was_empty) {
                Some(afresh) => std::mem::replace(&mut self.chat, afresh).close().await,
                None => break (record, logged),
            };
        };
        self.note_position().await;
        let outcome = TurnOutcome::of(&record);
        let response = turn::response(record, &context.settings.secrets(&task));
        let was_written = context.client.respond(request, response).await;
        if let Some(logged) = logged {
            logged.finish(if was_written { outcome } else { TurnOutcome::ReplyLost }).await;
        }
    }

    async fn note_position(&self) {
        let fallback = self.context.settings.fallback.as_ref();
        let note = |state: &mut State| {
            state.conversation_id = self.chat.id().or(self.restored.conversation_id.clone());
            if let Some(fallback) = fallback.filter(|_| self.chat.is_handed_off()) {
                (state.agent, state.is_handed_off) = (fallback.name().to_owned(), true);
            }
        };
        self.context.save(note).await;
    }
}

/// `None` if this server does not have the agent that holds the conversation.
fn conversation(settings: &Settings, state: &State) -> Option<Conversation> {
    let holds_it = |agent: &&Arc<dyn Adapter>| agent.name() == state.agent;
    let fallback = settings.fallback.as_ref();
    let chat = match fallback.filter(|_| state.is_handed_off).filter(holds_it) {
        Some(fallback) => Conversation::new(Arc::clone(fallback)),
        None => {
            let chat = Conversation::new(Arc::clone(Some(&settings.adapter).filter(holds_it)?));
            match fallback {
                Some(fallback) => chat.fallback(Arc::clone(fallback)),
                None => chat,
            }
        }
    };
    Some(chat.policy(settings.policy.clone()))
}
