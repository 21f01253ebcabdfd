//! The contract between `afd` and its clients: the gRPC service, and where to find it.

pub mod places;
pub mod receipt;

tonic::include_proto!("agentflows.v1");

/// The encoded descriptors, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The metadata key under which a client sends its [`VERSION`].
pub const VERSION_KEY: &str = "af-version";

/// The largest message that either side accepts.
pub const MESSAGE_BYTES: usize = 256 << 20;

/// The largest input of a run.
pub const INPUT_BYTES: usize = 16 << 20;

/// The reason of a queued run that waits for nothing.
pub const ABOUT_TO_START: &str = "about to start";
