//! What a process was started with, as macOS's `KERN_PROCARGS2` lays it out.

#[cfg(test)]
mod fuzz;

/// In both parts, each string is followed by a zero byte.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Startup<'a> {
    pub(super) arguments: &'a [u8],
    pub(super) environment: &'a [u8],
}

impl<'a> Startup<'a> {
    /// The layout is the number of arguments, the program's path, padding, and then the two parts.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let padding = &rest[memchr::memchr(0, rest)?..];
        let strings = &padding[padding.iter().position(|byte| *byte != 0)?..];
        let last = usize::try_from(i32::from_ne_bytes(*count)).ok()?.checked_sub(1)?;
        let end = memchr::memchr_iter(0, strings).nth(last)?;
        let (arguments, environment) = strings.split_at(end + 1);
        Some(Self { arguments, environment })
    }
}
