//! Workers that report a provider's trouble, and a count of how many are live at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use seats_adapters::{Codec, Keeper, Output, Program};
use seats_core::{Adapter, Attempt, Event, Failure, FailureKind, RetryCause, Worker, async_trait};

const RESET: Duration = Duration::from_millis(150);

/// Long enough for the account to be told, and for a run that is not the probe to stand down.
const RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Trouble {
    /// The agent says that it will retry, and then gives up.
    Outage,
    RateLimit,
    Quota,
    /// A quota with no reset time.
    NoCredit,
}

impl Trouble {
    pub(crate) const ALL: [Self; 4] = [Self::Outage, Self::RateLimit, Self::Quota, Self::NoCredit];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Outage => "account: outage",
            Self::RateLimit => "account: rate limit",
            Self::Quota | Self::NoCredit => "account: quota",
        }
    }

    pub(crate) fn kind(self) -> FailureKind {
        match self {
            Self::Outage => FailureKind::ProviderUnavailable,
            Self::RateLimit => FailureKind::RateLimited,
            Self::Quota | Self::NoCredit => FailureKind::Quota,
        }
    }

    fn failure(self) -> Failure {
        let failure = Failure::new(self.kind(), "scripted");
        match self {
            Self::RateLimit | Self::Quota => failure.with_retry_at(SystemTime::now() + RESET),
            Self::Outage | Self::NoCredit => failure,
        }
    }
}

pub(crate) struct Provider {
    pub(crate) trouble: Trouble,
    workers: AtomicU32,
    most_workers: AtomicU32,
}

impl Provider {
    pub(crate) fn new(trouble: Trouble) -> Self {
        Self { trouble, workers: 0.into(), most_workers: 0.into() }
    }

    /// If it meets the trouble, it does so in its first attempt.
    pub(crate) fn agent(self: &Arc<Self>, meets_trouble: bool) -> impl Adapter + use<> {
        Client { provider: Arc::clone(self), meets_trouble }
    }

    pub(crate) fn most_workers(&self) -> u32 {
        self.most_workers.load(SeqCst)
    }
}

struct Client {
    provider: Arc<Provider>,
    meets_trouble: bool,
}

#[async_trait]
impl Adapter for Client {
    fn name(&self) -> &str {
        "client"
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let script = match self.provider.trouble {
            _ if !self.meets_trouble || attempt.number > 1 => "sleep 0.05; echo DONE",
            Trouble::Outage => "echo RETRY; sleep 0.2; echo FAIL",
            _ => "echo FAIL",
        };
        let program = Program::new("sh").args(["-c", script]).keeper(Keeper::Required);
        program.start(attempt, Box::new(LiveWorker::new(&self.provider))).await
    }
}

/// The codec, which lives as long as its worker does.
struct LiveWorker(Arc<Provider>);

impl LiveWorker {
    fn new(provider: &Arc<Provider>) -> Self {
        provider.most_workers.fetch_max(provider.workers.fetch_add(1, SeqCst) + 1, SeqCst);
        Self(Arc::clone(provider))
    }
}

impl Drop for LiveWorker {
    fn drop(&mut self) {
        self.0.workers.fetch_sub(1, SeqCst);
    }
}

impl Codec for LiveWorker {
    fn open(&mut self, out: &mut Output) {
        out.emit(Event::TurnStarted);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let failure = self.0.trouble.failure();
        out.emit(match line {
            "RETRY" => Event::Retry { cause: RetryCause::Error(failure), delay: RETRY_DELAY },
            "FAIL" => Event::Failed(failure),
            reply => Event::Finished { reply: reply.to_owned() },
        });
    }
}
