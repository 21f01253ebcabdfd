//! The agents that every config has.

pub struct BuiltIn {
    pub name: &'static str,
    pub persona: &'static str,
    pub writes: &'static [&'static str],
}

pub const BUILT_IN: [BuiltIn; 4] = [
    BuiltIn { name: "architect", persona: include_str!("../../personas/architect.md"), writes: &[] },
    BuiltIn { name: "engineer", persona: include_str!("../../personas/engineer.md"), writes: &["**"] },
    BuiltIn { name: "scout", persona: include_str!("../../personas/scout.md"), writes: &[] },
    BuiltIn { name: "code-reviewer", persona: include_str!("../../personas/code-reviewer.md"), writes: &[] },
];
