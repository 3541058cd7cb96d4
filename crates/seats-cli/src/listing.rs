//! How the commands put their runs on the list that `seats ps` shows, and how each is resumed.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Args, Command};
use seats_adapters::AgentKind;
use seats_core::live_runs::{Listing, LiveRun, Resume};

const CARRY_ON: &str = "You were cut short. Check what is unfinished, and carry on.";

/// The agent's own arguments, which come after `--`.
const ARGS: &str = "--";

const VIA: &str = "--via";

/// Options that the lost turn has used up, or that `seats run` does not have.
const NOT_REPEATED: [&str; 8] = [
    "--resume",
    "--fork",
    "--image",
    "--no-store",
    "--observer-env",
    "--steer-limit",
    "--show-calls",
    "--state",
];

/// Options that are not stored either, but would be missed. The first three may hold a prompt or a
/// credential. A fallback or an observer would not know the task, which is in the conversation.
const LEFT_OUT: [&str; 5] =
    ["--instructions", "--acknowledge", "--on-failure", "--fallback", "--observer"];

/// Options that mean nothing once the fallback has taken over.
const FOR_THE_FIRST_AGENT: [&str; 7] =
    ["--bin", "--model", "--exec", "--account", "--account-limit", "--fallback", ARGS];

/// Without these the agent might be allowed more, so the command does not run as it is.
const MAY_RESTRICT: [&str; 2] = [VIA, ARGS];

/// The launcher, or the agent's arguments, are left out if any of their words has one of these.
const PRIVATE_WORDS: [&str; 8] =
    ["key", "token", "secret", "passw", "auth", "prompt", "instruction", " "];

/// What `seats run` needs of a command line.
struct CommandLine {
    agent: AgentKind,
    fallback: Option<AgentKind>,
    /// With the agent's arguments last.
    given: Vec<Given>,
}

/// An option on it.
struct Given {
    name: String,
    /// With its values. `None` if they are not stored.
    words: Option<Vec<String>>,
}

/// For a command with these options, whose runs `seats run` can resume.
pub(crate) fn of_turns<Options: Args>(seat: &str) -> Listing {
    let command = Options::augment_args(Command::new("seats"));
    // The subcommand's name stands where the program's would.
    let line = read(command, env::args_os().skip(1));
    Listing::new(seat).resumed_by(move |run| resume_turn(run, line.as_ref()?))
}

/// For the pipeline in this file.
pub(crate) fn of_pipeline(packet: &str, file: &Path) -> Listing {
    let file = file.to_str().map(str::to_owned);
    Listing::new(packet)
        .resumed_by(move |_| Some(Resume::new([&program(), "pipeline", "run", file.as_ref()?])))
}

fn resume_turn(run: &LiveRun, line: &CommandLine) -> Option<Resume> {
    let CommandLine { agent, fallback, given } = line;
    let took_over = fallback.as_ref().filter(|it| *it != agent && it.name() == run.agent);
    let (agent, is_handed_off) = (took_over.unwrap_or(agent).name(), took_over.is_some());
    let mut words = vec![program(), "run".into(), agent.into()];
    // Before that, the agent would carry on with the conversation's last task.
    words.extend(with_value("--resume", run.conversation_id.as_ref().filter(|_| run.has_begun)?));
    words.push(CARRY_ON.into());
    let folder = run.folder.as_ref().filter(|it| env::current_dir().ok().as_ref() != Some(it));
    // An ACP client chooses the folder, which is then no option.
    if let Some(folder) = folder.filter(|_| !given.iter().any(|option| option.name == "--cwd")) {
        words.extend(with_value("--cwd", folder.to_str()?));
    }

    let (mut left_out, mut lacks_restriction) = (Vec::new(), false);
    for option in given {
        match &option.words {
            _ if is_handed_off && FOR_THE_FIRST_AGENT.contains(&&*option.name) => {}
            Some(more) => words.extend(more.clone()),
            None => {
                lacks_restriction |= MAY_RESTRICT.contains(&&*option.name);
                left_out.push(if option.name == ARGS {
                    "the arguments after --"
                } else {
                    &option.name
                });
            }
        }
    }
    let resume = Resume::new(words);
    let resume = if lacks_restriction { resume.with_blank() } else { resume };
    Some(match left_out.join(", ") {
        names if names.is_empty() => resume,
        names => resume.with_note(format!("the command leaves out {names}")),
    })
}

fn read(command: Command, words: impl Iterator<Item = OsString>) -> Option<CommandLine> {
    let matches = command.clone().try_get_matches_from(words).ok()?;
    let values = |id: &str| -> Option<Vec<&str>> {
        matches.get_raw(id).into_iter().flatten().map(OsStr::to_str).collect()
    };
    let is_given = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let mut given = Vec::new();
    for option in command.get_arguments().filter(|option| is_given(option.get_id().as_str())) {
        let Some(name) = option.get_long().map(|long| format!("--{long}")) else { continue };
        let words = match values(option.get_id().as_str()) {
            _ if NOT_REPEATED.contains(&&*name) => continue,
            _ if LEFT_OUT.contains(&&*name) => None,
            _ if !option.get_action().takes_values() => Some(vec![name.clone()]),
            Some(via) if name == VIA && via.join(" ").split_whitespace().any(may_be_private) => {
                None
            }
            values => values.map(|all| all.iter().flat_map(|it| with_value(&name, it)).collect()),
        };
        given.push(Given { name, words });
    }
    if is_given("args") {
        let args = values("args").filter(|args| !args.iter().any(|arg| may_be_private(arg)));
        let words = args.map(|args| [ARGS].into_iter().chain(args).map(str::to_owned).collect());
        given.push(Given { name: ARGS.into(), words });
    }
    let agent = |id| matches.get_one(id).cloned();
    Some(CommandLine { agent: agent("agent")?, fallback: agent("fallback"), given })
}

fn may_be_private(arg: &str) -> bool {
    let arg = arg.to_lowercase().replace(char::is_whitespace, " ");
    let has_login = arg.split_once("://").is_some_and(|(_, address)| address.contains('@'));
    has_login || PRIVATE_WORDS.iter().any(|word| arg.contains(word))
}

fn with_value(option: &str, value: &str) -> Vec<String> {
    match value.starts_with('-') {
        true => vec![format!("{option}={value}")],
        false => vec![option.into(), value.into()],
    }
}

/// As it was started, since it may not be on `PATH`.
fn program() -> String {
    let started_as = env::args_os().next().and_then(|name| name.into_string().ok());
    let path = |name: &String| std::path::absolute(name).ok()?.into_os_string().into_string().ok();
    match started_as {
        Some(name) if name.contains('/') => path(&name).unwrap_or(name),
        name => name.unwrap_or_else(|| "seats".into()),
    }
}
