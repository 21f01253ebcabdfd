//! A run's updates as one unbroken stream, together with what the person does meanwhile.

use std::{
    future, io, thread,
    time::{Duration, Instant},
};

use af_proto::{RunUpdate, WatchRequest};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::oneshot,
    time,
};
use tonic::Streaming;

use crate::{
    daemon::{Api, Daemon},
    error::{Cannot, Error, Result, is_broken},
};

const RETRY: Duration = Duration::from_millis(100);
/// How long to wait for a daemon that was stopped. Starting it would undo a person's decision.
const STOPPED_PATIENCE: Duration = Duration::from_secs(60);
/// How long a service manager or a person gets to restart a daemon that crashed.
const CRASHED_PATIENCE: Duration = Duration::from_secs(10);

pub enum Happening {
    Update(Box<RunUpdate>),
    /// The daemon has gone. Updates go on from the same cursor when it is back.
    Lost,
    /// A line from the keyboard, or `None` at its end.
    Typed(Option<String>),
    CtrlC,
}

/// Catches Ctrl-C from now on. Do this before a run starts, so that none is missed.
pub fn catch_ctrl_c(daemon: &Daemon) -> Result<Signal> {
    let _runtime = daemon.runtime.enter();
    signal(SignalKind::interrupt()).cannot("catch Ctrl-C")
}

pub struct Watch<'a> {
    link: Link<'a>,
    ctrl_c: Signal,
    typing: Option<oneshot::Receiver<Option<String>>>,
}

impl<'a> Watch<'a> {
    pub fn new(daemon: &'a Daemon, request: WatchRequest, ctrl_c: Signal) -> Result<Self> {
        let link = Link { api: Some(daemon.api()?), daemon, request, stream: None, lost_at: None };
        Ok(Self { link, ctrl_c, typing: None })
    }

    /// Makes the next line that is typed a [`Happening`].
    pub fn listen(&mut self) {
        self.typing.get_or_insert_with(|| {
            let (sender, receiver) = oneshot::channel();
            thread::spawn(move || sender.send(io::stdin().lines().next().and_then(io::Result::ok)));
            receiver
        });
    }

    pub fn next(&mut self) -> Result<Happening> {
        let daemon = self.link.daemon;
        loop {
            let typed = async {
                match &mut self.typing {
                    Some(line) => line.await.ok().flatten(),
                    None => future::pending().await,
                }
            };
            let happening = daemon.runtime.block_on(async {
                tokio::select! {
                    biased;
                    _ = self.ctrl_c.recv() => Ok(Some(Happening::CtrlC)),
                    line = typed => Ok(Some(Happening::Typed(line))),
                    news = self.link.next() => news,
                }
            })?;
            match happening {
                Some(Happening::Typed(line)) => {
                    self.typing = None;
                    return Ok(Happening::Typed(line));
                }
                Some(happening) => return Ok(happening),
                None => self.link.bring_back()?,
            }
        }
    }
}

struct Link<'a> {
    daemon: &'a Daemon,
    api: Option<Api>,
    request: WatchRequest,
    stream: Option<Streaming<RunUpdate>>,
    lost_at: Option<Instant>,
}

impl Link<'_> {
    /// The next news, or `None` if the daemon is still away. Dropping this future loses no update.
    async fn next(&mut self) -> Result<Option<Happening>> {
        if self.lost_at.is_some() && self.stream.is_none() {
            time::sleep(RETRY).await;
            self.api = self.daemon.connect().await.ok();
        }
        match self.receive().await {
            Ok(Some(update)) => {
                self.lost_at = None;
                self.request.after = update.cursor;
                if let Some(run) = &update.run {
                    self.request.run.clone_from(&run.id);
                }
                Ok(Some(Happening::Update(Box::new(update))))
            }
            Err(refusal) if !is_broken(&refusal) => Err(refusal.into()),
            Ok(None) | Err(_) => {
                let was_connected = self.stream.take().is_some() || self.lost_at.is_none();
                self.daemon.disconnect();
                if was_connected {
                    self.lost_at = Some(Instant::now());
                }
                Ok(was_connected.then_some(Happening::Lost))
            }
        }
    }

    async fn receive(&mut self) -> Result<Option<RunUpdate>, tonic::Status> {
        let stream = match (&mut self.stream, &mut self.api) {
            (Some(stream), _) => stream,
            (closed, Some(api)) => closed.insert(api.watch(self.request.clone()).await?.into_inner()),
            (None, None) => return Ok(None),
        };
        stream.message().await
    }

    /// Starts a daemon that crashed, which leaves its socket behind, and gives up on one that was stopped.
    fn bring_back(&mut self) -> Result<()> {
        let away = self.lost_at.map(|lost| lost.elapsed()).unwrap_or_default();
        if away > STOPPED_PATIENCE {
            let hint = format!("the run goes on when afd starts again: `afctl wait {}`", self.request.run);
            return Err(Error::failed("afd has stopped").hint(hint));
        }
        if away > CRASHED_PATIENCE && self.daemon.places.socket().exists() {
            self.daemon.api()?;
        }
        Ok(())
    }
}
