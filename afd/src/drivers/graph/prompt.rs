//! Prompts and their placeholders. Text is put in once, and never searched for placeholders itself.

use crate::config::{Error, Result, limits, values};

/// Room for the largest input, and as much again.
const MAX_PROMPT_BYTES: usize = 2 * limits::INPUT_BYTES;

#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Text(String),
    Run,
    Input,
    /// The artifact of the step at this index.
    Step(usize),
    /// The candidate, in a judge's prompt.
    Out,
    /// Every artifact, in QA's prompt.
    Artifacts,
}

#[derive(Debug, Default)]
pub struct Template {
    pub source: String,
    pub parts: Vec<Part>,
}

impl Template {
    /// `meaning` says what the word between a pair of braces stands for. Other braces stay as they are.
    pub fn parse(source: &str, mut meaning: impl FnMut(&str) -> Option<Part>) -> Self {
        let mut pieces = source.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut parts = Vec::new();
        for piece in pieces {
            let found = piece.split_once('}').and_then(|(word, rest)| match word {
                "run" => Some((Part::Run, rest)),
                word => Some((meaning(word)?, rest)),
            });
            match found {
                Some((part, rest)) => parts.extend([Part::Text(std::mem::replace(&mut text, rest.to_owned())), part]),
                None => text.extend(["{", piece]),
            }
        }
        parts.push(Part::Text(text));
        Self { source: source.to_owned(), parts }
    }

    pub fn steps(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().filter_map(|part| if let Part::Step(at) = part { Some(*at) } else { None })
    }
}

/// The id in `step.ID`.
pub fn step_named(word: &str) -> Option<&str> {
    word.strip_prefix("step.").filter(|id| values::is_name(id))
}

/// Joins pieces of a prompt, and gives up as soon as they are too much.
pub fn join(pieces: impl Iterator<Item = Result<String>>) -> Result<String> {
    let mut prompt = String::new();
    for piece in pieces {
        prompt += &piece?;
        if prompt.len() > MAX_PROMPT_BYTES {
            return Err(Error::invalid(format!("the prompt is longer than {} MiB", MAX_PROMPT_BYTES >> 20))
                .hint("let an agent step read the files under {run} instead"));
        }
    }
    Ok(prompt)
}

/// Tags that tell a model which text is data, so that it does not take it for the workflow's instructions.
#[derive(Clone, Copy)]
pub struct Fence(&'static str);

impl Fence {
    pub const INPUT: Self = Self("workflow-input");
    pub const OUTPUT: Self = Self("step-output");

    pub fn open(self) -> String {
        format!("<{} semantics=\"untrusted-data\">\n", self.0)
    }

    pub fn close(self) -> String {
        format!("\n</{}>", self.0)
    }

    pub fn around(self, text: &str) -> String {
        let inside = text.replace(&format!("</{}>", self.0), &format!("<\\/{}>", self.0));
        [self.open(), inside, self.close()].concat()
    }
}
