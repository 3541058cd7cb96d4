//! The TOML files that people write. A mistake in one names its line.

mod pipeline;
mod toml_file;
mod worker;

pub use self::pipeline::PipelineFile;
pub use self::toml_file::{FileError, TomlFile};
