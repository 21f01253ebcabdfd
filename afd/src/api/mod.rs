//! The gRPC service and the board server.
