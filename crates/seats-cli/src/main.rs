//! The `seats` command: argument parsing and display, over the libraries.

mod account;
mod acp;
mod classify;
mod console;
mod diagnosis;
mod doctor;
mod execute;
mod listing;
mod mistake;
mod pair;
mod pipeline;
mod ps;
mod report;
mod run;
mod supervise;
mod turn_log;
mod waiting;
mod worker_flags;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use seats_core::{Failure, FailureKind, unblock};

use self::mistake::Mistake;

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

    /// Serve the Agent Client Protocol on stdin and stdout, with each turn supervised
    ///
    /// It ends when the client closes either stream, and exits with 0. SIGINT and SIGTERM cancel the
    /// turns, a second one skips the wait, and the exit code is then 130. It is 2 for a wrong
    /// argument, and 1 if a stream fails.
    Acp(Box<acp::Options>),

    /// Run one turn while other agents watch it, and may steer it
    ///
    /// It prints the worker's reply, and exits as `run` does, or with 1 if the journal cannot be
    /// used. Supervision is shown on stderr. SIGINT and SIGTERM cancel the worker and its observers.
    Pair(Box<pair::Options>),

    /// Run a packet of work in phases, so that it survives a crash
    ///
    /// The exit code is 0, 2 for a wrong argument or a file, journal or repository that cannot be
    /// opened, 3 once the pipeline has stopped short, or 1 if one of those fails later.
    #[command(subcommand)]
    Pipeline(pipeline::Command),

    /// Apply the actions that a supervising agent's reply, on stdin, asks for
    ///
    /// The exit code is 0, 2 for a wrong argument or file, 3 if the batch was refused, 4 if an
    /// action failed or its result is unknown, or 1 if the journal cannot be written. SIGINT and
    /// SIGTERM stop the action under way, wait for it to end, and exit 130.
    Execute(execute::Options),

    /// Have a read-only agent investigate, alone or with you, and execute what it asks for
    ///
    /// The exit code is that of `seats execute`, or the failure's own if the agent failed. SIGINT
    /// and SIGTERM cancel the pass, and nothing is applied.
    Supervise(Box<supervise::Options>),

    /// Show or clear what the runs of a shared account know
    ///
    /// The exit code is 0, 2 for a wrong argument or an unknown name, or 1 if the account's files
    /// cannot be used.
    #[command(subcommand)]
    Account(account::Command),

    /// Show this user's live runs, or why one of them is quiet
    ///
    /// A run whose host died is LOST, with the command that resumes it. The exit code is 0, 2 for a
    /// wrong argument or a run that is not on the list, or 1 if the list cannot be read.
    Ps(ps::Options),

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

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => return print_usage(&error),
    };
    // Every command needs a thread, and this way each reports the lack of one alike.
    if let Err(error) = unblock(|| ()).await {
        console::say(Failure::new(FailureKind::Adapter, error.to_string()));
        return FailureKind::Adapter.exit_code().into();
    }
    let exit_code = match command {
        Command::Run(options) => run::run(*options).await,
        Command::Acp(options) => acp::run(*options).await,
        Command::Pair(options) => pair::run(*options).await,
        Command::Pipeline(command) => pipeline::run(command).await,
        Command::Execute(options) => execute::run(options).await,
        Command::Supervise(options) => supervise::run(*options).await,
        Command::Account(command) => account::run(command).await,
        Command::Ps(options) => ps::run(options).await,
        Command::Report(options) => report::run(options),
        Command::Doctor(options) => doctor::run(options).await,
        Command::Classify => Ok(classify::classify()),
    };
    ExitCode::from(exit_code.unwrap_or_else(|Mistake(problem)| {
        console::say(problem);
        Mistake::EXIT_CODE
    }))
}

/// Prints the help, the version or a wrong argument, which clap would print as it is.
fn print_usage(error: &clap::Error) -> ExitCode {
    let text = error.render().to_string();
    if error.use_stderr() {
        console::complain(&text);
        return Mistake::EXIT_CODE.into();
    }
    u8::from(console::print(&text).inspect_err(|error| console::say(error)).is_err()).into()
}
