//! Who is at the other end of a connection.

use std::{net::SocketAddr, sync::Arc};

use axum::{extract::connect_info::Connected, serve::IncomingStream};
use tokio::{net::TcpListener, sync::OnceCell, task};

use crate::process;

#[derive(Clone)]
pub(super) struct Caller {
    peer: SocketAddr,
    local: Option<SocketAddr>,
    is_step: Arc<OnceCell<bool>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Caller {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        // Nagle's algorithm would hold a small update back for up to 40 ms.
        let _ = stream.io().set_nodelay(true);
        Self { peer: *stream.remote_addr(), local: stream.io().local_addr().ok(), is_step: Arc::default() }
    }
}

impl Caller {
    /// Found out once for a connection. One that cannot be cleared counts as a step's.
    pub async fn is_step(&self) -> bool {
        let Self { peer, local, .. } = *self;
        let look = move || local.is_none_or(|local| process::is_step_connection(peer, local));
        *self.is_step.get_or_init(|| async { task::spawn_blocking(look).await.unwrap_or(true) }).await
    }
}
