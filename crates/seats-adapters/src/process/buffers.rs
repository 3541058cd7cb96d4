//! Frees a buffer that a flood of output may have made large.

/// glibc gives a block of this size pages of its own.
const LARGE: usize = 128 << 10;

/// Shrinks it first. Once glibc has seen a large block freed, it serves blocks up to that size from
/// its arenas, and lets the arena of each thread keep twice as much for good.
pub(crate) fn free_buffer(mut buffer: Vec<u8>) {
    if buffer.capacity() >= LARGE {
        buffer.clear();
        buffer.shrink_to(1);
        // Or the compiler would drop the shrinking.
        std::hint::black_box(&buffer);
    }
}
