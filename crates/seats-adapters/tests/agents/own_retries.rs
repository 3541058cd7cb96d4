//! The CLIs as they come, retrying by themselves.

use seats_core::{Event, FailureKind};
use seats_testkit::{AgentHome, ProviderError, Response};

use crate::rig::{Cli, DONE, Ran, Rig};

test_on!(all: a_401_ends_at_the_second_notice);
test_on!([codex, codex_exec]: a_content_filter_is_a_retry_loop, four_reconnects_then_a_reply);

async fn run(cli: Cli, responses: impl IntoIterator<Item = Response>) -> Ran {
    let rig = Rig::new(cli, responses).await;
    let url = rig.provider.url().to_owned();
    let home = if cli == Cli::Claude { AgentHome::claude } else { AgentHome::codex };
    rig.with_home(|_| home(url)).run().await
}

fn notices(ran: &Ran) -> usize {
    ran.events.iter().filter(|event| matches!(event, Event::Retry { .. })).count()
}

async fn a_401_ends_at_the_second_notice(cli: Cli) {
    let ran = run(cli, [Response::error(ProviderError::Unauthorized)]).await;
    ran.assert_failure(FailureKind::NotAuthenticated);
    assert_eq!(notices(&ran), 2, "{ran:#?}");
}

async fn a_content_filter_is_a_retry_loop(cli: Cli) {
    let ran = run(cli, [Response::reply("Half a").then_refuse()]).await;
    ran.assert_failure(FailureKind::RefusalRetryLoop);
}

async fn four_reconnects_then_a_reply(cli: Cli) {
    let cuts = std::iter::repeat_n(Response::reply("Half a").then_cut(), 4);
    let ran = run(cli, cuts.chain([Response::reply(DONE)])).await;
    ran.assert_reply(DONE);
    assert_eq!((ran.record.attempts, notices(&ran)), (1, 4), "{ran:#?}");
}
