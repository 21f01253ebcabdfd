//! Step ids: `test`, then `test.2`, counting on across the rounds of a run.

use std::collections::{HashMap, HashSet};

use super::{Node, PastStep};

/// In the id or the `why` of a script's node, what only a run can fill in.
pub const WILDCARD: char = '*';
/// Between the two `why`s of a script's node that picks one.
pub const EITHER: &str = " | ";

#[derive(Default)]
pub struct Ids {
    taken: HashSet<String>,
    counts: HashMap<String, u32>,
}

impl Ids {
    pub fn after(previous: &[PastStep]) -> Self {
        Self { taken: previous.iter().map(|past| past.heading.id.clone()).collect(), counts: HashMap::new() }
    }

    pub fn next(&mut self, name: &str) -> String {
        let count = self.counts.entry(name.to_owned()).or_default();
        loop {
            *count += 1;
            let id = if *count == 1 { name.to_owned() } else { format!("{name}.{count}") };
            if self.taken.insert(id.clone()) {
                return id;
            }
        }
    }
}

/// The name that an id was made from.
pub fn name_of(id: &str) -> &str {
    id.rsplit_once('.').filter(|(_, count)| count.parse::<u32>().is_ok()).map_or(id, |(name, _)| name)
}

impl Node {
    /// Whether a step with this id may come from this node.
    pub(super) fn may_be(&self, id: &str) -> bool {
        fits(name_of(&self.id), name_of(id))
    }

    pub(super) fn may_say(&self, why: &str) -> bool {
        fits(&self.why, why) || self.why.split(EITHER).any(|one| fits(one, why))
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(WILDCARD) else { return pattern == text };
    let (middle, end) = rest.rsplit_once(WILDCARD).unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner
        .and_then(|inner| middle.split(WILDCARD).try_fold(inner, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::{Ids, fits};

    #[test]
    fn a_wildcard_stands_for_any_text() {
        assert!(fits("review-*", "review-speed") && fits("a*b*c", "a-b-c") && fits("**", ""));
        assert!(!fits("review-*", "review") && !fits("a*b*c", "a-c") && !fits("a*a", "a"));
    }

    #[test]
    fn a_name_that_looks_like_an_id_never_collides() {
        let mut ids = Ids::default();
        assert_eq!(["a.2", "a", "a", "a.2"].map(|name| ids.next(name)), ["a.2", "a", "a.3", "a.2.2"]);
    }
}
