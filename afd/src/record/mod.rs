//! The run bundle, its events and their fold into state.

mod usage;

pub use usage::Usage;
