//! `seats pair`.

mod live;
mod log;
mod options;

use seats_adapters::AgentObserver;
use seats_core::pairing::{Observer, Pair, PairError, Post};
use seats_core::recovery::Spent;
use seats_core::{Failure, Journal, Record, async_trait, unblock_or_inline};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

pub(crate) use self::options::Options;
use crate::mistake::Mistake;
use crate::run::{self, Signals};
use crate::{console, diagnosis, listing};

const WORKER: &str = "worker";
const JOURNAL_FAILED: u8 = 1;

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    let worker = options.worker()?;
    let (task, observers) = (options.run.task(&worker).await?, options.observers().await?);
    let journal = match Journal::open(options.state()?).await {
        Ok(journal) => journal,
        Err(error) => return Ok(fail(error, JOURNAL_FAILED)),
    };
    let (news, heard) = unbounded_channel();
    let adapter = worker.agent.adapter(task.folder());
    let listing = listing::of_turns::<Options>(options.run.reporting.seat_name(adapter.name()));
    let mut pair = Pair::new(task, journal)
        .policy(worker.settings.policy())
        .steer_limit(options.steer_limit)
        .show_calls(options.show_calls)
        .listed(listing)
        .worker(WORKER, adapter);
    for (name, agent) in observers {
        pair = pair.observer(&name, Reporting { name: name.clone(), agent, news: news.clone() });
    }

    let (handle, mut signals) = (pair.handle(), Signals::new()?);
    let live = live::show(handle.events(), heard);
    let live = console::in_background(live);
    let ended = tokio::select! {
        ended = pair.supervise() => ended,
        never = signals.stop(|| handle.cancel(), || handle.kill()) => match never {},
    };
    let pair = match ended {
        Ok(pair) => pair,
        Err(error @ PairError::Journal(_)) => return Ok(fail(error, JOURNAL_FAILED)),
        Err(error) => Err(error)?,
    };
    let record = as_one_run(pair.runs).ok_or(PairError::NoWorker)?;

    let output = run::output(&record, &options.run);
    let print = async {
        live.await.ok();
        unblock_or_inline(move || console::deliver(&output)).await.flatten()
    };
    let printed = signals.or_give_up(print).await;
    let outcome = run::outcome(&record, matches!(printed, Some(Ok(()))));
    let logged = log::write(&options.run.reporting, &record, outcome, pair.observer_runs).await;
    let Some(printed) = printed else { Signals::exit() };
    let report = unblock_or_inline(move || {
        if let Err(error) = logged {
            console::say(format_args!("could not write the turn log: {error}"));
        }
        record.diagnosis.iter().for_each(|it| diagnosis::show(it, true));
        run::report(&record, printed)
    });
    Ok(signals.or_exit(report).await?)
}

/// The last follow-up's record, with what the worker spent in all.
fn as_one_run(runs: Vec<(String, Record)>) -> Option<Record> {
    runs.into_iter().map(|(_, record)| record).reduce(|earlier, mut last| {
        Spent::by(&earlier).add_to(&mut last);
        last
    })
}

fn fail(problem: impl ToString, exit_code: u8) -> u8 {
    console::say(problem.to_string());
    exit_code
}

/// Tells how an observer ended as soon as it has, since its worker may go on for hours unwatched.
struct Reporting {
    name: String,
    agent: AgentObserver,
    news: UnboundedSender<String>,
}

#[async_trait]
impl Observer for Reporting {
    async fn observe(&self, post: Post) -> Result<(), Failure> {
        let ended = self.agent.run(post).await.and_then(|record| record.into_result());
        let news = match &ended {
            Ok(reply) => format!("observer {} is done: {reply}", self.name),
            Err(failure) => format!("observer {} failed: {failure}", self.name),
        };
        self.news.send(news).ok();
        ended.map(drop)
    }
}
