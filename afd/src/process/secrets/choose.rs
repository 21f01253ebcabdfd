//! Which values are secrets, and the forms in which they get printed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::config::Env;

/// A word of a name that ends in one of these, as in `PGPASSWORD`, makes it secret-looking.
const SECRET_ENDINGS: &[&str] =
    &["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "CREDENTIAL", "CREDENTIALS"];
/// These do so only as whole words: `MONKEY` and `AUTHOR` are harmless.
const SECRET_WORDS: &[&str] =
    &["KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "WEBHOOK"];
/// A name that ends in one of these words describes a secret, and does not hold it.
const ABOUT_WORDS: &[&str] = &["FILE", "PATH", "DIR", "SOCK", "TYPE", "METHOD", "MODE", "PROVIDER", "NAME", "USER"];

/// A lone word or number occurs by chance more readily than a mixture does.
const SHORTEST_MIXED: usize = 6;
const SHORTEST_PLAIN: usize = 8;
/// The shortest that is masked beside its name, and values of that length that are settings.
const SHORTEST_NAMED: usize = 4;
const SWITCHES: &[&str] = &["true", "false", "none", "null", "auto", "basic", "oauth", "enabled"];
/// The shortest line of a secret of many lines that is masked by itself.
const SHORTEST_LINE: usize = 20;

/// Sorted, and without repeats.
pub fn forms(env: &Env, extra: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let extra: Vec<_> = extra.into_iter().collect();
    let extra = extra.iter().map(AsRef::as_ref);
    let named = env.iter().filter(|(name, _)| looks_secret(name)).map(|(_, value)| value.as_str());
    let urls = env.values().map(String::as_str).chain(extra.clone());
    let passwords = urls.clone().filter_map(url_login).map(|(_, password)| password);
    let mut forms = BTreeSet::new();
    for value in named.chain(extra).chain(passwords).map(str::trim).filter(|value| is_worth_masking(value)) {
        let lines =
            value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE && !line.starts_with("-----"));
        for part in lines.chain([value]) {
            let escaped = json_escaped(part);
            // Twice escaped is JSON that a tool printed, inside an agent's stream.
            forms.extend([part.to_owned(), json_escaped(&escaped), ascii_only(&escaped), escaped]);
        }
    }
    // A short one would occur by chance, but not beside its name or its user, which is how a dump or a URL shows it.
    let assigned = env.iter().filter(|(name, value)| looks_secret(name) && is_short_secret(value));
    let assigned = assigned.map(|(name, value)| format!("{name}={value}"));
    let logins = urls.filter_map(url_login).filter(|(_, password)| is_short_secret(password));
    for phrase in assigned.chain(logins.map(|(user, password)| format!("{user}:{password}@"))) {
        forms.extend([json_escaped(&phrase), phrase]);
    }
    forms.into_iter().collect()
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|w| !w.is_empty()).collect();
    let is_secret = |word: &&str| SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    words.iter().any(is_secret)
        && !words.last().is_some_and(|last| ABOUT_WORDS.contains(last))
        && name != "PWD"
        && !name.starts_with("GIT_CONFIG_KEY_")
}

/// The user and the password in `scheme://user:password@host`, whatever the variable is called.
fn url_login(value: &str) -> Option<(&str, &str)> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    authority.rsplit_once('@')?.0.split_once(':')
}

fn is_worth_masking(value: &str) -> bool {
    let is_plain =
        value.bytes().all(|byte| byte.is_ascii_alphabetic()) || value.bytes().all(|byte| byte.is_ascii_digit());
    // Base64 can start with a slash too, so a path has to start in a folder that exists.
    let top = Path::new(value).components().take(2).collect::<PathBuf>();
    let is_path = value.starts_with("~/") || value.starts_with("./") || top.is_absolute() && top.is_dir();
    value.len() >= if is_plain { SHORTEST_PLAIN } else { SHORTEST_MIXED } && !is_path
}

fn is_short_secret(value: &str) -> bool {
    (SHORTEST_NAMED..SHORTEST_PLAIN).contains(&value.len())
        && !is_worth_masking(value)
        && !SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// As Python writes JSON.
fn ascii_only(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape).collect()
}
