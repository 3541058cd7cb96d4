//! A task's options, as people write them.

use std::path::{Path, PathBuf};

use seats_core::{Access, Effort, Image, SettingError, Task, abridged, unblock};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{mcp_file, named_file, one_or_many};

/// The options of a [`Task`], as a command line, a file or a workflow gives them. Each key is an
/// option of `seats run`.
///
/// It names files and holds none of their content, so it can be stored.
///
/// ```
/// # use seats_adapters::TaskOptions;
/// # use seats_core::{Effort, Task};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let json = r#"{"effort": "high", "schema": {"type": "object"}}"#;
/// let options: TaskOptions = serde_json::from_str(json)?;
/// let task = options.apply(Task::new("review the patch")).await?;
/// assert_eq!(task.effort(), Some(&Effort::High));
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskOptions {
    /// What to add to the system prompt.
    pub instructions: Option<String>,
    /// How hard the model reasons.
    pub effort: Option<Effort>,
    /// The images to attach to the prompt: a path, or a list of them.
    #[serde(deserialize_with = "one_or_many::list")]
    pub image: Vec<PathBuf>,
    /// A file of the usual `mcpServers` JSON, in which `${NAME}` and `${NAME:-default}` stand for
    /// this process's variables.
    pub mcp: Option<PathBuf>,
    /// The JSON Schema that the answer must fit.
    pub schema: Option<SchemaSource>,
    /// What the agent may do without asking.
    pub access: Option<Access>,
    /// Whether to branch the resumed conversation.
    pub fork: bool,
    /// Whether the agent proposes a plan before it changes anything.
    pub plan: bool,
}

/// A JSON Schema, or where to find it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a file's path, or the schema itself")]
#[non_exhaustive]
pub enum SchemaSource {
    /// A JSON file.
    File(PathBuf),
    /// The schema itself.
    Inline(Map<String, Value>),
}

impl TaskOptions {
    /// Reads the files, and gives the task these options. Whether an agent can honour them is for
    /// its run to say.
    pub async fn apply(&self, task: Task) -> Result<Task, SettingError> {
        let is_blank = self.instructions.as_ref().is_some_and(|text| text.trim().is_empty());
        SettingError::refuse_any(&[("instructions", is_blank)], "is empty; leave it out")?;
        let has_no_original = self.fork && task.conversation_id().is_none();
        SettingError::refuse_any(&[("fork", has_no_original)], "needs a conversation to resume")?;

        let mut task = self.apply_values(task);
        for file in &self.image {
            let read = |file: &Path| {
                // `Image::read` would wait for ever on a pipe that has no writer.
                let image = match named_file::is_pipe(file) {
                    true => Image::new(named_file::bytes(file, 20)?),
                    false => Image::read(file),
                };
                image.map_err(|error| error.to_string())
            };
            task = task.with_image(load("image", file, read).await?);
        }
        if let Some(file) = &self.mcp {
            for (name, server) in load("mcp", file, mcp_file::read).await? {
                task = task.with_mcp_server(name, server);
            }
        }
        let schema = match &self.schema {
            None => return Ok(task),
            Some(SchemaSource::Inline(schema)) => schema.clone(),
            Some(SchemaSource::File(file)) => load("schema", file, named_file::json_object).await?,
        };
        Ok(task.with_schema(schema.into()))
    }

    /// Has each relative path start at this folder, and not at the current one.
    #[must_use]
    pub fn relative_to(mut self, folder: &Path) -> Self {
        let schema = match &mut self.schema {
            Some(SchemaSource::File(file)) => Some(file),
            _ => None,
        };
        for file in self.image.iter_mut().chain(&mut self.mcp).chain(schema) {
            *file = folder.join(&file);
        }
        self
    }

    /// Refuses the options that a supervising agent cannot have.
    pub fn check_for_supervisor(&self) -> Result<(), SettingError> {
        let powers =
            [("access", self.access.is_some()), ("mcp", self.mcp.is_some()), ("plan", self.plan)];
        SettingError::refuse_any(&powers, "is not for a supervising agent, which only reads")?;
        let of_one_turn = [("schema", self.schema.is_some()), ("fork", self.fork)];
        let problem =
            "is not for a supervising agent, whose pass starts afresh and ends in actions";
        SettingError::refuse_any(&of_one_turn, problem)
    }

    fn apply_values(&self, mut task: Task) -> Task {
        if let Some(instructions) = &self.instructions {
            task = task.with_instructions(instructions);
        }
        if let Some(effort) = &self.effort {
            task = task.with_effort(effort.clone());
        }
        if let Some(access) = &self.access {
            task = task.with_access(access.clone());
        }
        if self.fork {
            task = task.forking();
        }
        if self.plan { task.planning_first() } else { task }
    }
}

/// Reads the file that `key` names, off the runtime's threads.
async fn load<T: Send + 'static>(
    key: &'static str,
    file: &Path,
    read: fn(&Path) -> Result<T, String>,
) -> Result<T, SettingError> {
    let owned = file.to_owned();
    let read = unblock(move || read(&owned)).await.unwrap_or_else(|error| Err(error.to_string()));
    read.map_err(|problem| {
        SettingError::new(key, abridged(&format!("cannot use `{}`: {problem}", file.display())))
    })
}
