//! The chat as a page on loopback.

mod access;
mod connections;
mod origin;
mod readers;
mod routes;
mod sent;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use seats_core::session::Chat;
use seats_core::unblock;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::access::Access;
use self::origin::Origin;
use self::readers::WAIT_FOR_TAB;
use self::routes::SessionState;
use super::Verdict;
use crate::console;
use crate::mistake::Mistake;

/// Enough for every page that is within reach to get the outcome.
const SHORT_WAIT: Duration = Duration::from_secs(5);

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
    session: Arc<SessionState>,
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

        let session = Arc::new(SessionState::new(access, chat, applies));
        let routes = routes::of(Arc::clone(&session));
        let (stop, stopped) = oneshot::channel();
        let server = tokio::spawn(connections::serve(listener, routes, stopped));
        Ok(Some(Self { session, stop, server }))
    }

    /// Tells those who follow the session how it ended.
    pub(super) fn announce(&self, outcome: Verdict) {
        self.session.outcome.send_replace(Some(outcome));
    }

    /// Stops listening once they have heard. In a hurry, it gives up on those out of reach.
    pub(super) async fn close(self, is_hurried: bool) {
        let mut all_gone = std::pin::pin!(self.session.readers.until_gone());
        if timeout(SHORT_WAIT, &mut all_gone).await.is_err() && !is_hurried {
            let longest = WAIT_FOR_TAB.as_secs();
            let note = format!("a page lacks the outcome; waiting up to {longest}s, or for Ctrl-C");
            // A paused terminal must not hold up the server.
            tokio::spawn(unblock(|| console::say(note)));
            all_gone.await;
        }
        drop(self.stop);
        self.server.await.ok();
    }
}
