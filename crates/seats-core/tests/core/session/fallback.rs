//! Another agent takes over a pass.

use seats_core::FailureKind;
use seats_core::session::{PassRequest, SessionError};

use super::*;
use crate::support::failing;

async fn hold_session(rig: &Rig, spare: &Scripted) -> Result<String, SessionError> {
    let supervisor = rig.supervisor.clone().fallback(spare.clone());
    let pass = supervisor.submit(PassRequest::session("look")).await?;
    pass.chat().say("why?")?;
    pass.chat().end();
    Ok(pass.run().await?.reply)
}

#[tokio::test(start_paused = true)]
async fn it_keeps_the_session_that_it_took_over_at_the_first_turn() {
    let rig = Rig::new([failing(FailureKind::Quota)]);
    let spare = talker([says("ready"), says("because"), says(&block("mended"))]);
    hold_session(&rig, &spare).await.unwrap();
    assert_eq!((rig.agent.attempts().len(), spare.attempts().len()), (1, 3));
    assert_eq!(prompts(&spare)[0], prompts(&rig.agent)[0]);
    assert_eq!(rig.applied().await, ["mended"]);
}

#[tokio::test(start_paused = true)]
async fn it_never_joins_a_conversation_that_has_begun() {
    let (rig, spare) = (Rig::new([says("ready"), failing(FailureKind::Quota)]), talker([says("")]));
    let ended = hold_session(&rig, &spare).await;
    assert!(matches!(ended, Err(SessionError::Turn(why)) if why.kind() == FailureKind::Quota));
    assert!(spare.attempts().is_empty());
}
