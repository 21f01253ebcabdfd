//! The queue, admission and the life of each run.
