//! The one spawn path, with sandbox and clean-up.
