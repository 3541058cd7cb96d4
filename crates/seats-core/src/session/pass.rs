//! One request, from its place in the queue to its handback.

use std::fmt;
use std::sync::Arc;

use super::chat::{Chat, ChatOwner};
use super::error::SessionError;
use super::request::{Kind, PassRequest};
use super::status::ChatStage;
use super::store::Place;
use super::transcript::Entry;
use super::{Supervisor, prompts};
use crate::contract::event::Event;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::contract::warning::Warning;
use crate::executor::{BatchOutcome, Executor, Mode};
use crate::supervise::{Run, RunEvent};
use crate::support::feed::Events;

/// A request that has its place in the queue. Later ones wait until it has run or is dropped.
#[must_use = "nothing starts until `run` is awaited"]
pub struct Pass {
    id: String,
    supervisor: Supervisor,
    request: PassRequest,
    conversation_id: Option<String>,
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

/// What a turn has put in the transcript so far.
#[derive(Default)]
struct Noted {
    last_message: Option<String>,
    warnings: Vec<Warning>,
}

impl Pass {
    pub(super) fn new(supervisor: Supervisor, request: PassRequest, place: Place) -> Self {
        let chat = ChatOwner::new();
        if request.kind != Kind::Session {
            chat.handle().end();
        }
        let id = uuid::Uuid::now_v7().to_string();
        Self { id, supervisor, request, conversation_id: None, chat, place }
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
    /// Dropping the future ends the agent, without waiting for it.
    pub async fn run(mut self) -> Result<Handback, SessionError> {
        self.begin().await?;
        let Supervisor { template, executor, .. } = &self.supervisor;
        let preamble = prompts::preamble(template.prompt(), &executor.preamble(), &self.request);
        let mut reply = self.turn(preamble).await?;
        if self.request.kind == Kind::Session {
            self.converse().await?;
            reply = self.ask_for_handback().await?;
        }
        // In this order, so that a cancel is either refused or obeyed.
        self.chat.enter(ChatStage::Executing);
        self.chat.check_uncancelled()?;
        let secrets = Secrets::of(&*self.supervisor.agent, &self.supervisor.template);
        let executor = self.supervisor.executor.clone().concealing(secrets);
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

    async fn converse(&mut self) -> Result<(), SessionError> {
        if self.conversation_id.is_none() {
            return Err(SessionError::CannotResume(self.supervisor.agent.name().to_owned()));
        }
        while let Some(message) = self.chat.next_message(self.request.idle_timeout).await {
            self.turn(prompts::from_operator(&message)).await?;
        }
        self.chat.check_uncancelled()
    }

    async fn ask_for_handback(&mut self) -> Result<String, SessionError> {
        self.chat.note(Entry::HandingBack);
        let reply = self.turn(prompts::HAND_BACK.to_owned()).await?;
        if Executor::has_block(&reply) || self.supervisor.executor.mode() == Mode::Off {
            return Ok(reply);
        }
        self.turn(prompts::HAND_BACK_AGAIN.to_owned()).await
    }

    async fn turn(&mut self, prompt: String) -> Result<String, SessionError> {
        self.chat.check_uncancelled()?;
        self.chat.note(Entry::Working);
        let fallback = self.supervisor.fallback.take();
        let Supervisor { agent, policy, .. } = &self.supervisor;
        let task = self.task(prompt);
        let mut secrets = Secrets::of(&**agent, &task);
        let mut run = Run::new(Arc::clone(agent), task).policy(policy.clone());
        if let Some(fallback) = &fallback {
            secrets.add(Secrets::of(&**fallback, &run.task));
            run = run.fallback(Arc::clone(fallback));
        }
        let handle = run.handle();
        let mut noted = Noted::default();
        let follow = async {
            tokio::select! {
                () = self.transcribe(handle.events(), &secrets, &mut noted) => {}
                () = self.chat.cancelled() => handle.cancel(),
            }
        };
        // In this order, so that the subscription comes before the first event.
        let ((), mut record) = tokio::join!(biased; follow, run.supervise());
        for warning in record.warnings.iter().filter(|it| !noted.warnings.contains(it)) {
            self.warn(warning.clone(), None);
        }
        self.chat.check_uncancelled()?;
        if let Some(fallback) = fallback.filter(|_| handle.was_handed_off()) {
            self.supervisor.agent = fallback;
        }
        self.conversation_id = record.conversation_id.take().or(self.conversation_id.take());
        let reply = record.into_result().map_err(SessionError::Turn)?;
        if noted.last_message.is_none_or(|shown| shown.trim() != reply.trim()) {
            self.chat.note(Entry::agent(&secrets.conceal(&reply)));
        }
        Ok(reply)
    }

    fn task(&self, prompt: String) -> Task {
        let mut task = self.supervisor.template.clone();
        (task.prompt, task.resume) = (prompt, self.conversation_id.clone());
        match self.supervisor.store.lease() {
            Some(lease) => task.with_lease(lease),
            None => task,
        }
    }

    /// Notes the agent's messages and the run's warnings as they come.
    async fn transcribe(&self, mut events: Events<RunEvent>, secrets: &Secrets, noted: &mut Noted) {
        while let Some(event) = events.recv().await {
            match event {
                RunEvent::Worker(Event::Message { text }) => {
                    self.chat.note(Entry::agent(&secrets.conceal(&text)));
                    noted.last_message = Some(text);
                }
                RunEvent::Worker(Event::Terminal { attach }) => {
                    self.chat.note(Entry::Terminal { attach });
                }
                RunEvent::Warned { warning, detail } => {
                    noted.warnings.push(warning.clone());
                    self.warn(warning, Some(secrets.conceal(&detail)));
                }
                _ => {}
            }
        }
    }

    fn warn(&self, warning: Warning, detail: Option<String>) {
        // The CLI's version is the same in every turn, so only the first reports it.
        if warning != Warning::UntestedVersion || self.conversation_id.is_none() {
            self.chat.note(Entry::Warned { warning, detail });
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
