//! Reads one client's messages, and hands each to its conversation.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::client::Client;
use super::input::{Input, invalid, parameters};
use super::session::{self, Opening, SessionHandle, Work};
use super::settings::Settings;
use super::tasks::Open;
use crate::acp::wire::{
    CANCEL, CANCEL_REQUEST, CLOSE, CancelRequest, INITIALIZE, Id, InSession, Initialize, LOAD,
    Malformed, Message, NEW, PROMPT, Prompt, RESUME, RpcError, SET_CONFIG_OPTION,
};

const MOST_SESSIONS: usize = 128;
const READ_BYTES: usize = 64 << 10;

pub(super) async fn serve(
    settings: Arc<Settings>,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let (client, outbox) = Client::new();
    let is_ending = watch::Sender::new(false);
    let write = async {
        let written = outbox.write_to(writer, is_ending.subscribe()).await;
        is_ending.send_replace(true);
        written
    };
    let read = async {
        let (sessions, tasks) = Default::default();
        let mut connection = Connection { settings, client, sessions, tasks };
        let mut cannot_write = is_ending.subscribe();
        let read = tokio::select! {
            read = connection.read(reader) => read,
            _ = cannot_write.wait_for(|is_ending| *is_ending) => Ok(()),
            () = stop => Ok(()),
        };
        is_ending.send_replace(true);
        connection.sessions.clear();
        while connection.tasks.join_next().await.is_some() {}
        read
    };
    let (read, written) = tokio::join!(read, write);
    read.and(written).or_else(|error| match error.kind() {
        // The client has gone, as it may.
        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => Ok(()),
        _ => Err(error),
    })
}

struct Connection {
    settings: Arc<Settings>,
    client: Client,
    sessions: HashMap<String, SessionHandle>,
    /// One for each session, until nothing of it is left.
    tasks: JoinSet<()>,
}

impl Connection {
    async fn read(&mut self, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
        let (mut input, mut buffer) = (Input::new(), vec![0; READ_BYTES]);
        loop {
            let length = reader.read(&mut buffer).await?;
            // A last line may lack its newline.
            for message in input.push(if length == 0 { b"\n" } else { &buffer[..length] }) {
                if let Some(reply) = self.take(message) {
                    self.client.reply(reply).await;
                }
            }
            if length == 0 {
                return Ok(());
            }
        }
    }

    /// Gives the reply, unless a session will, or none is due.
    fn take(&mut self, message: Result<Message, Malformed>) -> Option<Message> {
        match message {
            Ok(Message::Request { id, method, params }) => {
                let reply = self.request(id.clone(), &method, params);
                reply.unwrap_or_else(|error| Some(Message::error(Some(id), error)))
            }
            Ok(Message::Notification { method, params }) => {
                if let Err(error) = self.notification(&method, params) {
                    self.settings.report(format_args!("ignored `{method}`: {}", error.message));
                }
                None
            }
            Ok(Message::Response { id, outcome }) => {
                self.client.take_answer(&id?, outcome);
                None
            }
            Err(Malformed { id, error }) => {
                self.settings.report(format_args!("refused a line: {}", error.message));
                Some(Message::error(id, error))
            }
        }
    }

    fn request(
        &mut self,
        id: Id,
        method: &str,
        params: Value,
    ) -> Result<Option<Message>, RpcError> {
        match method {
            INITIALIZE => {
                let hello: Initialize = parameters(params)?;
                self.client.note_capabilities(hello.client_capabilities);
                return Ok(Some(Message::result(id, self.settings.offer())));
            }
            NEW => self.open(id, Opening::New, parameters(params)?)?,
            LOAD | RESUME if self.settings.store().is_some() => {
                let opening = if method == LOAD { Opening::Load } else { Opening::Resume };
                self.open(id, opening, parameters(params)?)?;
            }
            PROMPT => {
                let Prompt { session_id, prompt } = parameters(params)?;
                self.session(&session_id)?.queue(id, Work::Prompt(prompt))?;
            }
            SET_CONFIG_OPTION => {
                let InSession { session_id } = parameters(params.clone())?;
                self.session(&session_id)?.queue(id, Work::SetOption(parameters(params)?))?;
            }
            CLOSE => {
                let InSession { session_id } = parameters(params)?;
                self.session(&session_id)?;
                self.sessions.remove(&session_id).into_iter().for_each(|it| it.close(id.clone()));
            }
            _ => return Err(RpcError::unknown_method(method)),
        }
        Ok(None)
    }

    fn notification(&mut self, method: &str, params: Value) -> Result<(), RpcError> {
        match method {
            CANCEL => self.session(&parameters::<InSession>(params)?.session_id)?.cancel_all(),
            CANCEL_REQUEST => {
                let CancelRequest { request_id } = parameters(params)?;
                self.sessions.values_mut().for_each(|session| session.cancel(&request_id));
            }
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, id: Id, opening: Opening, open: Open) -> Result<(), RpcError> {
        let session_id = match (opening, &open.session.session_id) {
            (Opening::New, _) => Uuid::now_v7().to_string(),
            // It becomes a folder's name, so it must be one that this server could have made.
            (_, Some(id)) if Uuid::try_parse(id).is_ok_and(|it| it.to_string() == *id) => {
                id.clone()
            }
            (_, Some(id)) => return Err(session::not_found(id)),
            (_, None) => return Err(invalid("bad `params`: missing field `sessionId`")),
        };
        let task = open.into_task(&self.settings)?;
        if let Ok(session) = self.session(&session_id) {
            return session.queue(id, Work::Open(opening, Box::new(task)));
        }
        while self.tasks.try_join_next().is_some() {}
        self.sessions.retain(|_, session| session.is_open());
        if self.tasks.len() >= MOST_SESSIONS {
            let problem = format!("{MOST_SESSIONS} sessions are open; close one first");
            return Err(RpcError::new(RpcError::INVALID_REQUEST, problem));
        }
        let (settings, client) = (Arc::clone(&self.settings), self.client.clone());
        let (mut handle, session) = session::start(session_id.clone(), settings, client);
        handle.queue(id, Work::Open(opening, Box::new(task)))?;
        self.tasks.spawn(session);
        self.sessions.insert(session_id, handle);
        Ok(())
    }

    fn session(&mut self, id: &str) -> Result<&mut SessionHandle, RpcError> {
        self.sessions.get_mut(id).filter(|it| it.is_open()).ok_or_else(|| session::not_found(id))
    }
}
