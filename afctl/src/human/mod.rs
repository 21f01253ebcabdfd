//! The renderer for people. Its functions return text, and every word from a user or an agent goes through [`text`].

pub mod diff;
pub mod event;
pub mod graph;
pub mod live;
pub mod next;
pub mod run;
pub mod step;
pub mod table;
pub mod text;
pub mod units;
pub mod validation;
