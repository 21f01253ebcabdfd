//! Live views. Each is a cursor query, asked again whenever the mirror has changed and the client has room for more.

use std::{pin::Pin, sync::Arc};

use af_proto::{DiffReply, DiffRequest, RunList, RunUpdate, WatchRequest};
use async_stream::try_stream;
use tokio_stream::{Stream, wrappers::ReceiverStream};
use tonic::Status;

use crate::{
    config::Result,
    supervisor::{Cursor, Supervisor},
};

pub type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

/// Runs the engine's blocking code off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(
    supervisor: &Arc<Supervisor>,
    work: impl FnOnce(&Arc<Supervisor>) -> Result<T> + Send + 'static,
) -> Result<T, Status> {
    let supervisor = supervisor.clone();
    let done = tokio::task::spawn_blocking(move || work(&supervisor)).await;
    Ok(done.map_err(|_| Status::internal("afd has a bug\nhint: `afctl daemon logs` has the details"))??)
}

pub async fn run(supervisor: Arc<Supervisor>, request: WatchRequest) -> Result<Replies<RunUpdate>, Status> {
    let WatchRequest { run, after, events, until_rest, only_last } = request;
    let mut changes = supervisor.mirror.changes();
    let id = blocking(&supervisor, move |supervisor| supervisor.resolve(&run)).await?;
    Ok(Box::pin(try_stream! {
        let mut cursor = Cursor { events: events.then_some(after), steps: after };
        let mut last_sent = None;
        loop {
            changes.mark_unchanged();
            let id = id.clone();
            if let Some(update) = blocking(&supervisor, move |it| it.update(&id, cursor, only_last)).await? {
                cursor.events = cursor.events.map(|_| update.cursor);
                let Some(run) = update.run.clone() else {
                    yield update;
                    continue;
                };
                cursor.steps = run.seq;
                let ends = run.at_rest && (until_rest || only_last);
                if last_sent.replace(run.clone()) != Some(run) {
                    yield update;
                }
                if ends {
                    break;
                }
            }
            changes.changed().await.map_err(|_| Status::unavailable("the daemon is stopping"))?;
        }
    }))
}

pub fn runs(supervisor: Arc<Supervisor>, mut cursor: u64) -> Replies<RunList> {
    let mut changes = supervisor.mirror.changes();
    Box::pin(try_stream! {
        loop {
            changes.mark_unchanged();
            let list = blocking(&supervisor, move |it| it.list_changes(cursor)).await?;
            cursor = list.cursor;
            yield list;
            changes.changed().await.map_err(|_| Status::unavailable("the daemon is stopping"))?;
        }
    })
}

pub fn diff(supervisor: Arc<Supervisor>, request: DiffRequest) -> Replies<DiffReply> {
    let (send, replies) = tokio::sync::mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        if let Err(error) = supervisor.diff(&request, |reply| send.blocking_send(Ok(reply)).is_ok()) {
            let _ = send.blocking_send(Err(error.into()));
        }
    });
    Box::pin(ReceiverStream::new(replies))
}
