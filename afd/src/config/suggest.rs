//! "Did you mean" for a name that is not known.

/// The most choices that a hint lists.
const LISTED: usize = 12;

/// The known name that `typed` most likely misspells.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let slips = (typed.chars().count() / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= slips)
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= slips)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// Offers the closest name, or else lists the choices.
pub fn hint<'a>(typed: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> String {
    if let Some(name) = closest(typed, known.clone()) {
        return format!("did you mean `{name}`?");
    }
    let mut known = known.into_iter();
    let listed: Vec<_> = known.by_ref().take(LISTED).map(|name| format!("`{name}`")).collect();
    match (listed.join(", "), known.count()) {
        (listed, _) if listed.is_empty() => "there is none to choose from".to_owned(),
        (listed, 0) => format!("choose from {listed}"),
        (listed, more) => format!("choose from {listed} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_a_near_name_or_lists_them() {
        assert_eq!(hint("retires", ["retry_on", "retries"]), "did you mean `retries`?");
        assert_eq!(hint("CMD", ["id", "cmd"]), "did you mean `cmd`?");
        assert_eq!(hint("banana", ["id", "cmd"]), "choose from `id`, `cmd`");
    }
}
