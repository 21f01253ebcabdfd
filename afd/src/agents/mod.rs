//! An adapter per agent CLI: argv out, events in.
//!
//! One turn goes like this. [`launch`] says what to start. The caller starts it, writes [`Launch::stdin`], closes
//! stdin, and hands each piece of stdout to [`Reader::feed`]. When the process has ended, [`Reader::finish`] says how
//! the turn went, in the same terms for every CLI.

mod account;
mod claude;
mod codex;
mod command;
mod event;
mod failure;
mod files;
mod installed;
mod lines;
mod login;
mod meter;
mod pi;
mod reader;
mod reset;
mod state;
#[cfg(test)]
mod tests;
mod text;
mod turn;

pub use account::{account, billing, check_login};
pub use event::{Event, Outcome};
pub use installed::{Installed, install_command, installed, oldest_supported, version};
pub use reader::Reader;
pub use state::{StateCopy, fetch_conversation, state_folder};
pub use turn::{Isolated, Launch, Turn, launch, strip_enclosing_agent};
