//! One request, from its place in the queue to its handback.

use std::fmt;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::chat::{Chat, ChatOwner};
use super::error::SessionError;
use super::request::{Kind, PassRequest};
use super::status::ChatStage;
use super::store::Place;
use super::transcript::Entry;
use super::{Supervisor, entries, prompts};
use crate::contract::event::Event;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::executor::{BatchOutcome, Executor, Mode};
use crate::supervise::{Conversation, Handle, RunEvent};

/// How many lines of a turn's transcript are handed over at once.
const LINES_AT_ONCE: usize = 32;

/// A request that has its place in the queue. Later ones wait until it has run or is dropped.
#[must_use = "nothing starts until `run` is awaited"]
pub struct Pass {
    id: String,
    supervisor: Supervisor,
    request: PassRequest,
    conversation: Conversation,
    chat: ChatOwner,
    place: Place,
}

/// The agent's last message in a pass, and what the executor did with it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Handback {
    /// The agent's last message.
    pub reply: String,
    /// What became of its actions, which may have been refused.
    pub outcome: BatchOutcome,
}

impl Pass {
    pub(super) fn new(supervisor: Supervisor, request: PassRequest, place: Place) -> Self {
        let chat = ChatOwner::new();
        if request.kind != Kind::Session {
            chat.handle().end();
        }
        let id = uuid::Uuid::now_v7().to_string();
        let conversation = Conversation::new(Arc::clone(&supervisor.agent))
            .policy(supervisor.policy.clone())
            .stay_warm(request.kind == Kind::Session);
        Self { id, supervisor, request, conversation, chat, place }
    }

    /// The id of the batch that the executor will get.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// A handle to follow or cancel the pass, and in a session to talk to the agent.
    pub fn chat(&self) -> Chat {
        self.chat.handle()
    }

    /// Waits for the requests ahead, runs the agent, and gives its handback to the executor.
    ///
    /// In a session the agent stays warm between turns. It is gone before the executor begins, and
    /// before an error is returned. Dropping the future ends it too, without waiting for it.
    pub async fn run(self) -> Result<Handback, SessionError> {
        self.begin().await?;
        let reply = self.investigate().await;
        self.conversation.close().await;
        let reply = reply?;
        // In this order, so that a cancel is either refused or obeyed.
        self.chat.enter(ChatStage::Executing);
        self.chat.check_uncancelled()?;
        let Supervisor { agent, fallback, template, executor, .. } = &self.supervisor;
        let secrets = fallback.iter().chain([agent]).map(|agent| Secrets::of(agent, template));
        let executor = secrets.fold(executor.clone(), Executor::concealing);
        let outcome = executor.execute(&self.id, &reply).await?;
        Ok(Handback { reply, outcome })
    }

    async fn begin(&self) -> Result<(), SessionError> {
        let store = &self.supervisor.store;
        let on_wait = || self.chat.enter(ChatStage::Queued);
        tokio::select! {
            biased;
            () = self.chat.cancelled() => return Err(SessionError::Cancelled),
            reached = store.reach_front(&self.place, on_wait) => reached?,
        }
        // Check again, since a pass that was ahead in the queue may have begun a new cooldown.
        self.supervisor.keep_cooldown(&self.request).await?;
        Ok(store.note_pass().await?)
    }

    /// Gives the handback.
    async fn investigate(&self) -> Result<String, SessionError> {
        let Supervisor { agent, template, executor, store, .. } = &self.supervisor;
        let preamble = prompts::preamble(template.prompt(), &executor.preamble(), &self.request);
        let mut task = template.clone().with_prompt(preamble);
        if let Some(lease) = store.lease() {
            task = task.with_lease(lease);
        }
        let reply = self.turn(task.clone()).await?;
        if self.request.kind != Kind::Session {
            return Ok(reply);
        }
        if self.conversation.id().is_none() {
            return Err(SessionError::CannotResume(agent.name().to_owned()));
        }
        while let Some(message) = self.chat.next_message(self.request.idle_timeout).await {
            self.turn(task.follow_up(prompts::from_operator(&message))).await?;
        }
        self.chat.check_uncancelled()?;
        self.chat.note(Entry::HandingBack);
        let reply = self.turn(task.follow_up(prompts::HAND_BACK.to_owned())).await?;
        if Executor::has_block(&reply) || executor.mode() == Mode::Off {
            return Ok(reply);
        }
        self.turn(task.follow_up(prompts::HAND_BACK_AGAIN.to_owned())).await
    }

    async fn turn(&self, task: Task) -> Result<String, SessionError> {
        self.chat.check_uncancelled()?;
        self.chat.note(Entry::Working);
        let is_first = self.conversation.id().is_none();
        let (sink, lines) = mpsc::channel(LINES_AT_ONCE);
        let mut run = self.conversation.turn(task).sink(sink);
        // The fallback knows nothing of a conversation that has begun without it.
        if let Some(fallback) = &self.supervisor.fallback
            && (is_first || self.conversation.is_handed_off())
        {
            run = run.fallback(Arc::clone(fallback));
        }
        if let Some(listing) = &self.supervisor.listing {
            run = run.listed(listing.clone());
        }
        let follow = self.follow(run.handle());
        let transcribe = entries::note_turn(lines, is_first, |entry| self.chat.note(entry));
        // In this order, so that the subscription comes before the first event.
        let ((), record, ()) = tokio::join!(biased; follow, run.supervise(), transcribe);
        self.chat.check_uncancelled()?;
        record.into_result().map_err(SessionError::Turn)
    }

    /// Passes on a cancel, and notes the agent's terminal, of which a transcript says nothing.
    async fn follow(&self, run: Handle) {
        let mut events = run.events();
        let note_terminal = async {
            while let Some(event) = events.recv().await {
                if let RunEvent::Worker(Event::Terminal { attach }) = event {
                    self.chat.note(Entry::Terminal { attach });
                }
            }
        };
        tokio::select! {
            () = note_terminal => {}
            () = self.chat.cancelled() => run.cancel(),
        }
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pass")
            .field("id", &self.id)
            .field("kind", &self.request.kind)
            .finish_non_exhaustive()
    }
}
