//! The page, in a real browser.

use seats_core::FailureKind;
use seats_core::session::Chat;

use super::rig::*;
use super::tunnel::{Network, Tunnel};
use crate::browser::Browser;
use crate::harness::*;

const MARKUP: &str = "<b id=bold>why?</b><img src=x onerror=alert(1)> &amp;";
const HEADING: &str = "Operator session";

impl Browser {
    async fn send(&mut self, text: &str) {
        self.type_into("textarea", text).await;
        self.click("#send").await;
    }

    async fn confirm(&mut self, button: &str) {
        self.click(button).await;
        self.click("#confirm").await;
    }

    /// The seconds that the countdown shows, if it is running.
    async fn countdown(&mut self) -> Option<u32> {
        let text = self.texts("#countdown").await.pop()?;
        let (minutes, seconds) = text.split(' ').find_map(|word| word.split_once(':'))?;
        Some(minutes.parse::<u32>().unwrap() * 60 + seconds.parse::<u32>().unwrap())
    }
}

/// ada's page, loaded through a tunnel.
async fn through_a_tunnel(rig: &Rig) -> (Served, Tunnel, Browser) {
    let mut tunnel = Tunnel::new().await;
    let served = rig.on_the_web(&format!("--origin {}", tunnel.origin)).await;
    tunnel.forward_to(&served.host);
    let mut browser = Browser::open(&format!("{}/#{}", tunnel.origin, served.token)).await;
    browser.until_it_shows("The agent is listening.").await;
    (served, tunnel, browser)
}

