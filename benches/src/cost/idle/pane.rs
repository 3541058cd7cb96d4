//! A run in tmux that waits.

use std::fs;
use std::time::{Duration, SystemTime};

use futures::future::try_join_all;
use seats_adapters::{Claude, Codex, Command, Tmux};
use seats_core::{Event, Run, RunEvent, Task};
use seats_testkit::{FakeProvider, ProviderRequest, Response};

use super::{Meter, offset, policy};
use crate::Outcome;
use crate::cost::table::Samples;
use crate::cost::{agents, system};

const SPINNER: &str =
    r"while sleep 0.1; do printf '\r%s Working (%ss)' $((n++ % 4)) $SECONDS; done";

pub(super) async fn cost(subject: &str, wait: &str, meter: &Meter) -> Outcome<[f64; 2]> {
    let first = match wait {
        "tool" => Response::new().shell("sleep 600"),
        "approval" => Response::new().shell_needing_approval("touch made"),
        _ => Response::hang(),
    };
    let provider = FakeProvider::start(move |request| respond(request, &first)).await?;
    let mut home = agents::home(subject, provider.url())?;
    if wait == "approval" {
        home = home.asking_for_approval()?;
    }
    let tmux = match (subject, wait) {
        ("codex", _) => Tmux::codex(Codex::new().bin(home.bin()).env_clear().envs(home.env())),
        ("claude", _) => Tmux::claude(Claude::new().bin(home.bin()).env_clear().envs(home.env())),
        (_, "spinner") => shell(SPINNER),
        _ => shell("sleep 600"),
    };
    let run = Run::new(tmux, agents::task(&home)).policy(policy());
    let handle = run.handle();
    let mut events = handle.events();
    let measure = async {
        let mut attach_command = String::new();
        loop {
            let RunEvent::Worker(event) = events.recv().await.ok_or("the run ended early")? else {
                continue;
            };
            match (event, wait) {
                (Event::Terminal { attach }, _) => attach_command = attach,
                (Event::ApprovalRequested(_), "approval")
                | (Event::ToolStarted(_), "tool" | "sleep" | "spinner")
                | (Event::TurnStarted, "model") => break,
                _ => {}
            }
        }
        let (keeper, tmux) = processes(&attach_command).await?;
        meter.read(&[keeper], &tmux).await
    };
    let measure = async {
        let cost = measure.await;
        handle.cancel();
        cost
    };
    let (record, cost) = tokio::join!(run.supervise(), measure);
    cost.map_err(|error| format!("{subject}, {wait}: {error}: {:?}", record.failure).into())
}

fn respond(request: &ProviderRequest, first: &Response) -> Response {
    match (request.body().pointer("/text/format"), request.running_session()) {
        // codex's interface also asks for a title.
        (Some(_), _) => Response::reply(r#"{"title":"Work"}"#),
        (None, Some(session)) => Response::new().poll(session),
        (None, None) => first.clone(),
    }
}

/// The pane's keeper, and the server with its other children.
async fn processes(attach_command: &str) -> Outcome<(String, Vec<String>)> {
    let socket = attach_command.split(' ').nth(2).ok_or("no socket")?.trim_matches('\'');
    let ask = ["-S", socket, "display-message", "-p", "#{pid} #{pane_pid}"];
    let answer = tokio::process::Command::new("tmux").args(ask).output().await?.stdout;
    let (server, keeper) = str::from_utf8(&answer)?.trim().split_once(' ').ok_or("no server")?;
    let mut tmux = system::children(server)?;
    tmux.retain(|child| child != keeper);
    tmux.push(server.to_owned());
    Ok((keeper.to_owned(), tmux))
}

/// How long after a silence a word takes to become an event. A file's date says when it was said.
pub(super) async fn reactions(count: u32) -> Outcome<Samples> {
    let one = async |sample| -> Outcome<Duration> {
        let folder = tempfile::tempdir()?;
        let silence = Duration::from_millis(6000 + 300 * u64::from(sample)) + offset(sample, count);
        let script = format!("sleep {}; : >said; echo woken; sleep 600", silence.as_secs_f64());
        let run = Run::new(shell(&script), Task::default().in_folder(folder.path()));
        let handle = run.handle();
        let mut events = handle.events();
        let hear = async {
            while let Some(event) = events.recv().await {
                if let RunEvent::Worker(Event::ToolOutput { text, .. }) = event
                    && text.contains("woken")
                {
                    handle.cancel();
                    return Some(SystemTime::now());
                }
            }
            None
        };
        let heard = tokio::join!(run.supervise(), hear).1.ok_or("the word was not heard")?;
        Ok(heard.duration_since(fs::metadata(folder.path().join("said"))?.modified()?)?)
    };
    let mut times = Samples::default();
    try_join_all((0..count).map(one)).await?.into_iter().for_each(|time| times.push(time));
    Ok(times)
}

fn shell(script: &str) -> Tmux {
    Tmux::command(Command::new("bash").args(["-c", script]))
}
