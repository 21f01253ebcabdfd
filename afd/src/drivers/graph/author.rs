//! Starting a graph, and changing a step of one.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{compile::compile, file_name};
use crate::{
    config::{Error, Result, Severity, suggest, values, yaml},
    record::Workflow,
};

const TEMPLATES: [(&str, &str); 2] =
    [("shell", include_str!("templates/shell.yaml")), ("agent", include_str!("templates/agent.yaml"))];

const CONFIGURABLE: [&str; 6] = ["model", "thinking", "gate", "tools", "prompt", "why"];

/// The text of a new graph. With a `model`, its prompts run on pi and not on an agent from the config.
pub fn template(name: &str, template: &str, model: Option<&str>) -> Result<String> {
    let (_, source) = TEMPLATES.iter().find(|(known, _)| *known == template).ok_or_else(|| {
        Error::invalid(format!("there is no template named `{template}`"))
            .hint(suggest::hint(template, TEMPLATES.map(|(known, _)| known)))
    })?;
    if !values::is_name(name) {
        return Err(
            Error::invalid(format!("`{name}` cannot be a workflow's name")).hint("use letters, digits, `_` and `-`")
        );
    }
    let source = yaml::edit::set(source, &[], "workflow", Some(&name.into()))?;
    Ok(match model.filter(|model| !model.is_empty()) {
        Some(model) => source.replacen("use: scout\n", "", 1).replacen(
            "input:",
            &format!("model: {}\ninput:", Value::from(model)),
            1,
        ),
        None => source,
    })
}

/// The graph's text with these keys of one step set, and the keys that this changed. An empty value removes its key.
///
/// Comments are kept. An edit that would leave the graph invalid is an error.
pub fn configure(workflow: &Workflow, step: &str, set: &BTreeMap<String, String>) -> Result<(String, Vec<String>)> {
    let (name, mut source) = (file_name(workflow), workflow.text().to_owned());
    let (written, report) = yaml::read::<Value>(&name, workflow.text(), Severity::Advice);
    let written = report.finish(written.into_value())?;
    let ids = written["steps"].as_array().into_iter().flatten().map(|step| step["id"].as_str().unwrap_or_default());
    let at = ids
        .clone()
        .position(|id| id == step)
        .ok_or_else(|| Error::not_found(format!("{name} has no step `{step}`")).hint(suggest::hint(step, ids)))?;

    let mut changed = Vec::new();
    for (key, value) in set {
        if !CONFIGURABLE.contains(&key.as_str()) {
            return Err(Error::invalid(format!("`{key}` cannot be configured")).hint(suggest::hint(key, CONFIGURABLE)));
        }
        let value = (!value.is_empty()).then(|| Value::from(value.as_str()));
        let edited = yaml::edit::set(&source, &["steps", &at.to_string()], key, value.as_ref())?;
        if edited != source {
            changed.push(key.clone());
            source = edited;
        }
    }
    let edited = Workflow { files: [(workflow.entry.clone(), source.clone())].into(), ..workflow.clone() };
    compile(&edited, &name, None)
        .1
        .finish(Some((source, changed)))
        .map_err(|cause| cause.about("the edit was not saved"))
}
