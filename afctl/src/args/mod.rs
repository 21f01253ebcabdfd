//! Arguments that several commands share.

pub mod complete;
pub mod input;
pub mod time;

use std::env;

use af_proto::{Budget, RunRef, RunText, Shell};

use crate::error::{Cannot, Result};

#[derive(clap::Args)]
pub struct RunArg {
    /// A run's id, any unique part of one, or `last`
    #[arg(value_parser = not_blank, add = complete::runs())]
    pub run: String,
}

impl RunArg {
    pub fn reference(&self) -> RunRef {
        RunRef { run: self.run.clone() }
    }

    pub fn with(&self, text: String) -> RunText {
        RunText { run: self.run.clone(), text }
    }
}

#[derive(clap::Args)]
pub struct BudgetArgs {
    /// Park the run once it has spent this many dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget_usd: Option<f64>,
    /// Park the run once it has used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    budget_tokens: Option<u64>,
    /// Park the run once it has worked this long, such as 90m or 2h
    #[arg(long, value_name = "DURATION", value_parser = time::seconds)]
    budget_time: Option<u64>,
}

impl BudgetArgs {
    pub fn budget(&self) -> Option<Budget> {
        let budget = Budget { usd: self.budget_usd, tokens: self.budget_tokens, seconds: self.budget_time };
        (budget != Budget::default()).then_some(budget)
    }
}

pub fn dollars(amount: &str) -> Result<f64, &'static str> {
    let number = amount.trim().trim_start_matches('$').parse::<f64>().ok();
    number.filter(|usd| usd.is_finite() && *usd > 0.0).ok_or("expected an amount above zero, such as 2.50")
}

pub fn pair(words: &str) -> Result<(String, String), &'static str> {
    let pair = words.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

/// An unset shell variable gives an empty word, which is a part of every id.
pub fn not_blank(word: &str) -> Result<String, &'static str> {
    if word.trim().is_empty() { Err("it is empty") } else { Ok(word.trim().into()) }
}

/// The shell that this command was typed in. The API carries only UTF-8, so any other variable is left out.
pub fn shell() -> Result<Option<Shell>> {
    let cwd = env::current_dir().cannot("find the current folder")?;
    let env = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let cwd = cwd.to_str().ok_or("its name is not UTF-8").cannot_at("work in", &cwd)?;
    Ok(Some(Shell { cwd: cwd.into(), env: env.collect() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_a_positive_number() {
        assert_eq!(["2", "$2.00"].map(dollars), [Ok(2.0), Ok(2.0)]);
        assert!(["0", "-1", "NaN", "inf", "2,50", ""].iter().all(|amount| dollars(amount).is_err()));
    }

    #[test]
    fn a_pair_splits_at_the_first_sign() {
        assert_eq!(pair("range=a=b"), Ok(("range".into(), "a=b".into())));
        assert!(pair("range").is_err() && pair("=b").is_err());
    }
}
