//! The states of a run, and the lanes that they sort into.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::words;

words! {
    pub enum Status {
        Queued = "queued",
        Running = "running",
        RateLimited = "rate_limited",
        Stalled = "stalled",
        Interrupted = "interrupted",
        NeedsYou = "needs_you",
        Review = "review",
        Done = "done",
        Accepted = "accepted",
        Rejected = "rejected",
        Failed = "failed",
        Killed = "killed",
        Damaged = "damaged",
    }
}

words! {
    pub enum Lane {
        NeedsYou = "needs_you",
        Review = "review",
        Running = "running",
        Stalled = "stalled",
        Queued = "queued",
        Finished = "finished",
    }
}

impl Status {
    pub fn lane(self) -> Lane {
        match self {
            Self::NeedsYou => Lane::NeedsYou,
            Self::Review => Lane::Review,
            Self::Running | Self::RateLimited => Lane::Running,
            Self::Stalled | Self::Interrupted => Lane::Stalled,
            Self::Queued => Lane::Queued,
            Self::Done | Self::Accepted | Self::Rejected | Self::Failed | Self::Killed | Self::Damaged => {
                Lane::Finished
            }
        }
    }

    pub fn has_passed(self) -> bool {
        matches!(self, Self::Review | Self::Done | Self::Accepted)
    }

    /// Its last round has ended.
    pub fn is_settled(self) -> bool {
        matches!(self.lane(), Lane::Review | Lane::Finished)
    }

    pub fn wants_person(self) -> bool {
        matches!(self, Self::NeedsYou | Self::Interrupted)
    }

    /// Nothing more happens without a person.
    pub fn is_at_rest(self) -> bool {
        self.is_settled() || self.wants_person()
    }
}

/// What a parked run waits for. It holds no thread, process or slot meanwhile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "for", rename_all = "snake_case")]
pub enum Wait {
    Question,
    Login {
        account: String,
    },
    /// Another run has found this account's login lost, and is the one that asks for a person.
    Account {
        account: String,
    },
    Budget {
        /// When a daily budget starts afresh.
        until: Option<Timestamp>,
    },
    Quota {
        account: String,
        until: Timestamp,
    },
    /// Child runs that are parked themselves.
    Children {
        wants_person: bool,
    },
    Disk,
    /// Going on could repeat or undo something, so it takes a person's word.
    Unsafe,
    /// Something that the run needs is broken.
    Fault,
}

impl Wait {
    pub fn status(&self) -> Status {
        match self {
            Self::Question | Self::Login { .. } | Self::Budget { .. } | Self::Fault => Status::NeedsYou,
            Self::Children { wants_person: true } => Status::NeedsYou,
            Self::Children { wants_person: false } => Status::Running,
            Self::Quota { .. } => Status::RateLimited,
            Self::Disk | Self::Account { .. } => Status::Queued,
            Self::Unsafe => Status::Interrupted,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Question => "question",
            Self::Login { .. } | Self::Account { .. } => "login",
            Self::Budget { .. } => "budget",
            Self::Quota { .. } => "quota",
            Self::Children { .. } => "children",
            Self::Disk => "disk",
            Self::Unsafe => "unsafe",
            Self::Fault => "fault",
        }
    }

    /// When it ends by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Quota { until, .. } => Some(*until),
            Self::Budget { until } => *until,
            _ => None,
        }
    }
}
