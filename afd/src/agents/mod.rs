//! An adapter per agent CLI: argv out, events in.
