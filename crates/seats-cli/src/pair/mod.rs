//! `seats pair`.

mod live;
mod options;

use seats_adapters::AgentObserver;
use seats_core::pairing::{Observer, Pair, PairError, PairRecord, Post};
use seats_core::recovery::Spent;
use seats_core::{Failure, FailureKind, Journal, Record, async_trait, unblock_or_inline};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

pub(crate) use self::options::Options;
use crate::console;
use crate::mistake::Mistake;
use crate::run::{self, Signals};

const WORKER: &str = "worker";
const JOURNAL_FAILED: u8 = 1;

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    let worker = options.worker()?;
    let (task, observers) = (options.run.task()?, options.observers().await?);
    let journal = match Journal::open(options.state()?).await {
        Ok(journal) => journal,
        Err(error) => return Ok(fail(error, JOURNAL_FAILED)),
    };
    let (news, heard) = unbounded_channel();
    let adapter = worker.agent.adapter(task.folder());
    let mut pair = Pair::new(task, journal)
        .policy(worker.settings.policy())
        .steer_limit(options.steer_limit)
        .worker(WORKER, adapter);
    for (name, agent) in observers {
        pair = pair.observer(&name, Reporting { name: name.clone(), agent, news: news.clone() });
    }

    let (handle, mut signals) = (pair.handle(), Signals::new()?);
    let live = live::show(handle.events(), heard);
    let live = console::in_background(live);
    let give_up = async {
        signals.next().await;
        handle.cancel();
        signals.next().await;
    };
    let ended = tokio::select! {
        ended = pair.supervise() => Some(ended),
        () = give_up => None,
    };

    let deliver = async move {
        live.await.ok();
        unblock_or_inline(move || match ended.map(|ended| ended.map(as_one_run)) {
            Some(Ok(Some(record))) => {
                run::report(&record, console::deliver(&run::output(&record, &options.run)))
            }
            Some(Err(error @ PairError::Journal(_))) => fail(error, JOURNAL_FAILED),
            Some(Err(error)) => fail(error, Mistake::EXIT_CODE),
            Some(Ok(None)) | None => {
                let failure = Failure::new(FailureKind::Cancelled, "the pair was given up");
                fail(&failure, failure.kind().exit_code())
            }
        })
        .await
    };
    Ok(signals.or_exit(deliver).await?)
}

/// The last follow-up's record, with what the worker spent in all.
fn as_one_run(pair: PairRecord) -> Option<Record> {
    pair.runs.into_iter().map(|(_, record)| record).reduce(|earlier, mut last| {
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
