//! The run bundle, its events and their fold into state.

mod bundle;
mod crash;
mod event;
pub mod files;
mod fold;

#[cfg(test)]
mod fuzz;
mod masking;
mod readable;
mod recorder;
pub mod reserve;
mod result;
mod session;
mod state;
mod status;
pub mod trace;
mod usage;
mod workflow;

pub use bundle::{Bundle, FORMAT, Frozen, Settings, Stamp, sha256};
pub use crash::crash_point;
pub use event::{
    AttemptEnd, AttemptOutcome, AttemptStart, Cause, Entry, Event, Fork, Origin, Parent, Place, Question, StepStart,
    Watch,
};
pub use masking::Mask;
pub use readable::state_json;
pub use recorder::{Changes, Observer, Recorder, WrittenLine};
pub use result::{
    Change, ChangeKind, CheckItem, CheckReport, ChildResult, Failure, FailureKind, Outcome, StepResult, Violation,
};
pub use session::Session;
pub use state::{Attempt, Counts, Gap, Round, RunState, State, StepState, StepStatus};
pub use status::{Lane, Status, Wait};
pub use usage::Usage;
pub use workflow::{Heading, StepKind, Workflow, WorkflowKind};

/// An enum that is stored, sent and shown as one word a variant. The first variant is the default.
macro_rules! words {
    ($(#[$doc:meta])* pub enum $name:ident { $first:ident = $first_word:literal $(, $variant:ident = $word:literal)* $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            #[default]
            #[serde(rename = $first_word)]
            $first,
            $(#[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    Self::$first => $first_word,
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(self.name())
            }
        }
    };
}
use words;

/// Keeps what says nothing out of the trace.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The start of `text`, up to about `bytes` long, with a mark if there was more.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

/// As [`clip`], but the end.
pub fn clip_end(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("…{}", &text[text.ceil_char_boundary(text.len() - bytes)..])
    }
}
