//! Masking secrets in text and in streams.

mod choose;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, fmt, mem, sync::Arc};

use aho_corasick::AhoCorasick;

use crate::config::Env;

const MASK: &[u8] = b"***";
/// For a secret made of digits, which may also turn up inside a JSON number.
const NUMBER_MASK: &[u8] = b"99999999";

/// The values to hide. Cheap to clone; build it once for a run.
#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<Patterns>>);

struct Patterns {
    /// Each form of each secret, sorted.
    forms: Vec<String>,
    finder: AhoCorasick,
}

impl Secrets {
    /// The values of the secret-looking variables of `env`, and all of `extra`. Paths, and values so short that they
    /// occur by chance, are left out.
    pub fn new(env: &Env, extra: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let forms = choose::forms(env, extra);
        if forms.is_empty() {
            return Self(None);
        }
        let finder = AhoCorasick::new(&forms).expect("an environment is far smaller than the automaton's 2 GiB limit");
        Self(Some(Arc::new(Patterns { forms, finder })))
    }

    /// Each secret, in each form that it is looked for in.
    pub fn forms(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |patterns| &patterns.forms)
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.0 {
            Some(patterns) if patterns.finder.is_match(text) => {
                let masked = self.masker().release(patterns, text.as_bytes(), text.len()).into_owned();
                String::from_utf8_lossy(&masked).into_owned().into()
            }
            _ => text.into(),
        }
    }

    /// Overwrites each secret where it stands, for bytes that are read by offset.
    pub fn blot(&self, bytes: &mut [u8]) {
        let found = self.0.iter().flat_map(|patterns| patterns.finder.find_overlapping_iter(&*bytes));
        for range in found.map(|found| found.range()).collect::<Vec<_>>() {
            bytes[range].fill(b'*');
        }
    }

    pub fn masker(&self) -> Masker {
        Masker { secrets: self.clone(), held: Vec::new(), covered: 0, in_escape: false }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Secrets").finish_non_exhaustive()
    }
}

impl Patterns {
    /// Where the longest ending of `text` starts that more bytes could make into a secret.
    fn open_end(&self, text: &[u8]) -> usize {
        let could_grow = |&start: &usize| {
            let ending = &text[start..];
            let next = self.forms.partition_point(|form| form.as_bytes() <= ending);
            self.forms.get(next).is_some_and(|form| form.as_bytes().starts_with(ending))
        };
        (text.len().saturating_sub(self.finder.max_pattern_len())..text.len()).find(could_grow).unwrap_or(text.len())
    }
}

/// Masks one stream. The result does not depend on where the chunks are cut.
pub struct Masker {
    secrets: Secrets,
    /// The end of the stream so far, which could be the start of a secret.
    held: Vec<u8>,
    /// How much of `held` belongs to a secret whose mask has been given out.
    covered: usize,
    /// What has been given out ends in an odd number of backslashes.
    in_escape: bool,
}

impl Masker {
    /// Takes the next chunk, and gives all that is now safe to show.
    pub fn push<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(patterns) = self.secrets.0.clone() else { return chunk.into() };
        if self.held.is_empty() {
            return self.release(&patterns, chunk, patterns.open_end(chunk));
        }
        let text = [&self.held, chunk].concat();
        self.release(&patterns, &text, patterns.open_end(&text)).into_owned().into()
    }

    /// Gives what was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        let Some(patterns) = self.secrets.0.clone() else { return Vec::new() };
        let text = mem::take(&mut self.held);
        self.release(&patterns, &text, text.len()).into_owned()
    }

    /// Gives `text` up to `cut` with its secrets masked, and holds the rest. Secrets that overlap share one mask.
    fn release<'a>(&mut self, patterns: &Patterns, text: &'a [u8], cut: usize) -> Cow<'a, [u8]> {
        let found = patterns.finder.find_overlapping_iter(text).map(|secret| secret.range());
        let mut secrets: Vec<_> = found.filter(|secret| secret.start < cut).collect();
        secrets.sort_unstable_by_key(|secret| (secret.start, secret.end));
        let (mut masked, mut done) = (Vec::new(), self.covered);
        for secret in secrets {
            if secret.start >= done {
                masked.extend_from_slice(self.pass(&text[done..secret.start]));
                // A mask straight after a backslash would be a bad JSON escape.
                masked.extend(mem::take(&mut self.in_escape).then_some(b'\\'));
                let is_number = text[secret.clone()].iter().all(u8::is_ascii_digit);
                masked.extend_from_slice(if is_number { NUMBER_MASK } else { MASK });
            }
            done = done.max(secret.end);
        }
        (self.held, self.covered) = (text[cut..].to_vec(), done.saturating_sub(cut));
        let rest = self.pass(&text[done.min(cut)..cut]);
        if masked.is_empty() { rest.into() } else { [&masked, rest].concat().into() }
    }

    fn pass<'a>(&mut self, plain: &'a [u8]) -> &'a [u8] {
        let backslashes = plain.iter().rev().take_while(|&&byte| byte == b'\\').count();
        self.in_escape = (backslashes % 2 == 1) ^ (self.in_escape && backslashes == plain.len());
        plain
    }
}
