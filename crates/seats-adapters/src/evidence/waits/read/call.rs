//! Decodes a line of `/proc/<pid>/task/<tid>/syscall`, and the few bytes that its arguments name.

use std::time::Duration;

/// A call that waits for more descriptors is unknown.
const MOST_DESCRIPTORS: usize = 4096;

/// The bits of a `poll` or `epoll` mask that ask for data, and for room.
const READABLE: u32 = (libc::POLLIN | libc::POLLPRI | libc::POLLRDNORM) as u32;
const WRITABLE: u32 = (libc::POLLOUT | libc::POLLWRNORM) as u32;

/// Fills a buffer from an address in the process.
pub(super) type ReadMemory<'a> = &'a dyn Fn(u64, &mut [u8]) -> Option<()>;

/// The time on a clock, by its id.
pub(super) type ReadClock<'a> = &'a dyn Fn(i32) -> Option<Duration>;

#[derive(Debug, PartialEq)]
pub(super) struct Call {
    pub(super) targets: Vec<Target>,
    pub(super) timeout: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Target {
    Descriptor(i32, Direction),
    /// On the file with this descriptor, by `flock`.
    FileLock(i32),
    /// On part of it, by `fcntl`.
    RangeLock(i32),
    PrivateFutex,
    /// One that may be in shared memory, by its address.
    Futex(u64),
    Child,
    Signal,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Direction {
    /// `None` if the mask asks only to hear of errors.
    pub(super) fn of_mask(mask: u32) -> Option<Self> {
        let write = (mask & WRITABLE != 0).then_some(Self::Write);
        (mask & READABLE != 0).then_some(Self::Read).or(write)
    }
}

impl Call {
    /// `None` for any call that is not known to be a wait.
    pub(super) fn parse(line: &str, memory: ReadMemory<'_>, clock: ReadClock<'_>) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        let number = words.next()?.parse().ok()?;
        let words = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let [arguments @ .., stack, _]: [u64; 8] =
            words.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        // A 32-bit process numbers its calls differently.
        (stack > u32::MAX.into()).then(|| Arguments { memory, clock }.decode(number, arguments))?
    }
}

struct Arguments<'a> {
    memory: ReadMemory<'a>,
    clock: ReadClock<'a>,
}

