//! Plays a response onto a connection, with its timing and its faults.

use std::future::pending;
use std::io;
use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::http::Responder;
use super::response::{Ending, Opening, Step, TextKind};
use super::wire::{Encoder, Rejection};
use super::{ProviderError, ProviderRequest, Response};

/// Never returns from a response that hangs: the caller watches for the client to leave.
pub(super) async fn play(
    response: &Response,
    request: &ProviderRequest,
    responder: Responder<'_>,
) -> io::Result<()> {
    let mut writer = ResponseWriter {
        response,
        responder,
        encoder: request.wire().encoder(request.model(), response.usage),
        streaming: request.wants_stream(),
        open_block: None,
    };
    match response.opening {
        Opening::Accept => writer.play().await,
        Opening::Hang => pending().await,
        Opening::Reject(error) => writer.reject(error).await,
    }
}

struct ResponseWriter<'a> {
    response: &'a Response,
    responder: Responder<'a>,
    encoder: Box<dyn Encoder>,
    streaming: bool,
    /// The block that is open, and its text so far.
    open_block: Option<(TextKind, String)>,
}

impl ResponseWriter<'_> {
    async fn play(&mut self) -> io::Result<()> {
        if self.streaming {
            self.responder.open_stream().await?;
        }
        self.send([self.encoder.start()]).await?;
        for step in &self.response.steps {
            self.step(step).await?;
        }
        self.end().await
    }

    async fn step(&mut self, step: &Step) -> io::Result<()> {
        match step {
            Step::Say(kind, text) => match self.response.gap {
                None => self.say(*kind, text).await?,
                Some(gap) => {
                    for word in text.split_inclusive(char::is_whitespace) {
                        if self.open_block.is_some() {
                            sleep(gap).await;
                        }
                        self.say(*kind, word).await?;
                    }
                }
            },
            Step::Call(call) => {
                self.close_block().await?;
                let events = self.encoder.call(call);
                self.send(events).await?;
            }
            Step::Pause(duration) => sleep(*duration).await,
            Step::Pings { every, count } => {
                for _ in 0..*count {
                    self.ping_after(*every).await?;
                }
            }
        }
        Ok(())
    }

    async fn end(&mut self) -> io::Result<()> {
        match self.response.ending {
            Ending::Stop(stop) => {
                self.close_block().await?;
                if !self.streaming {
                    return self.responder.json(200, &[], &self.encoder.whole(stop)).await;
                }
                self.send(self.encoder.finish(stop)).await?;
                self.responder.close_stream().await
            }
            Ending::Error(error) if self.streaming => {
                self.send([self.encoder.fail(error, self.response.retry_after)]).await?;
                self.responder.close_stream().await
            }
            Ending::Error(error) => self.reject(error).await,
            Ending::Hang => pending().await,
            Ending::PingForever(every) => loop {
                self.ping_after(every).await?;
            },
            Ending::Cut => Ok(()),
        }
    }

    async fn say(&mut self, kind: TextKind, text: &str) -> io::Result<()> {
        match &mut self.open_block {
            Some((open, said)) if *open == kind => said.push_str(text),
            _ => {
                self.close_block().await?;
                self.open_block = Some((kind, text.to_owned()));
                self.send([self.encoder.open(kind)]).await?;
            }
        }
        self.send([self.encoder.delta(kind, text)]).await
    }

    async fn close_block(&mut self) -> io::Result<()> {
        let Some((kind, text)) = self.open_block.take() else { return Ok(()) };
        let events = self.encoder.close(kind, &text);
        self.send(events).await
    }

    async fn ping_after(&mut self, delay: Duration) -> io::Result<()> {
        sleep(delay).await;
        self.send([self.encoder.ping()]).await
    }

    async fn reject(&mut self, error: ProviderError) -> io::Result<()> {
        let retry_after = self.response.retry_after;
        let Rejection { status, mut headers, body } = self.encoder.reject(error, retry_after);
        if let Some(delay) = retry_after {
            headers.push(("retry-after", delay.as_secs_f64().ceil().to_string()));
        }
        self.responder.json(status, &headers, &body).await
    }

    async fn send(&mut self, events: impl IntoIterator<Item = Value>) -> io::Result<()> {
        if self.streaming {
            for event in events {
                self.responder.event(&event).await?;
            }
        }
        Ok(())
    }
}
