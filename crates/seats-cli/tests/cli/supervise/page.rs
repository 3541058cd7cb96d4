//! The page, in a real browser.

use super::browser::Browser;
use super::rig::Rig;
use crate::harness::*;

const MARKUP: &str = "<b id=bold>why?</b><img src=x onerror=alert(1)> &amp;";

#[tokio::test]
#[ignore = "needs chromium: run scripts/test"]
async fn an_operator_chats_ends_the_session_and_sees_the_outcome() {
    let rig = Rig::new();
    let served = rig.on_the_web("").await;
    let (address, _) = served.link.split_once('#').unwrap();
    let mut browser = Browser::open(address).await;
    browser.until_it_shows("Not admitted").await;
    browser.evaluate(&format!("location.hash = {:?}", served.token)).await;
    browser.until_it_shows("Ready as nobody.").await;

    browser.type_into("textarea", MARKUP).await;
    browser.click("#send").await;
    browser.until_it_shows(&format!("heard ada: {MARKUP}")).await;
    assert_eq!(browser.evaluate("document.querySelectorAll('b, img').length").await, 0);
    assert_eq!(rig.notes(), [""; 0]);

    browser.click("#end").await;
    browser.until_it_shows("The session is over.").await;
    let outcome = browser.evaluate("document.querySelector('#outcome').innerText").await;
    assert!(outcome.as_str().unwrap().contains("applied"), "{outcome}");
    assert_eq!(ended(served.seats).await.code, 0);
    assert_eq!(rig.notes(), ["final"]);
    browser.close().await;
}
