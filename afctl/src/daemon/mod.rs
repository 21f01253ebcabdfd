//! The connection to `afd`, made on first use.

pub mod lifecycle;
pub mod service;

use std::cell::RefCell;

use af_proto::{
    EventsRequest, MESSAGE_BYTES, ReadFileRequest, Run, RunRef, RunUpdate, Step, VERSION, VERSION_KEY,
    agentflows_client::AgentflowsClient, places::Places,
};
use tokio::runtime::{self, Runtime};
use tonic::{
    Request, Response, Status,
    metadata::MetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

use crate::error::{Cannot, Error, Result};

pub type Api = AgentflowsClient<InterceptedService<Channel, SendVersion>>;

/// A refusal travels in a header, and may hold a whole file's diagnostics.
const HEADER_BYTES: u32 = 16 << 20;

#[derive(Clone)]
pub struct SendVersion;

impl Interceptor for SendVersion {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(VERSION_KEY, MetadataValue::from_static(VERSION));
        Ok(request)
    }
}

pub struct Daemon {
    pub places: Places,
    api: RefCell<Option<Api>>,
    pub runtime: Runtime,
}

impl Daemon {
    pub fn at(places: Places) -> Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().cannot("start the runtime")?;
        Ok(Self { places, api: RefCell::default(), runtime })
    }

    /// Makes one call, starting the daemon if none is running.
    pub fn call<Q, R>(
        &self,
        method: impl AsyncFnOnce(&mut Api, Q) -> Result<Response<R>, Status>,
        request: Q,
    ) -> Result<R> {
        let mut api = self.api()?;
        Ok(self.runtime.block_on(method(&mut api, request))?.into_inner())
    }

    pub fn api(&self) -> Result<Api> {
        if !self.is_up() {
            lifecycle::start(self).inspect_err(|_| self.disconnect())?;
        }
        self.api.borrow().clone().ok_or_else(|| Error::failed("afd is not running"))
    }

    /// Whether a daemon answers. This starts none.
    pub fn is_up(&self) -> bool {
        let is_connected = self.api.borrow().is_some();
        is_connected || self.runtime.block_on(self.connect()).is_ok()
    }

    /// Connects afresh to the daemon that is running.
    pub async fn connect(&self) -> Result<Api> {
        let socket = self.places.socket();
        let endpoint = Endpoint::from_shared(format!("unix://{}", socket.display())).cannot_at("use", &socket)?;
        let channel = endpoint.http2_max_header_list_size(HEADER_BYTES).connect().await.cannot_at("reach", &socket)?;
        let api = AgentflowsClient::with_interceptor(channel, SendVersion).max_decoding_message_size(MESSAGE_BYTES);
        self.api.replace(Some(api.clone()));
        Ok(api)
    }

    pub fn disconnect(&self) {
        self.api.take();
    }

    /// A run with all its steps.
    pub fn get(&self, run: &str) -> Result<(Run, Vec<Step>)> {
        let RunUpdate { run, steps, .. } = self.call(Api::get_run, RunRef { run: run.into() })?;
        Ok((run.unwrap_or_default(), steps))
    }

    /// Refuses a step that the run does not have.
    pub fn check_step(&self, run: &str, step: &str) -> Result<()> {
        self.call(Api::events, EventsRequest { run: run.into(), step: step.into(), after: 0, limit: 1 }).map(drop)
    }

    pub fn read_text(&self, run: &str, path: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read_file(run, path, None)?).into())
    }

    /// The whole of a file in a run's bundle, or its first `limit` bytes.
    pub fn read_file(&self, run: &str, path: &str, limit: Option<u32>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let (offset, most) = (bytes.len() as u64, limit.unwrap_or(0));
            let request = ReadFileRequest { run: run.into(), path: path.into(), offset, limit: most };
            let part = self.call(Api::read_file, request)?;
            bytes.extend_from_slice(&part.data);
            if limit.is_some() || part.data.is_empty() || bytes.len() as u64 >= part.size {
                return Ok(bytes);
            }
        }
    }
}
