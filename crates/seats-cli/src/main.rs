//! The `seats` command: argument parsing and display, over the libraries.

mod classify;
mod console;
mod doctor;
mod files;
mod pipeline;
mod report;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Run a coding agent's turn so that it always ends.
#[derive(Parser)]
#[command(name = "seats", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one turn, and print its reply
    ///
    /// The exit code is 0, 2 for a wrong argument, or the failure's own; the last line on stderr
    /// then names it. SIGINT and SIGTERM cancel the run, and a second one skips the grace period.
    Run(Box<run::Options>),

    /// Run a packet of work in phases, so that it survives a crash
    ///
    /// The exit code is 0, 2 for a wrong argument or file, 3 once the pipeline has stopped short,
    /// or 1 if its journal or repository cannot be used.
    #[command(subcommand)]
    Pipeline(pipeline::Command),

    /// Add up the turn log, and suggest windows
    ///
    /// The exit code is 0, 2 for a wrong argument or a missing folder, or 1 if a file cannot be
    /// read or written.
    Report(report::Options),

    /// Check the agents, this machine and the turn log
    ///
    /// The exit code is 1 if something that was found is broken, or if no agent is usable.
    Doctor(doctor::Options),

    /// Read observations as JSON objects on stdin, and print a state for each
    Classify,
}

/// A wrong argument or file, found before anything started.
struct Mistake(String);

impl Mistake {
    const EXIT_CODE: u8 = 2;
}

impl<T: ToString> From<T> for Mistake {
    fn from(problem: T) -> Self {
        Self(problem.to_string())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let exit_code = match Cli::parse().command {
        Command::Run(options) => run::run(*options).await,
        Command::Pipeline(command) => pipeline::run(command).await,
        Command::Report(options) => report::run(options),
        Command::Doctor(options) => doctor::run(options).await,
        Command::Classify => Ok(classify::classify()),
    };
    ExitCode::from(exit_code.unwrap_or_else(|Mistake(problem)| {
        console::say(problem);
        Mistake::EXIT_CODE
    }))
}
