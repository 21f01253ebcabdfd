//! The gRPC service and the board server.

pub mod board;
