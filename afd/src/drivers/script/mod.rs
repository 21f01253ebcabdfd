//! Starlark workflows.