#[tokio::test]
#[ignore = "needs chromium: run scripts/test"]
async fn an_operator_chats_ends_the_session_and_keeps_the_outcome() {
    let rig = Rig::new();
    let served = rig.on_the_web("").await;
    let (address, _) = served.link.split_once('#').unwrap();
    let mut browser = Browser::open(address).await;
    browser.until_it_shows("Not admitted").await;
    browser.evaluate(&format!("location.hash = {:?}", served.token)).await;
    browser.until_it_shows("Ready as nobody.").await;

    browser.send(&format!("{MARKUP} {}", "w".repeat(300))).await;
    browser.until_it_shows(&format!("heard ada: {MARKUP}")).await;
    browser.send("look").await;
    browser.until_it_shows("[failed, exit code 3] $ cat <b>log</b>").await;
    assert_eq!(browser.evaluate("document.querySelectorAll('b, img').length").await, 0);
    browser.assert_layout(&[HEADING]).await;

    browser.click("#end").await;
    browser.assert_layout(&[HEADING, "End the session?"]).await;
    browser.click("#back").await;
    browser.send("still here").await;
    browser.until_it_shows("heard ada: still here").await;
    assert_eq!(rig.notes(), [""; 0]);

    browser.evaluate("navigator.serviceWorker.ready").await;
    browser.confirm("#end").await;
    browser.until_it_shows("The session is over. Ended by ada.").await;
    browser.assert_layout(&[HEADING, "Outcome"]).await;
    assert_eq!(ended(served.seats).await.code, 0);
    assert_eq!(rig.notes(), ["final"]);

    // The server has gone.
    browser.reload().await;
    browser.until_it_shows("heard ada: still here").await;
    assert_eq!(browser.texts("#outcome .summary").await, ["Applied"]);
    browser.open_tab(&served.link).await;
    browser.until_it_shows("1. done: ").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs chromium: run scripts/test"]
async fn everyone_sees_who_speaks_and_who_ends_it_and_an_ending_can_be_cancelled() {
    let rig = Rig::new();
    let mut served = rig.on_the_web("").await;
    let bobs_link = link_for("bob", &mut served.seats).await;
    let mut browser = Browser::open(&served.link).await;
    browser.until_it_shows("Ready as nobody.").await;
    type_line(&mut served.seats, "drift").await;
    browser.until_it_shows("Warning: protocol_drift: ").await;
    browser.until_it_shows("Drifted.").await;
    browser.send("one\nhang").await;
    browser.until_it_shows("The agent is working.").await;
    browser.confirm("#end").await;
    browser.until_it_shows("The session is ending. Ended by ada.").await;

    let adas_tab = browser.open_tab(&bobs_link).await;
    browser.until_it_shows("The session is ending. Ended by ada.").await;
    assert_eq!(browser.texts(".speaker").await, ["Agent", "At the terminal", "Agent", "ada"]);
    assert_eq!(browser.texts("button").await, ["Cancel session"]);
    browser.confirm("#cancel").await;
    browser.until_it_shows("The session is over. Cancelled by bob.").await;
    browser.switch_to(adas_tab).await;
    browser.until_it_shows("The session is over. Cancelled by bob.").await;
    browser.assert_layout(&[HEADING, "Outcome"]).await;

    let Ended { code, stdout, stderr } = ended(served.seats).await;
    assert!(code == 130 && rig.notes().is_empty(), "{code}: {stderr}");
    assert!(stdout.contains("operator| ada: one\noperator| ada: hang\n"), "{stdout}");
    assert!(stderr.contains("ada ended the session\nseats: bob cancelled the session"), "{stderr}");
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs chromium: run scripts/test"]
async fn it_shows_the_queue_a_countdown_that_typing_restarts_and_the_size_limit() {
    let rig = Rig::new();
    let mut first = rig.supervise("--session").spawn().unwrap();
    line_with(first.stdout.as_mut().unwrap(), "Ready").await;
    let mut served = rig.on_the_web("").await;
    line_with(served.seats.stderr.as_mut().unwrap(), "queued behind an earlier pass").await;
    let mut browser = Browser::open(&served.link).await;
    browser.until_it_shows("Queued: ").await;
    assert_eq!(browser.countdown().await, None);

    first.stdin = None;
    browser.until_it_shows("and applies the agent's actions").await;
    let lowest = soon(async {
        loop {
            if let Some(left @ ..=596) = browser.countdown().await {
                return left;
            }
        }
    })
    .await;
    browser.send(&"é".repeat(Chat::LONGEST_MESSAGE / 2 + 1)).await;
    soon(async { while browser.countdown().await.unwrap() <= lowest {} }).await;
    browser.until_it_shows("has 16,386 bytes, and the limit is 16,384").await;
    browser.assert_layout(&[HEADING]).await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs chromium: run scripts/test"]
async fn a_message_whose_answer_is_lost_reaches_the_agent_once() {
    let rig = Rig::new();
    let (served, tunnel, mut browser) = through_a_tunnel(&rig).await;
    tunnel.set(Network::LosesAnswers);
    browser.send("once").await;
    browser.until_it_shows("may not have arrived").await;
    browser.click("#send").await;
    tunnel.set(Network::Up);
    browser.until_it_shows("heard ada: once").await;
    assert_eq!(browser.evaluate("document.querySelector('textarea').value").await, "");

    // The same words, typed again, are a new message.
    browser.send("once").await;
    browser.until("document.querySelectorAll('.own').length == 2").await;
    browser.confirm("#end").await;
    assert_eq!(ended(served.seats).await.stdout.matches("heard ada: once").count(), 2);
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs chromium: run scripts/test"]
async fn a_tab_that_is_offline_at_the_end_still_gets_the_outcome() {
    let rig = Rig::new();
    let (mut served, tunnel, mut browser) = through_a_tunnel(&rig).await;
    tunnel.set(Network::Down);
    browser.until_it_shows("cannot be reached").await;

    // The same operator's other tab, which shares no storage with the first.
    let offline_tab = browser.open_tab(&served.link).await;
    browser.until_it_shows("The agent is listening.").await;
    browser.send("crash").await;
    browser.until_it_shows("nothing was applied").await;
    line_with(served.seats.stderr.as_mut().unwrap(), "a page lacks the outcome").await;

    tunnel.set(Network::Up);
    browser.switch_to(offline_tab).await;
    browser.until_it_shows("nothing was applied").await;
    browser.assert_layout(&[HEADING, "Outcome"]).await;
    assert_eq!(ended(served.seats).await.code, i32::from(FailureKind::Exited.exit_code()));
    browser.close().await;
}
