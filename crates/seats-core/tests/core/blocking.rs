//! Work that blocks.

use std::sync::mpsc;
use std::time::Duration;

use seats_core::unblock;
use tokio::time::timeout;

use crate::support::secs;

#[tokio::test(start_paused = true)]
async fn a_paused_clock_waits_for_it() {
    let work = unblock(|| std::thread::sleep(Duration::from_millis(100)));
    timeout(Duration::from_millis(1), work).await.unwrap().unwrap();
}

#[test]
fn it_needs_no_room_in_tokios_pool_and_outlives_its_future() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().max_blocking_threads(1).build().unwrap().block_on(async {
        let (done, finished) = mpsc::channel();
        let fills_the_pool = tokio::task::spawn_blocking(move || finished.recv_timeout(secs(60)));
        drop(unblock(move || done.send("done")));
        assert_eq!(fills_the_pool.await.unwrap(), Ok("done"));
    });
}
