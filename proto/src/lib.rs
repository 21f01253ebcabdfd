//! The contract between `afd` and its clients: the gRPC service, and where to find it.

pub mod places;
