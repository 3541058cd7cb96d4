//! The options of `seats run` for the log, the record and the notices.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser as Text;
use seats_adapters::Command;
use seats_core::turns::{Acknowledgement, Channel, Notice, Seat, TurnLog, TurnRunner};
use seats_core::{StallPolicy, Task, Window, supervise_run};

use crate::console;
use crate::mistake::Mistake;
use crate::turn_log::turn_log;

const JOB_SUMMARY: &str = "GITHUB_STEP_SUMMARY";
pub(crate) const HEADING: &str = "Log, record and notices";

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = HEADING)]
pub(crate) struct Reporting {
    /// The name in `seats ps`, and of the turn log's file [default: the agent's name]
    #[arg(long, value_name = "NAME", value_parser = Text::new())]
    seat: Option<String>,
    /// The turn log's folder [default: $SEATS_TURN_LOG_DIR, or ~/.local/state/seats/turns]
    #[arg(long, value_name = "DIR")]
    log_dir: Option<PathBuf>,
    /// What kind of thing started this run, such as schedule
    #[arg(long, value_name = "KIND", value_parser = Text::new())]
    trigger: Option<String>,
    /// Append the record, without the reply, to this file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Append the record as Markdown to $GITHUB_STEP_SUMMARY
    #[arg(long)]
    job_summary: bool,
    /// Check the program and its version before any work
    #[arg(long)]
    preflight: bool,
    /// With --preflight: exactly one of these variables must be set; repeatable
    #[arg(long, value_name = "VAR", requires = "preflight")]
    credential: Vec<String>,
    /// A shell command that announces the run; if it fails, the run goes on
    #[arg(long, value_name = "CMD", value_parser = Text::new())]
    acknowledge: Option<String>,
    /// Shell commands tried in order until one succeeds; each reads the turn line on stdin
    #[arg(long, value_name = "CMD", value_parser = Text::new())]
    on_failure: Vec<String>,
}

impl Reporting {
    /// The ids of the options that only concern the turn log.
    pub(crate) const FOR_THE_LOG: [&str; 3] = ["seat", "log_dir", "trigger"];

    /// Whether any other option was given.
    pub(crate) fn asks_for_more_than_the_log(&self) -> bool {
        let Self { seat, log_dir, trigger, .. } = self.clone();
        *self != Self { seat, log_dir, trigger, ..Self::default() }
    }

    pub(crate) fn seat_name<'a>(&'a self, agent: &'a str) -> &'a str {
        self.seat.as_deref().unwrap_or(agent)
    }

    pub(crate) fn seat(&self, agent: &str) -> Seat {
        let seat = Seat::new(self.seat_name(agent));
        match self.trigger.as_deref() {
            Some(trigger) => seat.triggered_by(trigger),
            None => seat,
        }
    }

    pub(crate) fn log(&self) -> Option<TurnLog> {
        turn_log(self.log_dir.as_deref())
    }

    pub(crate) fn runner(&self) -> Result<TurnRunner, Mistake> {
        let mut runner = TurnRunner::new(true);
        if let Some(log) = self.log() {
            runner = runner.log(log);
        }
        if let Some(file) = &self.record {
            runner = runner.record_to(file);
        }
        if self.job_summary {
            let file = std::env::var_os(JOB_SUMMARY).filter(|file| !file.is_empty());
            let file =
                file.ok_or(format!("--job-summary has no effect unless {JOB_SUMMARY} is set"))?;
            runner = runner.summarise_to(file);
        }
        if self.preflight {
            let names: Vec<_> = self.credential.iter().map(String::as_str).collect();
            let is_name = |name: &&str| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            // The word is not echoed, since the likely slip is to give the credential itself.
            if !names.iter().all(is_name) {
                Err("--credential takes a variable's name, such as OPENAI_API_KEY")?;
            }
            names.iter().flat_map(std::env::var).for_each(|value| console::conceal(&value));
            runner = runner.preflight(&names);
        }
        if let Some(script) = self.acknowledge.clone() {
            runner =
                runner.acknowledge(Channel::new("acknowledge", move |run: Acknowledgement| {
                    let about =
                        [("SEATS_SEAT", run.seat.to_string()), ("SEATS_RUN_ID", run.run_id)];
                    shell(Command::new("sh").args(["-c", &script]).envs(about), String::new())
                }));
        }
        let channels = self.on_failure.iter().cloned().zip(1..).map(on_failure);
        Ok(channels.fold(runner, TurnRunner::notify))
    }
}

/// A channel is named by its place, since its command may hold a secret.
fn on_failure((script, place): (String, u32)) -> Channel<Notice> {
    Channel::new(&format!("on-failure-{place}"), move |notice: Notice| {
        let mut line = serde_json::to_value(&notice.line).unwrap_or_default();
        if !notice.failed_channels.is_empty() {
            let names = notice.failed_channels.iter().map(|(name, _)| name.as_str());
            line["failed_channels"] = names.collect();
        }
        let command =
            Command::new("sh").args(["-c", &script]).env("SEATS_NOTICE", notice.to_string());
        shell(command, format!("{line}\n"))
    })
}

/// What a command leaves running after it succeeds, such as a mailer, is its own business.
async fn shell(
    command: Command,
    stdin: String,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let policy = StallPolicy::default().grace(Window::OFF);
    let record = supervise_run(&command.keep_daemons(true), Task::new(stdin), &policy).await;
    Ok(record.into_result().map(drop).map_err(|failure| failure.detail().to_owned())?)
}
