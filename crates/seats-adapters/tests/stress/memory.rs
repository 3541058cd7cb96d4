//! Where this process's memory is: in use, or free and kept by the allocator.

use std::alloc::System;
use std::hint::black_box;
use std::{fmt, fs};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Smaller than the buffers of a flood, and larger than any other of a run's.
const LARGE_BLOCK: usize = 4 << 20;

/// In bytes.
pub(crate) struct Memory {
    pub(crate) in_use: usize,
    /// What is resident of the program's own file, and its libraries.
    files: usize,
    /// The rest that is resident: the heap in use, stacks, and what the allocator keeps.
    anonymous: usize,
}

impl Memory {
    pub(crate) fn measure() -> Self {
        Self { in_use: heap_in_use(), files: status("RssFile:"), anonymous: status("RssAnon:") }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (files, anonymous) = (mib(self.files), mib(self.anonymous));
        write!(f, "heap in use {} bytes; resident: files {files}, other {anonymous}", self.in_use)
    }
}

/// Whether a large block goes back to the system when it is freed. With glibc that ends once a
/// larger one has been freed, so this can be asked only once.
pub(crate) fn large_blocks_are_given_back() -> bool {
    // The first few may fill gaps that the allocator already had.
    let mut blocks: Vec<_> = (0..8).map(|_| black_box(vec![1_u8; LARGE_BLOCK])).collect();
    let before = status("RssAnon:");
    drop(black_box(blocks.pop()));
    status("RssAnon:") + LARGE_BLOCK / 2 < before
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
