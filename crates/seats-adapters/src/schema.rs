//! Checks an answer against its JSON Schema, since a provider may not.

use jsonschema::Validator;
use seats_core::{Failure, FailureKind, Task, abridged, unblock};
use serde_json::Value;

/// Refuses a task whose schema is not valid, or refers to another document.
pub(crate) async fn check(task: &Task) -> Result<(), Failure> {
    with_validator(task, |_| Ok(())).await
}

pub(crate) async fn check_output(task: &Task, output: &Value) -> Result<(), Failure> {
    let output = output.clone();
    let check = move |validator: Validator| {
        validator.validate(&output).map_err(|error| {
            // Masked, since a stored record keeps the detail and must not keep the answer.
            let (place, problem) = (error.instance_path(), error.masked());
            let detail = format!("the answer does not fit the schema at `#{place}`: {problem}");
            Failure::new(FailureKind::BadOutput, abridged(&detail))
        })
    };
    with_validator(task, check).await
}

async fn with_validator(
    task: &Task,
    work: impl FnOnce(Validator) -> Result<(), Failure> + Send + 'static,
) -> Result<(), Failure> {
    let Some(schema) = task.schema().cloned() else { return Ok(()) };
    let checked = unblock(move || {
        work(jsonschema::validator_for(&schema).map_err(|error| {
            let problem = abridged(&error.to_string());
            Failure::new(FailureKind::Setup, format!("the schema cannot be used: {problem}"))
        })?)
    });
    checked.await.map_err(|error| {
        Failure::new(FailureKind::Adapter, format!("the schema could not be checked: {error}"))
    })?
}
