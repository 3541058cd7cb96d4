//! `seats supervise`.

mod narration;
mod options;
mod profile;
mod terminal;
mod verdict;
mod web;

use std::io::{self, IsTerminal};

use seats_core::live_runs::Listing;
use seats_core::session::{SessionError, Supervisor};
use seats_core::unblock_or_inline;

use self::narration::Narrator;
pub(crate) use self::options::Options;
use self::profile::Profile;
use self::verdict::Verdict;
use self::web::Site;
use crate::mistake::Mistake;
use crate::run::Signals;
use crate::{console, execute};

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    let Profile { agent, fallback, policy, template } = options.profile().await?;
    let template = options.in_folder(template, agent.is_remote())?;
    let (executor, journal) = execute::load(&options.policy, options.apply).await?;
    // Its conversation is of no use without the executor, so a lost pass is not resumed.
    let listing = Listing::new("supervise");
    let mut supervisor =
        Supervisor::new(journal, executor, agent).template(template).policy(policy).listed(listing);
    if let Some(fallback) = fallback {
        supervisor = supervisor.fallback(fallback);
    }
    if let Some(cooldown) = options.cooldown() {
        supervisor = supervisor.cooldown(cooldown);
    }
    let pass = match supervisor.submit(options.request()).await {
        Ok(pass) => pass,
        Err(error @ SessionError::BadIdleTimeout) => Err(format!("--idle: {error}"))?,
        Err(error) => return Ok(Verdict::of(Err(error)).print()),
    };

    let (chat, mut signals) = (pass.chat(), Signals::new()?);
    let site = Site::open(&options.web, chat.clone(), options.apply).await?;
    if options.session {
        console::say("type a message a line; /end ends the session, and Ctrl-C cancels it");
        tokio::spawn(terminal::listen(chat.clone(), site.is_some()));
    }
    let is_interactive = options.session && io::stdin().is_terminal();
    let narrator = Narrator { is_session: options.session, applies: options.apply, is_interactive };
    let shown = console::in_background(narrator.show(chat.clone()));

    let finish = async {
        let verdict = Verdict::of(pass.run().await);
        if let Some(site) = &site {
            site.announce(verdict.clone());
        }
        if let Err(error) = shown.await.flatten() {
            console::say(format_args!("could not write to stdout: {error}"));
        }
        unblock_or_inline(move || verdict.print()).await
    };
    let (exit_code, was_signalled) = {
        let mut finish = std::pin::pin!(finish);
        tokio::select! {
            exit_code = &mut finish => (exit_code?, false),
            () = signals.next() => {
                chat.cancel();
                (signals.or_exit(finish).await?, true)
            }
        }
    };
    if let Some(site) = site {
        // The outcome stands, so a signal now only cuts the wait short.
        tokio::select! {
            () = site.close(was_signalled) => {}
            () = signals.next() => {}
        }
    }
    Ok(exit_code)
}
