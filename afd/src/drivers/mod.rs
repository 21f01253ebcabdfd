//! Drivers decide which step comes next.

pub mod graph;
pub mod script;
