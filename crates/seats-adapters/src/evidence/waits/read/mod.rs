//! Reads from `/proc` what the threads of a command wait for. Nothing is traced or paused.

mod call;
mod descriptors;
mod files;
#[cfg(test)]
mod fuzz;
mod locks;
mod memory;
mod peer;
mod sockets;
mod sources;
mod status;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use self::call::{Call, Target};
use self::descriptors::Holders;
use self::memory::Memory;
use self::sources::Sources;
use self::status::ThreadStat;
use super::process::{Process, Source, Thread, Wait};
use crate::containment::procfs::{self, Stat};
use crate::evidence::inspect;
use crate::evidence::member::{Member, Role};
use crate::evidence::snapshot::TreeSnapshot;

/// What is not read by then is unknown.
const LONGEST_READING: Duration = Duration::from_millis(1500);

/// A process with more is unknown.
const MOST_THREADS: usize = 1024;

pub(super) fn processes(command: &[&Member], run: &TreeSnapshot) -> Vec<Process> {
    let deadline = Instant::now() + LONGEST_READING;
    let pids: Vec<_> = command.iter().map(|it| it.pid).collect();
    let own: HashSet<_> = pids.iter().copied().collect();

    let (mut supervisors, mut others) = (vec![std::process::id().cast_signed()], Vec::new());
    for member in run.members.iter().filter(|it| it.stat.alive && !own.contains(&it.pid)) {
        let supervises = member.role == Role::Agent || Some(member.pid) == run.keeper;
        if supervises { &mut supervisors } else { &mut others }.push(member.pid);
    }
    let holders = Holders::read(&pids, supervisors, others, deadline);
    let reader = Reader { sources: Sources::new(&holders), holders: &holders, own, deadline };
    let read = |pid| reader.process(pid).unwrap_or_else(|| Process::unread(pid, name_of(pid)));
    pids.into_iter().map(read).collect()
}

struct Reader<'a> {
    holders: &'a Holders,
    sources: Sources<'a>,
    /// The command's pids.
    own: HashSet<i32>,
    deadline: Instant,
}

impl Reader<'_> {
    fn process(&self, pid: i32) -> Option<Process> {
        self.check_time().filter(|_| inspect::has_details())?;
        let ids = files::numbered(&format!("/proc/{pid}/task"), MOST_THREADS)?;
        let stat = |id| ThreadStat::parse(&files::text(&format!("/proc/{pid}/task/{id}/stat"))?);
        let mut stats: Vec<_> =
            ids.iter().map(|id| Some((*id, stat(id)?))).collect::<Option<_>>()?;
        stats.sort_by_key(|(id, _)| *id != pid);
        // Such a thread may hold the lock on its process's memory, and a reader would join it.
        if stats.iter().any(|(_, stat)| stat.state == 'D') {
            return None;
        }
        let own_stat = Stat::of(pid)?;
        let mut children = procfs::children_given(pid, &own_stat);
        children.retain(|child| Stat::of(*child).is_some_and(|stat| stat.alive));
        // One that began since the snapshot could be doing anything.
        if !children.iter().all(|child| self.own.contains(child)) {
            return None;
        }
        let line = String::from_utf8_lossy(&inspect::command_line(pid)).into_owned();
        let program = files::name_behind(&format!("/proc/{pid}/exe"))?;
        let (name, arguments) = status::name_and_arguments(&stats.first()?.1.name, &program, &line);
        let mut process = Process {
            pid,
            name,
            program,
            arguments,
            caught: stats.first()?.1.caught,
            // The file is a kernel option.
            has_timer: files::text(&format!("/proc/{pid}/timers"))
                .map_or(stats.first()?.1.caught.has(libc::SIGALRM), |list| !list.is_empty()),
            has_children: !children.is_empty(),
            piped_to: self.holders.readers_of_stdout(pid, own_stat.parent),
            threads: Vec::new(),
        };
        let memory = Memory::open(pid);
        for (id, stat) in stats {
            self.check_time()?;
            let wait = self.thread(&process, id, &stat, memory.as_ref());
            let wait = wait.unwrap_or(Wait::on(Source::Unknown));
            process.threads.push(Thread { name: stat.name, wait });
        }
        Some(process)
    }

    fn thread(
        &self,
        process: &Process,
        id: i32,
        stat: &ThreadStat,
        memory: Option<&Memory>,
    ) -> Option<Wait> {
        let wait = || {
            let read = || files::text(&format!("/proc/{}/task/{id}/syscall", process.pid));
            let (line, memory) = (read()?, memory?);
            let call = Call::parse(&line, &|at, bytes| memory.read(at, bytes), &memory::now)?;
            // Otherwise the thread has moved on, and its memory may have held anything.
            (read()? == line).then(|| self.wait_of(call, process))
        };
        match stat.state {
            'R' => Some(Wait::on(Source::Running)),
            'S' => wait(),
            'T' if stat.is_in_background && wait() == Some(Wait::on(Source::Terminal)) => {
                Some(Wait::on(Source::StoppedForInput))
            }
            'T' => Some(Wait::on(Source::Stopped)),
            _ => None,
        }
    }

    fn wait_of(&self, Call { targets, timeout }: Call, process: &Process) -> Wait {
        let mut wait = Wait { sources: Vec::new(), timeout };
        for target in targets {
            let source = match target {
                Target::Descriptor(number, direction) => {
                    self.sources.add(process, number, direction, &mut wait);
                    continue;
                }
                Target::FileLock(number) => locks::of_a_file(process.pid, number, self.holders),
                Target::RangeLock(number) => locks::of_a_range(process.pid, number),
                Target::PrivateFutex => Source::Thread,
                Target::Futex(address) => memory::futex(process.pid, address),
                Target::Child if process.has_children => Source::Child,
                Target::Child => Source::Unknown,
                Target::Signal if process.has_children && process.caught.has(libc::SIGCHLD) => {
                    Source::Child
                }
                Target::Signal => Source::Signal,
            };
            wait.sources.push(source);
        }
        wait
    }

    fn check_time(&self) -> Option<()> {
        (Instant::now() < self.deadline).then_some(())
    }
}

/// From a file that never waits on its process.
fn name_of(pid: i32) -> String {
    let name = files::text(&format!("/proc/{pid}/comm")).unwrap_or_default();
    name.split_whitespace().next().unwrap_or("unknown").to_owned()
}
