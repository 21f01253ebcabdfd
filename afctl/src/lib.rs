//! The agentflows command line.
