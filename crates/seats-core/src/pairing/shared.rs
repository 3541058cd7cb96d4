//! What a pair's workers and observers have in common, and how each worker is run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::board::{Board, Lifecycle};
use super::events::PairEvent;
use super::ledger::Ledger;
use super::messages::{Steer, Steered};
use crate::contract::adapter::Adapter;
use crate::contract::failure::FailureKind;
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::policy::StallPolicy;
use crate::decide::recovery::{Recovery, Spent};
use crate::live_runs::Listing;
use crate::supervise::{Conversation, Run, RunSet};
use crate::support::feed::Feed;

/// An observer's name, and its command id.
type Command = (Arc<str>, String);

pub(super) struct Shared {
    pub(super) workers: Vec<Arc<dyn Adapter>>,
    pub(super) board: watch::Sender<Board>,
    pub(super) shows_calls: bool,
    pub(super) listing: Option<Listing>,
    pub(super) ledger: Ledger,
    pub(super) feed: Arc<Feed<PairEvent>>,
    /// By worker. A steer may wait through a start or a backoff, and must hold up no other worker's.
    pub(super) steering: Vec<tokio::sync::Mutex<()>>,
    /// The steers that were taken, at most the limit for each worker, and `None` for one under way.
    pub(super) commands: Mutex<HashMap<Command, Option<(Steer, Steered)>>>,
    pub(super) cancelled: watch::Receiver<bool>,
    pub(super) killed: watch::Receiver<bool>,
}

impl Shared {
    /// Runs a worker's turn and then its follow-ups, and returns their names and records.
    pub(super) async fn work(
        &self,
        worker: usize,
        task: &Task,
        policy: &StallPolicy,
    ) -> Vec<(String, Record)> {
        let (mut index, mut task, mut policy) = (worker, task.clone(), policy.clone());
        // Observers are told at once that a run has ended, and its record must say what is left.
        let conversation = Conversation::new(Arc::clone(&self.workers[worker])).stay_warm(false);
        let mut records = Vec::new();
        loop {
            let name = self.board.borrow().subjects[index].name.clone();
            let mut run = conversation.turn(task.clone()).policy(policy.clone());
            if let Some(listing) = &self.listing {
                let is_alone = self.workers.len() == 1;
                run = run.listed(if is_alone { listing.clone() } else { listing.for_part(&name) });
            }
            let record = self.follow(index, &name, run).await;

            // Otherwise an observer could multiply the wall clock and the caps.
            let mut recovery = Recovery::new(policy);
            recovery.set_spent(Spent::by(&record));
            let left = recovery.policy_left().ok();
            let (goes_on, mut next) = (left.is_some() && !*self.cancelled.borrow(), None);
            self.board.send_modify(|board| next = board.end(index, &record, goes_on));
            records.push((name, record));
            let Some(((next, message), left)) = next.zip(left) else { return records };
            (index, task, policy) = (next, task.follow_up(message), left);
        }
    }

    async fn follow(&self, index: usize, name: &str, run: Run<'_>) -> Record {
        let (handle, secrets) = (run.handle(), Secrets::of(&*run.adapter, &run.task));
        let mut events = handle.events();
        self.board.send_modify(|board| {
            board.subjects[index].lifecycle = Lifecycle::Running(Some(handle.clone()))
        });
        let relay = async {
            while let Some(event) = events.recv().await {
                self.board.send_if_modified(|board| board.note(index, &event, &secrets));
                self.feed.publish(&PairEvent::Run { subject: name.to_owned(), event });
            }
        };
        // A transcript costs nothing while nobody reads it.
        let mut transcript = self.shows_calls.then(|| handle.transcript());
        let relay_calls = async {
            let Some(transcript) = &mut transcript else { return };
            while let Some(line) = transcript.recv().await {
                self.board.send_if_modified(|board| board.note_call(index, &line.item));
            }
        };
        let cancel = async {
            self.until_cancelled().await;
            handle.cancel();
            self.until_killed().await;
            handle.kill();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = cancel => never,
            (record, (), ()) = futures_util::future::join3(run.supervise(), relay, relay_calls) => record,
        }
    }

    pub(super) async fn until_cancelled(&self) {
        // The pair keeps the sender for as long as it runs.
        self.cancelled.clone().wait_for(|is_cancelled| *is_cancelled).await.ok();
    }

    pub(super) async fn until_killed(&self) {
        self.killed.clone().wait_for(|is_killed| *is_killed).await.ok();
    }

    /// Stops an observer's own runs, and returns their records.
    pub(super) async fn stop(&self, runs: &RunSet) -> Vec<Record> {
        tokio::select! {
            records = runs.stop() => return records,
            () = self.until_killed() => runs.kill(),
        }
        runs.stop().await
    }

    /// Wakes whoever still watches a pair whose future was dropped.
    pub(super) fn abandon(&self) {
        self.board.send_modify(|board| {
            for subject in board.subjects.iter_mut().filter(|subject| !subject.has_ended()) {
                subject.lifecycle = Lifecycle::Ended(Some(FailureKind::Cancelled));
            }
        });
    }
}
