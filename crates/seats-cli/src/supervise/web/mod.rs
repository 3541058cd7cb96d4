//! The chat as a page on loopback.

mod access;
mod connections;
mod origin;
mod routes;

use std::net::Ipv4Addr;
use std::time::Duration;

use clap::Args;
use seats_core::session::Chat;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use self::access::Access;
use self::origin::Origin;
use self::routes::{Ending, SessionState};
use super::Verdict;
use crate::console;
use crate::mistake::Mistake;

/// How long the outcome is kept for an operator who has had the page open.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Web page")]
pub(super) struct Options {
    /// Serve the session as a page on 127.0.0.1 as well
    #[arg(id = "web", long, requires = "operators")]
    pub(super) is_on: bool,
    /// Print a secret link for this person; repeatable
    #[arg(long = "operator", value_name = "NAME", requires = "web", value_parser = name)]
    operators: Vec<String>,
    /// Also admit a page loaded from this tunnel or proxy; repeatable
    #[arg(long = "origin", value_name = "URL", requires = "web")]
    origins: Vec<Origin>,
    /// The port [default: any free one]
    #[arg(long, value_name = "N", requires = "web")]
    port: Option<u16>,
}

/// A name needs no escaping in a link or a header.
fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c));
    let name = (is_plain && (1..=64).contains(&text.len())).then(|| text.to_owned());
    name.ok_or("use up to 64 ASCII letters, digits and - _ . @")
}

pub(super) struct Site {
    ending: watch::Sender<Ending>,
    stop: oneshot::Sender<()>,
    server: JoinHandle<()>,
}

impl Site {
    /// Listens, and only then prints the links. `None` without `--web`.
    pub(super) async fn open(
        options: &Options,
        chat: Chat,
        applies: bool,
    ) -> Result<Option<Self>, Mistake> {
        if !options.is_on {
            return Ok(None);
        }
        let port = options.port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener =
            listener.map_err(|error| format!("cannot listen on port {port}: {error}"))?;
        let origins = [&[Origin::of(listener.local_addr()?)], &*options.origins].concat();
        let access = Access::new(origins, &options.operators)?;
        access.links().for_each(|(name, link)| console::say(format_args!("for {name}: {link}")));

        let ending = watch::Sender::default();
        let routes = routes::of(SessionState { access, chat, applies, ending: ending.clone() });
        let (stop, stopped) = oneshot::channel();
        let server = tokio::spawn(connections::serve(listener, routes, stopped));
        Ok(Some(Self { ending, stop, server }))
    }

    /// Tells those who follow the session how it ended, and stops listening.
    pub(super) async fn close(self, outcome: Verdict) {
        self.ending.send_modify(|ending| ending.outcome = Some(outcome));
        let mut ending = self.ending.subscribe();
        let all_told = ending.wait_for(|ending| ending.yet_to_hear.is_empty());
        drop(tokio::time::timeout(LINGER, all_told).await);
        drop(self.stop);
        self.server.await.ok();
    }
}
