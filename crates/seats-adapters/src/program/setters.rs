//! The setters that every process adapter has.

/// Takes the path from `self` to its [`Program`](super::Program).
macro_rules! program_setters {
    ($($field:ident)?) => {
        /// Sets the binary. A name without a slash is looked up on `PATH`.
        #[must_use]
        pub fn bin(mut self, bin: impl Into<std::ffi::OsString>) -> Self {
            self$(.$field)?.bin = bin.into();
            self
        }

        /// Adds an argument, which goes to the program as it is.
        #[must_use]
        pub fn arg(self, arg: impl Into<std::ffi::OsString>) -> Self {
            self.args([arg])
        }

        /// Adds several arguments.
        #[must_use]
        pub fn args(mut self, args: impl IntoIterator<Item: Into<std::ffi::OsString>>) -> Self {
            self$(.$field)?.args.extend(args.into_iter().map(Into::into));
            self
        }

        /// Sets a variable.
        #[must_use]
        pub fn env(
            self,
            name: impl Into<std::ffi::OsString>,
            value: impl Into<std::ffi::OsString>,
        ) -> Self {
            self.envs([(name, value)])
        }

        /// Sets several variables.
        #[must_use]
        pub fn envs<N, V>(mut self, variables: impl IntoIterator<Item = (N, V)>) -> Self
        where
            N: Into<std::ffi::OsString>,
            V: Into<std::ffi::OsString>,
        {
            let variables = variables.into_iter().map(|(n, v)| (n.into(), Some(v.into())));
            self$(.$field)?.env.extend(variables);
            self
        }

        /// Removes a variable, so that the program does not inherit it.
        #[must_use]
        pub fn env_remove(mut self, name: impl Into<std::ffi::OsString>) -> Self {
            self$(.$field)?.env.insert(name.into(), None);
            self
        }

        /// Inherits nothing: the program gets only the variables set here and on the task, and a
        /// marker where there is no [keeper](crate::Keeper).
        #[must_use]
        pub fn env_clear(mut self) -> Self {
            self$(.$field)?.inherits_env = false;
            self
        }

        /// Passes on one of the host's variables, with the value that it has now, even where
        /// nothing else is inherited. It does nothing if the host has no such variable.
        #[must_use]
        pub fn inherit_env(self, name: impl AsRef<std::ffi::OsStr>) -> Self {
            let name = name.as_ref();
            self.envs(std::env::var_os(name).map(|value| (name, value)))
        }

        /// Sets whether processes that the program started may keep running after it succeeds and
        /// exits by itself. By default they are ended.
        #[must_use]
        pub fn keep_daemons(mut self, keep: bool) -> Self {
            self$(.$field)?.keep_daemons = keep;
            self
        }

        /// Sets how the program's processes are tracked and ended.
        #[must_use]
        pub fn keeper(mut self, keeper: $crate::Keeper) -> Self {
            self$(.$field)?.keeper = keeper;
            self
        }

        /// Sets a launcher: a command that goes before the program, such as
        /// `["prlimit", "--data=4000000000"]`. No words means no launcher.
        ///
        /// If the last word is the program's own package, as in `["npx", "-y", "@openai/codex"]`,
        /// it stands for the program.
        #[must_use]
        pub fn via(mut self, words: impl IntoIterator<Item: Into<std::ffi::OsString>>) -> Self {
            self$(.$field)?.via = words.into_iter().map(Into::into).collect();
            self
        }

        /// Declares that the launcher runs the program where its processes and files are out of
        /// sight, as `ssh` and `docker exec -i` do. There must be a POSIX `sh` there.
        ///
        /// The binary and the task's folder are then paths on that side. The variables that are set
        /// here and on the task go to the program, and the host's own go to the launcher. The run
        /// claims no containment, and silent work does not count as progress.
        #[must_use]
        pub fn remote(mut self, is_remote: bool) -> Self {
            self$(.$field)?.is_remote = is_remote;
            self
        }
    };
}
pub(crate) use program_setters;
