//! The user's arguments: those that must apply only once, and those that an option replaces.

use std::ffi::OsString;

use seats_core::Task;

pub(super) const SKIP_PERMISSIONS: &str = "--dangerously-skip-permissions";

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    /// The next argument, unless that is a flag.
    Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Resumes,
    /// It forks or rewinds the conversation, or makes the folder to work in. A resumed conversation
    /// has all that already.
    Prepares,
    /// It gives the conversation an id or rewinds its files, and neither can be done twice.
    Once,
}

const ONE_SHOT: [(&str, Takes, Effect); 14] = [
    ("--continue", Takes::Nothing, Effect::Resumes),
    ("-c", Takes::Nothing, Effect::Resumes),
    ("--resume", Takes::Value, Effect::Resumes),
    ("-r", Takes::Value, Effect::Resumes),
    ("--from-pr", Takes::Value, Effect::Resumes),
    ("--teleport", Takes::Value, Effect::Resumes),
    ("--fork-session", Takes::Nothing, Effect::Prepares),
    ("--session-id", Takes::Value, Effect::Once),
    ("--resume-session-at", Takes::Value, Effect::Prepares),
    ("--resume-drops-turn", Takes::Value, Effect::Prepares),
    ("--rewind-files", Takes::Value, Effect::Once),
    ("--worktree", Takes::Value, Effect::Prepares),
    ("-w", Takes::Value, Effect::Prepares),
    ("--tmux", Takes::Nothing, Effect::Prepares),
];

/// Which attempt at a task this is.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Start {
    #[default]
    First,
    RetryResuming,
    RetryAfresh,
}

impl Start {
    pub(super) fn of(task: &Task) -> Self {
        match (task.has_begun(), task.conversation_id()) {
            (false, _) => Self::First,
            (true, Some(_)) => Self::RetryResuming,
            (true, None) => Self::RetryAfresh,
        }
    }

    /// Those of the user's arguments that still apply.
    pub(super) fn keep(self, users: &[OsString]) -> Vec<OsString> {
        let is_spent = |effect| match self {
            Self::First => false,
            Self::RetryResuming => true,
            // The prompt may mean nothing outside the conversation that the user chose.
            Self::RetryAfresh => effect == Effect::Once,
        };
        let (mut kept, mut rest) = (Vec::new(), users.iter().peekable());
        while let Some(arg) = rest.next_if(|arg| *arg != "--") {
            match one_shot(arg) {
                Some((takes, effect)) if is_spent(effect) => {
                    let is_value = |arg: &&OsString| !arg.as_encoded_bytes().starts_with(b"-");
                    rest.next_if(|arg| takes == Takes::Value && is_value(arg));
                }
                _ => kept.push(arg.clone()),
            }
        }
        kept.extend(rest.cloned());
        kept
    }
}

/// Whether these arguments take up an earlier conversation.
pub(super) fn resume(args: &[OsString]) -> bool {
    args.iter().filter_map(one_shot).any(|(_, effect)| effect == Effect::Resumes)
}

/// The value of each use of a long flag.
pub(super) fn values(args: &[OsString], flag: &str) -> Vec<String> {
    split(args, flag).0
}

/// The arguments without a long flag and its value.
pub(super) fn without(args: &[OsString], flag: &str) -> Vec<OsString> {
    split(args, flag).1
}

fn split(args: &[OsString], flag: &str) -> (Vec<String>, Vec<OsString>) {
    let (mut values, mut others, mut rest) = (Vec::new(), Vec::new(), args.iter().peekable());
    while let Some(arg) = rest.next_if(|arg| *arg != "--") {
        match arg.to_string_lossy().strip_prefix(flag) {
            Some("") if flag == SKIP_PERMISSIONS => {}
            Some("") => {
                values.extend(rest.next().map(|value| value.to_string_lossy().into_owned()))
            }
            Some(value) if value.starts_with('=') => values.push(value[1..].to_owned()),
            _ => others.push(arg.clone()),
        }
    }
    others.extend(rest.cloned());
    (values, others)
}

/// What is left for a one-shot flag to take, and what it does.
fn one_shot(arg: &OsString) -> Option<(Takes, Effect)> {
    let arg = arg.to_string_lossy();
    ONE_SHOT.into_iter().find_map(|(flag, takes, effect)| {
        let is_short = !flag.starts_with("--");
        match arg.strip_prefix(flag)? {
            "" => Some((takes, effect)),
            value if value.starts_with('=') || is_short && takes == Takes::Value => {
                Some((Takes::Nothing, effect))
            }
            _ => None,
        }
    })
}

#[test]
fn a_retry_leaves_out_one_shot_arguments_in_every_form() {
    let keep = |start: Start, line: &str| {
        let users: Vec<_> = line.split(' ').map(OsString::from).collect();
        start.keep(&users).join(" ".as_ref()).into_string().unwrap()
    };
    let line = "--session-id a --resume-session-at=b -rc --fork-session --effort low -w \
                --resume --verbose --worktree d -c --resumed -- --continue";
    assert_eq!(keep(Start::First, line), line);
    assert_eq!(keep(Start::RetryResuming, line), "--effort low --verbose --resumed -- --continue");
    assert_eq!(keep(Start::RetryAfresh, line), line.replace("--session-id a ", ""));
}
