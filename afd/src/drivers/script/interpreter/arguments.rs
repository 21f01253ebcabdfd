//! Reads the arguments of a script's calls, and says what to write when one is wrong.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use starlark::values::{
    UnpackValue, Value, dict::UnpackDictEntries, float::UnpackFloat, list_or_tuple::UnpackListOrTuple, none::NoneOr,
};

use crate::step::Program;

/// What an `env=` or an `args=` takes.
pub type Table<'v> = NoneOr<UnpackDictEntries<String, Value<'v>>>;

/// A step's id names its files.
const NAME_BYTES: usize = 100;

pub fn name_problem(name: &str) -> Option<String> {
    let fits = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let sound = name.len() <= NAME_BYTES && name.starts_with(char::is_alphanumeric) && name.chars().all(fits);
    (!sound).then(|| {
        format!("{name:?} cannot name a step; use up to {NAME_BYTES} letters and digits, with `_`, `-` or `.` inside")
    })
}

pub fn program(cmd: Value) -> Result<Program> {
    if cmd.is_none() {
        bail!("the command is None; if it is `run.workspace.test`, give the workspace a `test` in config.yaml");
    }
    let words = strings("the command", cmd)?;
    if words.first().is_none_or(|first| first.trim().is_empty()) {
        bail!("the command is empty, so it would pass without doing anything");
    }
    if words.iter().any(|word| word.contains('\0')) {
        bail!("a command cannot hold a NUL character; pass such data with `stdin=`");
    }
    Ok(cmd.unpack_str().map_or(Program::Argv(words), |shell| Program::Shell(shell.to_owned())))
}

/// One string, or a list of them.
pub fn strings(what: &str, given: Value) -> Result<Vec<String>> {
    let one = given.unpack_str().map(|one| vec![one.to_owned()]);
    one.or_else(|| Some(UnpackListOrTuple::<String>::unpack_value_opt(given)?.items)).ok_or_else(|| {
        anyhow!("{what} must be a string or a list of strings, not {}", given.to_string_for_type_error())
    })
}

/// Numbers are written out; anything else that is not a string is more likely a mistake than a value.
pub fn table(what: &str, given: Table) -> Result<BTreeMap<String, String>> {
    let entries = given.into_option().map(|table| table.entries).unwrap_or_default();
    let entries = entries.into_iter().map(|(name, value)| {
        if !["string", "int", "float"].contains(&value.get_type()) {
            bail!("`{name}` in `{what}` must be a string or a number, not {}", value.to_string_for_type_error());
        }
        Ok((name, value.to_str()))
    });
    entries.collect()
}

pub fn environment(given: Table) -> Result<BTreeMap<String, String>> {
    let env = table("env", given)?;
    for (name, value) in &env {
        if name.is_empty() || name.contains(['=', '\0']) {
            bail!("{name:?} cannot name an environment variable");
        }
        if value.contains('\0') {
            bail!("the variable `{name}` cannot hold a NUL character; pass such data with `stdin=`");
        }
    }
    Ok(env)
}

pub fn positive(what: &str, given: NoneOr<UnpackFloat>) -> Result<Option<f64>> {
    match given.into_option() {
        Some(UnpackFloat(number)) if !(number > 0.0 && number.is_finite()) => bail!("`{what}` must be above 0"),
        number => Ok(number.map(|number| number.0)),
    }
}

/// Seconds or tokens, rounded up.
pub fn whole(what: &str, given: NoneOr<UnpackFloat>) -> Result<Option<u64>> {
    Ok(positive(what, given)?.map(|number| number.ceil() as u64))
}