impl Arguments<'_> {
    fn decode(&self, number: libc::c_long, [a, b, c, d, e, _]: [u64; 6]) -> Option<Call> {
        use libc::*;

        // An `int` fills only the low half of its register.
        let (descriptor, command) = (a as i32, b as i32);
        let readable = || vec![Target::Descriptor(descriptor, Direction::Read)];
        #[allow(non_upper_case_globals, reason = "they are libc's")]
        let (targets, timeout) = match number {
            SYS_read | SYS_readv | SYS_recvfrom | SYS_recvmsg | SYS_accept | SYS_accept4 => {
                (readable(), None)
            }
            SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg | SYS_connect => {
                (vec![Target::Descriptor(descriptor, Direction::Write)], None)
            }
            SYS_flock => (vec![Target::FileLock(descriptor)], None),
            SYS_fcntl if matches!(command, F_SETLKW | F_OFD_SETLKW) => {
                (vec![Target::RangeLock(descriptor)], None)
            }
            SYS_wait4 | SYS_waitid => (vec![Target::Child], None),
            SYS_rt_sigsuspend => (vec![Target::Signal], None),
            SYS_rt_sigtimedwait => {
                let is_for_a_child = self.word(a)? >> (SIGCHLD - 1) & 1 == 1;
                (
                    vec![if is_for_a_child { Target::Child } else { Target::Signal }],
                    self.timespec(c)?,
                )
            }
            SYS_nanosleep => (vec![], Some(self.timespec(a)??)),
            SYS_clock_nanosleep => {
                let clock = (command & TIMER_ABSTIME != 0).then_some(a as i32);
                (vec![], Some(self.time_left(self.timespec(c)??, clock)?))
            }
            SYS_futex => return self.futex(a, command, d),
            SYS_ppoll => (self.polled(a, b)?, self.timespec(c)?),
            SYS_pselect6 => (self.selected(a, [b, c, d])?, self.timespec(e)?),
            SYS_epoll_pwait => (readable(), milliseconds(d)),
            SYS_epoll_pwait2 => (readable(), self.timespec(d)?),
            #[cfg(target_arch = "x86_64")]
            SYS_epoll_wait => (readable(), milliseconds(d)),
            #[cfg(target_arch = "x86_64")]
            SYS_poll => (self.polled(a, b)?, milliseconds(c)),
            #[cfg(target_arch = "x86_64")]
            SYS_select => (self.selected(a, [b, c, d])?, self.time(e, Duration::from_micros)?),
            #[cfg(target_arch = "x86_64")]
            SYS_pause => (vec![], None),
            _ => return None,
        };
        let is_pause = targets.is_empty() && timeout.is_none();
        Some(Call { targets: if is_pause { vec![Target::Signal] } else { targets }, timeout })
    }

    fn futex(&self, address: u64, operation: i32, timeout: u64) -> Option<Call> {
        let is_real_time = operation & libc::FUTEX_CLOCK_REALTIME != 0;
        let clock = match operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME) {
            libc::FUTEX_WAIT => None,
            libc::FUTEX_WAIT_BITSET if !is_real_time => Some(libc::CLOCK_MONOTONIC),
            libc::FUTEX_WAIT_BITSET | libc::FUTEX_LOCK_PI => Some(libc::CLOCK_REALTIME),
            _ => return None,
        };
        let timeout = match self.timespec(timeout)? {
            Some(time) => Some(self.time_left(time, clock)?),
            None => None,
        };
        let is_private = operation & libc::FUTEX_PRIVATE_FLAG != 0;
        let target = if is_private { Target::PrivateFutex } else { Target::Futex(address) };
        Some(Call { targets: vec![target], timeout })
    }

    /// From an array of `struct pollfd`.
    fn polled(&self, address: u64, count: u64) -> Option<Vec<Target>> {
        let mut bytes = vec![0; checked_count(count)? * 8];
        (self.memory)(address, &mut bytes)?;
        let target = |&[a, b, c, d, e, f, _, _]: &[u8; 8]| {
            let number = Some(i32::from_ne_bytes([a, b, c, d])).filter(|number| *number >= 0)?;
            Some(Target::Descriptor(number, Direction::of_mask(u16::from_ne_bytes([e, f]).into())?))
        };
        let targets: Vec<_> = bytes.as_chunks().0.iter().filter_map(target).collect();
        // A wait for nothing but a hang-up is not a sleep.
        (bytes.is_empty() || !targets.is_empty()).then_some(targets)
    }

    /// From the sets for reading, writing and exceptions.
    fn selected(&self, count: u64, sets: [u64; 3]) -> Option<Vec<Target>> {
        let (count, mut targets) = (checked_count(count)?, Vec::new());
        let directions = [Direction::Read, Direction::Write, Direction::Read];
        for (address, direction) in sets.into_iter().zip(directions).filter(|(at, _)| *at != 0) {
            let mut set = vec![0; count.div_ceil(8)];
            (self.memory)(address, &mut set)?;
            let numbers = (0..count).filter(|number| set[number / 8] >> (number % 8) & 1 == 1);
            targets.extend(numbers.map(|number| Target::Descriptor(number as i32, direction)));
        }
        Some(targets)
    }

    /// `time` is a deadline if it is on a clock, and otherwise a length.
    fn time_left(&self, time: Duration, clock: Option<i32>) -> Option<Duration> {
        Some(time.saturating_sub(clock.map_or(Some(Duration::ZERO), self.clock)?))
    }

    fn timespec(&self, address: u64) -> Option<Option<Duration>> {
        self.time(address, Duration::from_nanos)
    }

    /// `Some(None)` for a null pointer, which means no timeout.
    fn time(&self, address: u64, fraction: fn(u64) -> Duration) -> Option<Option<Duration>> {
        if address == 0 {
            return Some(None);
        }
        let (seconds, rest) = (self.word(address)?, self.word(address.checked_add(8)?)?);
        Duration::from_secs(seconds).checked_add(fraction(rest)).map(Some)
    }

    fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        (self.memory)(address, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }
}

/// A negative number means no timeout.
fn milliseconds(argument: u64) -> Option<Duration> {
    u64::try_from(argument as i32).ok().map(Duration::from_millis)
}

fn checked_count(argument: u64) -> Option<usize> {
    Some(argument as u32 as usize).filter(|count| *count <= MOST_DESCRIPTORS)
}
