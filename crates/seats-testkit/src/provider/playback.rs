//! Plays a response onto a connection, with its timing and its faults.

use std::future::pending;
use std::io;
use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::channel::Channel;
use super::http::header;
use super::response::{Ending, Opening, Step, TextKind};
use super::wire::{self, Encoder, Rejection};
use super::{ProviderError, ProviderRequest, Response};

/// Never returns from a response that hangs: the caller watches for the client to leave.
pub(super) async fn play(
    response: &Response,
    request: &ProviderRequest,
    channel: &mut impl Channel,
) -> io::Result<()> {
    let mut writer = ResponseWriter {
        response,
        channel,
        encoder: wire::encoder(request, response),
        streaming: request.wants_stream(),
        open_block: None,
    };
    match &response.opening {
        Opening::Accept => writer.play().await,
        Opening::Hang => pending().await,
        Opening::Reject(error) => writer.reject(*error).await,
        Opening::HttpError { status, body } => {
            writer
                .send_rejection(Rejection {
                    status: *status,
                    headers: Vec::new(),
                    body: body.clone(),
                })
                .await
        }
    }
}

struct ResponseWriter<'a, C> {
    response: &'a Response,
    channel: &'a mut C,
    encoder: Box<dyn Encoder>,
    streaming: bool,
    /// The block that is open, and its text so far.
    open_block: Option<(TextKind, String)>,
}

impl<C: Channel> ResponseWriter<'_, C> {
    async fn play(&mut self) -> io::Result<()> {
        if self.streaming {
            self.channel.open_stream(&self.response.headers).await?;
        }
        self.send(self.encoder.start()).await?;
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
                let Some(gap) = self.response.argument_gap else { return self.send(events).await };
                for event in events {
                    for piece in self.encoder.split_arguments(event) {
                        sleep(gap).await;
                        self.send([piece]).await?;
                    }
                }
            }
            Step::Event(event) => {
                self.encoder.count_raw(event);
                self.send([event.clone()]).await?;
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
                    return self
                        .channel
                        .whole(200, &self.response.headers, &self.encoder.whole(stop))
                        .await;
                }
                self.send(self.encoder.finish(stop)).await?;
                self.channel.close_stream().await
            }
            Ending::Error(error) if self.streaming => {
                self.send([self.encoder.fail(error, self.response.retry_after)]).await?;
                self.channel.close_stream().await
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
                self.send(self.encoder.open(kind)).await?;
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
        self.send_rejection(self.encoder.reject(error, self.response.retry_after)).await
    }

    async fn send_rejection(&mut self, rejection: Rejection) -> io::Result<()> {
        let Rejection { status, mut headers, body } = rejection;
        if let Some(delay) = self.response.retry_after {
            headers.push(header("retry-after", delay.as_secs_f64().ceil()));
        }
        let scripted = &self.response.headers;
        headers.retain(|(name, _)| !scripted.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)));
        headers.extend_from_slice(scripted);
        self.channel.whole(status, &headers, &body).await
    }

    async fn send(&mut self, events: impl IntoIterator<Item = Value>) -> io::Result<()> {
        if self.streaming {
            for event in events {
                self.channel.event(&event).await?;
            }
        }
        Ok(())
    }
}
