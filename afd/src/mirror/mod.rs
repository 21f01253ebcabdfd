//! The SQLite mirror of the run bundles.
