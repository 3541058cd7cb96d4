//! The workers of `seats-adapters`, by the names of `seats run`.

use std::path::PathBuf;

use seats_adapters::{Claude, Codex, Command, Tmux};
use seats_core::{Adapter, Failure};

use crate::refusal::{refuse_any, setup};
use crate::request::RunRequest;

/// An agent that `seats run` knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Builtin {
    /// The `codex` on `PATH`.
    Codex,
    /// The `claude` on `PATH`.
    Claude,
    /// Any program that the input names. A host that lists this also accepts any gate, and `bin`,
    /// `args` and `keep_daemons` for the other two: each lets an input choose what runs.
    Command,
}

impl Builtin {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Command => "command",
        }
    }

    pub(crate) fn adapter(self, request: &RunRequest) -> Result<Box<dyn Adapter>, Failure> {
        let RunRequest { args, bin, model, keep_daemons, tmux, .. } = request;
        Ok(match self {
            Self::Codex => {
                let codex = bin.iter().fold(Codex::new(), Codex::bin);
                let codex = model.iter().fold(codex, Codex::model);
                place(codex.args(args).keep_daemons(*keep_daemons), tmux.then_some(Tmux::codex))
            }
            Self::Claude => {
                let claude = bin.iter().fold(Claude::new(), Claude::bin);
                let claude = model.iter().fold(claude, Claude::model);
                place(claude.args(args).keep_daemons(*keep_daemons), tmux.then_some(Tmux::claude))
            }
            Self::Command => {
                place(command(request)?.keep_daemons(*keep_daemons), tmux.then_some(Tmux::command))
            }
        })
    }
}

fn place<A: Adapter + 'static>(agent: A, in_tmux: Option<impl Fn(A) -> Tmux>) -> Box<dyn Adapter> {
    match in_tmux {
        Some(in_tmux) => Box::new(in_tmux(agent)),
        None => Box::new(agent),
    }
}

fn command(request: &RunRequest) -> Result<Command, Failure> {
    let needs_agent = [
        ("bin", request.bin.is_some()),
        ("model", request.model.is_some()),
        ("allow", !request.allow.is_empty()),
        ("nudge", request.nudge && !request.tmux),
        ("model_stall", request.model_stall.is_some()),
        ("startup", request.startup.is_some()),
        ("fallback", request.fallback.is_some()),
        ("loop_repeats", request.loop_repeats.is_some()),
    ];
    refuse_any(&needs_agent, "has no effect on a plain command")?;
    let (program, args) =
        request.args.split_first().ok_or_else(|| setup("`args` must name the program"))?;
    let folder = request.cwd.clone().filter(|_| program.contains('/'));
    Ok(Command::new(folder.map_or(PathBuf::from(program), |cwd| cwd.join(program))).args(args))
}
