//! Where this process's memory is: in use, or free and kept by the allocator.

use std::alloc::System;
use std::{fmt, fs};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// In bytes.
pub(crate) struct Memory {
    pub(crate) in_use: usize,
    resident: usize,
    /// The part of that which is the program's own file, and its libraries.
    of_files: usize,
    /// The free memory in the allocator's arenas, if it tells.
    free: Option<usize>,
    /// What else is resident, once the allocator has given back the gaps between blocks in use.
    pub(crate) after_trim: Option<usize>,
}

impl Memory {
    pub(crate) fn measure() -> Self {
        let (in_use, resident, of_files) = (heap_in_use(), status("VmRSS:"), status("RssFile:"));
        let free = trim();
        Self { in_use, resident, of_files, free, after_trim: free.map(|_| status("RssAnon:")) }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resident, of_files) = (mib(self.resident), mib(self.of_files));
        write!(f, "heap in use {} bytes; resident {resident}, of files {of_files}", self.in_use)?;
        let Some((free, left)) = self.free.zip(self.after_trim) else { return Ok(()) };
        write!(f, "; free in arenas {}; not of files, after a trim {}", mib(free), mib(left))
    }
}

/// Where they are the default, each stack and arena would count for 2 MiB or more.
#[allow(unsafe_code, reason = "rustix has it only behind another feature")]
pub(crate) fn refuse_huge_pages() {
    // SAFETY: takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize) };
}

pub(crate) fn heap_in_use() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated.saturating_sub(stats.bytes_deallocated)
}

pub(crate) fn most_resident() -> usize {
    status("VmHWM:")
}

pub(crate) fn mib(bytes: usize) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

fn status(field: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
    kib.parse::<usize>().unwrap() << 10
}

/// Returns how much was free.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "glibc's allocator has no safe interface")]
fn trim() -> Option<usize> {
    // SAFETY: neither call takes a pointer, and each locks the arenas that it reads.
    unsafe {
        let free = libc::mallinfo2().fordblks;
        libc::malloc_trim(0);
        Some(free)
    }
}

#[cfg(not(target_env = "gnu"))]
fn trim() -> Option<usize> {
    None
}
