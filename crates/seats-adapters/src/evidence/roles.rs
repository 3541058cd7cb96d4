//! Tells the CLI and its launchers from the processes that the CLI started.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use super::inspect::{self, Stream};
use super::member::{Member, Role};

/// What is known of a CLI before any process is read.
#[derive(Clone)]
pub(super) struct Cli {
    /// The process that was launched, which may be only the first of the CLI's launchers.
    leader: i32,
    /// Its arguments, as they stand within a command line.
    arguments: Vec<u8>,
}

impl Cli {
    pub(super) fn new(leader: i32, arguments: &[OsString]) -> Self {
        let mut joined = vec![0];
        for argument in arguments {
            joined.extend(argument.as_bytes().iter().chain(&[0]));
        }
        // Leaves room for whatever a launcher puts in front.
        joined.truncate(inspect::COMMAND_LINE_BYTES / 2);
        Self { leader, arguments: if arguments.is_empty() { Vec::new() } else { joined } }
    }

    /// Gives each member its role. The CLI is older than its turn, which began at `turn_began`.
    pub(super) fn assign_roles(&self, members: &mut [Member], turn_began: Option<u64>) {
        // The CLI reads what its helpers and tools print, so only it and its launchers print to
        // the supervisor or the terminal, or to a launcher that relays the output.
        let mut outputs = Vec::new();
        let mut sessions = HashSet::from([self.leader]);
        let mut agents = HashSet::new();
        for member in &mut *members {
            let is_early = turn_began.is_none_or(|began| member.stat.started <= began);
            let shares_session = sessions.contains(&member.stat.session);
            if !is_early && !shares_session {
                continue;
            }
            let output = Stream::of(member.pid, 1);
            // Where no output can be read, that would hide every helper. The arguments have to do.
            let if_unread = shares_session && inspect::has_details();
            let shares_output = output.as_ref().map_or(if_unread, |output| {
                outputs.contains(output) && (shares_session || !output.is_file())
            });
            if member.pid == self.leader
                || shares_output
                || (is_early && self.was_given_the_arguments(member))
            {
                agents.insert(member.pid);
                sessions.insert(member.stat.session);
                outputs.extend(output);
            } else if !shares_session {
                member.has_input = Stream::of(member.pid, 0).is_none_or(|input| !input.is_file());
            }
        }
        // Whatever started the CLI is one of its launchers.
        for member in members.iter().rev() {
            if agents.contains(&member.pid) && member.pid != self.leader {
                agents.insert(member.stat.parent);
                sessions.insert(member.stat.session);
            }
        }
        for member in members {
            member.role = if agents.contains(&member.pid) {
                Role::Agent
            } else if sessions.contains(&member.stat.session) {
                Role::Helper
            } else {
                Role::Tool
            };
        }
    }

    /// A mere fork has its parent's command line, and may be about to become anything.
    fn was_given_the_arguments(&self, member: &Member) -> bool {
        if self.arguments.is_empty() {
            return false;
        }
        let line = inspect::command_line(member.pid);
        memchr::memmem::find(&line, &self.arguments).is_some()
            && line != inspect::command_line(member.stat.parent)
    }
}
