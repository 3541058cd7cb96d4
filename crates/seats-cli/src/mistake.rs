//! What ends a command with exit code 2.

/// A wrong argument or file, found before anything started.
pub(crate) struct Mistake(pub(crate) String);

impl Mistake {
    pub(crate) const EXIT_CODE: u8 = 2;
}

impl<T: ToString> From<T> for Mistake {
    fn from(problem: T) -> Self {
        Self(problem.to_string())
    }
}
