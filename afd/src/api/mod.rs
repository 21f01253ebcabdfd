//! The gRPC service and the board server. It translates, and decides nothing.

pub mod board;
mod caller;
mod refusal;
mod service;
mod streams;

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use af_proto::agentflows_server::AgentflowsServer;
use board::Board;
use service::Service;
use tokio::{net::UnixListener, sync::Notify};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::{service::Routes, transport::Server};

use crate::{
    config::{Context, Error, Places, Result},
    record::files,
    supervisor::Supervisor,
};

/// Takes the socket. Clients can connect from here on, and are answered once [`serve`] runs.
pub fn bind(places: &Places) -> Result<UnixListener> {
    let socket = places.socket();
    files::remove(&socket)?;
    let listener = UnixListener::bind(&socket).cannot_at("listen on", &socket).map_err(|error| {
        let too_long = socket.as_os_str().len() > 100;
        if too_long {
            error.hint("a socket's path has at most about 100 bytes; choose a shorter AF_HOME")
        } else {
            error
        }
    })?;
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o600)).cannot_at("protect", &socket)?;
    Ok(listener)
}

/// Serves the socket and the board until the future is dropped. A client's request to stop is passed to `stop`.
pub async fn serve(listener: UnixListener, supervisor: Arc<Supervisor>, stop: Arc<Notify>) -> Result<()> {
    let off = || {
        Error::conflict("the board is turned off").hint("remove `board: false` from the config, and restart the daemon")
    };
    let board = supervisor.config.last_good().board.ok_or_else(off).and_then(|address| {
        Board::bind(address, &supervisor.places).inspect_err(|error| tracing::warn!("there is no board: {error}"))
    });
    let service = Arc::new(Service { supervisor, board, stop });
    let server = AgentflowsServer::from_arc(service.clone())
        .max_decoding_message_size(af_proto::MESSAGE_BYTES)
        .max_encoding_message_size(af_proto::MESSAGE_BYTES);

    if let Ok(board) = &service.board {
        let serving = board.serve(Routes::new(server.clone()));
        tokio::spawn(async { serving.await.inspect_err(|error| tracing::error!("the board has stopped: {error}")) });
    }
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<AgentflowsServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(af_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Server::builder()
        .add_service(server)
        .add_service(health_service)
        .add_service(reflection().build_v1().cannot("describe the service")?)
        .add_service(reflection().build_v1alpha().cannot("describe the service")?)
        .serve_with_incoming(UnixListenerStream::new(listener))
        .await
        .cannot("serve the socket")
}
