//! The one step primitive.
