//! A first turn and a warm one, beside each maker's own SDK.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use seats_core::transcript::JsonLines;
use seats_core::{Conversation, Run};
use seats_testkit::{AgentHome, FakeProvider, Response};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::agents;
use super::table::{Samples, Table, Target};
use crate::Outcome;

const REPLY: &str = "Done.";

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    for agent in ["claude", "codex"] {
        compare(agent, if quick { 5 } else { 40 }, table).await?;
    }
    Ok(())
}

async fn compare(agent: &str, rounds: usize, table: &mut Table) -> Outcome<()> {
    let provider = FakeProvider::sequence([Response::reply(REPLY)]).await?;
    let (ours, theirs) =
        (agents::home(agent, provider.url())?, agents::home(agent, provider.url())?);
    let mut sdk = Sdk::start(agent, &theirs)?;
    let ms = |times: &Samples| format!("{:.1} ms", times.median());

    let alone = async || time(Run::new(agents::adapter(agent, &ours), agents::task(&ours))).await;
    let [first, sdk_first] = take_turns(rounds, alone, async || sdk.time("first").await).await?;
    let ratio = Target::Within(first.median() / sdk_first.median(), 1.1);
    table.row(
        &format!("A first turn of {agent}"),
        &ms(&first),
        &format!("its SDK {}", ms(&sdk_first)),
        ratio,
    );

    let title = format!("A warm turn of {agent}");
    // codex's SDK starts a process for every turn.
    let peers = if agent == "claude" { &["warm", "resumed"][..] } else { &["resumed"] };
    for &peer in peers {
        let chat = Conversation::new(agents::adapter(agent, &ours));
        let next = async || time(chat.turn(agents::task(&ours))).await;
        let [warm, other] = take_turns(rounds, next, async || sdk.time(peer).await).await?;
        chat.close().await;
        let (name, target) = match peer {
            "warm" => ("its SDK, streaming", Target::Within(warm.median() / other.median(), 1.1)),
            _ => ("its SDK, resuming", Target::AtLeast(other.median() / warm.median(), 3.0)),
        };
        table.row(&title, &ms(&warm), &format!("{name} {}", ms(&other)), target);
    }
    sdk.finish().await
}

/// The first round of each sets up its home or its conversation, and is left out.
async fn take_turns(
    rounds: usize,
    mut seats: impl AsyncFnMut() -> Outcome<Duration>,
    mut sdk: impl AsyncFnMut() -> Outcome<Duration>,
) -> Outcome<[Samples; 2]> {
    let [mut ours, mut theirs] = [Samples::default(), Samples::default()];
    // A CLI tidies up after its result, which must not be charged to the other contender.
    let settle = || tokio::time::sleep(Duration::from_millis(200));
    for round in 0..=rounds {
        let own = seats().await?;
        settle().await;
        let other = sdk().await?;
        settle().await;
        if round > 0 {
            ours.push(own);
            theirs.push(other);
        }
    }
    Ok([ours, theirs])
}

/// With the transcript on.
async fn time(run: Run<'_>) -> Outcome<Duration> {
    let began = Instant::now();
    let reply = run.sink(JsonLines::new(io::sink())).supervise().await.into_result()?;
    if reply == REPLY { Ok(began.elapsed()) } else { Err(reply.into()) }
}

/// One node process, which times each turn itself. So its own start is not counted.
struct Sdk {
    process: Child,
    orders: ChildStdin,
    times: Lines<BufReader<ChildStdout>>,
}

impl Sdk {
    fn start(agent: &str, home: &AgentHome) -> Outcome<Self> {
        let folder = std::env::var_os("SEATS_BENCH_SDKS").ok_or("run this with scripts/bench")?;
        let mut node = Command::new("node");
        node.args(["--input-type=module", "--eval", include_str!("sdk.mjs"), agent, REPLY]);
        node.arg(home.bin()).arg(home.work_dir()).current_dir(folder).env_clear().envs(home.env());
        let mut process = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (orders, times) = process.stdin.take().zip(process.stdout.take()).ok_or("no pipes")?;
        Ok(Self { process, orders, times: BufReader::new(times).lines() })
    }

    async fn time(&mut self, turn: &str) -> Outcome<Duration> {
        self.orders.write_all(format!("{turn}\n").as_bytes()).await?;
        let millis: f64 = self.times.next_line().await?.ok_or("the SDK failed")?.parse()?;
        Ok(Duration::from_secs_f64(millis / 1000.0))
    }

    async fn finish(mut self) -> Outcome<()> {
        drop(self.orders);
        Ok(self.process.wait().await.map(drop)?)
    }
}
