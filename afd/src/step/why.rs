//! The rule that every step says why it exists.

/// Words that add no intent to a step's name.
const FILLER: &[&str] = &[
    "a", "all", "an", "and", "any", "change", "changes", "code", "do", "execute", "for", "in", "it", "its", "make",
    "my", "now", "of", "our", "perform", "run", "runs", "running", "some", "step", "that", "the", "them", "then",
    "these", "this", "to", "up", "work",
];

/// What is wrong with `why` as the intent of the step `name`, if anything.
pub fn why_problem(name: &str, why: &str) -> Option<String> {
    if why.trim().is_empty() {
        return Some(format!("step `{name}` has an empty `why`; say in one line what it is for"));
    }
    let name_words: Vec<String> = words(name).collect();
    let says_more =
        |word: &String| !FILLER.contains(&word.as_str()) && !name_words.iter().any(|own| same_stem(own, word));
    (!words(why).any(|word| says_more(&word)))
        .then(|| format!("the `why` of step `{name}` only restates its name; say what the step is for"))
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// `commit`, `commits` and `committing` are one word here.
fn same_stem(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let stem = short.strip_suffix('e').unwrap_or(short);
    long.strip_prefix(stem).is_some_and(|ending| {
        let ending = stem.chars().last().and_then(|last| ending.strip_prefix(last)).unwrap_or(ending);
        ["", "e", "s", "es", "ed", "ing"].contains(&ending)
    })
}

#[cfg(test)]
mod tests {
    use super::why_problem;

    #[test]
    fn refuses_a_why_that_says_nothing_new() {
        for (name, why) in [
            ("commit", "Commit the changes"),
            ("commit", "  "),
            ("commit", "Committing."),
            ("test", "Run the tests"),
            ("run_tests", "run test"),
            ("merge", "Merging it"),
        ] {
            assert!(why_problem(name, why).is_some(), "{name}: {why}");
        }
    }

    #[test]
    fn accepts_a_why_with_intent() {
        for (name, why) in [
            ("commit", "Leave one reviewable unit"),
            ("test", "Test the login flow"),
            ("plan", "计划先于代码"),
            ("a", "Ask"),
        ] {
            assert_eq!(why_problem(name, why), None);
        }
    }
}
