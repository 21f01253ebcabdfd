//! The board's server: the embedded page and the API over gRPC-Web, on one port and behind one guard.

mod assets;
mod caller;
mod guard;
mod keys;
#[cfg(test)]
mod tests;

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::Arc,
    time::SystemTime,
};

use axum::{Router, middleware, routing::get};
use tonic::service::Routes;
use tonic_web::GrpcWebLayer;
use tower::Layer;

use self::{caller::Caller, guard::Guard, keys::Keys};
use crate::config::{Context, Error, Places, Result};

pub struct Board {
    listener: TcpListener,
    guard: Arc<Guard>,
}

impl Board {
    /// Takes the address. Port 0 picks a free port.
    pub fn bind(address: SocketAddr, places: &Places) -> Result<Self> {
        let action = format!("serve the board on {address}");
        let listener = match TcpListener::bind(address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                let hint = format!("set `board:` to another address in {}", places.config_file().display());
                return Err(Error::conflict(format!("cannot {action}: the port is taken")).hint(hint));
            }
            bound => bound.cannot(&action)?,
        };
        listener.set_nonblocking(true).cannot(&action)?;
        let address = listener.local_addr().cannot(&action)?;
        let keys = Keys::load(places.state_dir.join("board-sessions.json"));
        Ok(Self { listener, guard: Arc::new(Guard { address, keys }) })
    }

    /// Where the board is. It opens only in a browser that has followed a [`link`](Self::link).
    pub fn url(&self) -> String {
        let mut address = self.guard.address;
        match address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(any) if any.ip().is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        format!("http://{address}/")
    }

    /// A new URL that lets one browser in.
    pub fn link(&self) -> String {
        format!("{}?token={}", self.url(), self.guard.keys.issue(SystemTime::now()))
    }

    /// Serves the page, and `routes` over gRPC-Web, until the future is dropped.
    pub fn serve(&self, routes: Routes) -> impl Future<Output = Result<()>> + Send + use<> {
        let app = Router::new()
            .route("/", get(assets::serve))
            .route("/assets/{file}", get(assets::serve))
            .route_service("/agentflows.v1.Agentflows/{method}", GrpcWebLayer::new().layer(routes))
            .layer(middleware::from_fn_with_state(self.guard.clone(), guard::check));
        let listener = self.listener.try_clone();
        async move {
            let listener = listener.and_then(tokio::net::TcpListener::from_std).cannot("serve the board")?;
            axum::serve(listener, app.into_make_service_with_connect_info::<Caller>()).await.cannot("serve the board")
        }
    }
}
