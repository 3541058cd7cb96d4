//! A table that describes a worker.

use seats_core::{RunSettings, SettingError, Task};
use toml::{Table, Value};

use super::toml_file::{FileError, TomlFile};
use crate::spec::{AgentKind, AgentSpec, WorkerSpec};

impl TomlFile {
    /// Reads and checks the table that these keys lead to, as a worker. `others` are the keys in it
    /// that are the caller's own. A relative path starts at the file's folder: that of an option,
    /// and that of a `bin` or a launcher with a slash.
    pub fn worker(&self, keys: &[&str], others: &[&str]) -> Result<WorkerSpec, FileError> {
        let table = keys.iter().try_fold(self.root()?, |table, key| table.get(key));
        let Some(mut table) = table.and_then(Value::as_table).cloned() else {
            return Err(self.mistake(keys, format_args!("there is no [{}]", keys.join("."))));
        };
        table.retain(|key, _| !others.contains(&key));
        let mut worker = read(table.clone()).map_err(|problem| match first_bad_entry(&table) {
            Some((key, item, problem)) => {
                self.mistake(&[keys, &[key, &item.to_string()]].concat(), problem)
            }
            None => self.mistake(keys, format_args!("in [{}], {problem}", keys.join("."))),
        })?;
        worker.check(&Task::default()).map_err(|error| self.bad_setting(keys, &error))?;
        worker.options = worker.options.relative_to(self.folder());
        if let Some(launcher) = worker.agent.via.as_mut().and_then(|via| via.0.first_mut())
            && launcher.contains('/')
        {
            *launcher = self.resolve(&launcher).to_string_lossy().into_owned();
        }
        let is_local_file = !worker.agent.remote && !worker.agent.bin_is_a_package();
        if let Some(bin) = &mut worker.agent.bin
            && is_local_file
            && bin.as_os_str().as_encoded_bytes().contains(&b'/')
        {
            *bin = self.resolve(&bin);
        }
        Ok(worker)
    }

    /// A mistake in one key of the table that these keys lead to.
    pub fn bad_setting(&self, keys: &[&str], error: &SettingError) -> FileError {
        let problem = format!("in [{}], {error}", keys.join("."));
        self.mistake(&[keys, &[error.key()]].concat(), problem)
    }
}

fn read(table: Table) -> Result<WorkerSpec, String> {
    table.try_into().map_err(|error: toml::de::Error| error.message().to_owned())
}

/// serde does not say where a flattened struct went wrong, so each entry is tried alone. This gives
/// the key, the index of the item at fault if it has a list, and the problem.
fn first_bad_entry(table: &Table) -> Option<(&str, usize, String)> {
    let problem_with = |key: &str, value: Value| {
        let mut trial = Table::from_iter([("agent".into(), AgentKind::COMMAND.name().into())]);
        trial.insert(key.to_owned(), value);
        read(trial).err()
    };
    table.iter().find_map(|(key, value)| {
        let mut problem = problem_with(key, value.clone())?;
        if problem.starts_with("unknown field") {
            problem += &format!(", expected one of {}", known_keys().join(", "));
        }
        let is_bad = |item: &Value| problem_with(key, vec![item.clone()].into()).is_some();
        let item = value.as_array().and_then(|items| items.iter().position(is_bad));
        Some((key.as_str(), item.unwrap_or(0), problem))
    })
}

fn known_keys() -> Vec<String> {
    let any = WorkerSpec::new(AgentSpec::new(AgentKind::COMMAND), RunSettings::default());
    let json = serde_json::to_value(any).unwrap_or_default();
    let keys = json.as_object().into_iter().flat_map(|object| object.keys());
    keys.map(|key| format!("`{}`", key.replace('_', "-"))).collect()
}
