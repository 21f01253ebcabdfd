//! Each call of the proto, handed to the supervisor.

use std::sync::Arc;

use af_proto::{agentflows_server::Agentflows, *};
use tokio::sync::Notify;
use tonic::{Request, Response, Status};

use super::{
    board::Board,
    caller::{self, Kind},
    streams::{self, Replies, blocking},
};
use crate::{
    config::{Error, Result},
    supervisor::{Cursor, Supervisor},
};

type Reply<T> = Result<Response<T>, Status>;

pub struct Service {
    pub supervisor: Arc<Supervisor>,
    /// Or why there is none.
    pub board: Result<Board>,
    pub stop: Arc<Notify>,
}

impl Service {
    async fn call<A: Send + 'static, T: Send + 'static>(
        &self,
        kind: Kind,
        request: Request<A>,
        work: impl FnOnce(&Arc<Supervisor>, A) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        caller::check(&request, kind)?;
        let asked = request.into_inner();
        blocking(&self.supervisor, move |supervisor| work(supervisor, asked)).await.map(Response::new)
    }
}

/// Writes the service from a table of the calls that only pass a request on, followed by the others.
macro_rules! service {
    ($($kind:ident $name:ident($asked:ty) -> $reply:ty = $work:expr;)* { $($others:tt)* }) => {
        #[tonic::async_trait]
        impl Agentflows for Service {
            $(async fn $name(&self, request: Request<$asked>) -> Reply<$reply> {
                self.call(Kind::$kind, request, $work).await
            })*

            $($others)*
        }
    };
}

service! {
    Decision pause(PauseRequest) -> Empty = |it, asked| it.pause(asked.paused).map(|()| Empty {});
    Decision submit(SubmitRequest) -> Run = |it, asked| it.submit(asked);
    Decision kill(RunRef) -> Run = |it, asked| it.kill(&asked.run);
    Decision answer(RunText) -> Run = |it, asked| it.answer(&asked.run, &asked.text);
    Decision accept(RunRef) -> Run = |it, asked| it.accept(&asked.run);
    Decision reject(RunText) -> Run = |it, asked| it.reject(&asked.run, &asked.text);
    Decision revise(ReviseRequest) -> Run = |it, asked| it.revise(&asked);
    Decision resume(ResumeRequest) -> RunList = |it, asked| it.resume(&asked);
    Decision fork(ForkRequest) -> Run = |it, asked| it.fork(&asked);
    Decision say(RunText) -> Run = |it, asked| it.say(&asked.run, &asked.text);
    Decision restore(RestoreRequest) -> RestoreReply = |it, asked| it.restore(&asked);
    Decision pull_request(PullRequestRequest) -> PullRequestReply = |it, asked| it.pull_request(&asked);
    Decision prune(PruneRequest) -> PruneReply = |it, asked| it.prune(&asked);
    Decision init(InitRequest) -> InitReply = |it, asked| it.init(&asked);
    Decision create(CreateRequest) -> FileReply = |it, asked| it.create_workflow(&asked);
    Decision configure(ConfigureRequest) -> ConfigureReply = |it, asked| it.configure(&asked);
    Decision save(RunText) -> FileReply = |it, asked| it.save_plan(&asked.run, &asked.text);
    Decision record_test(RunRef) -> FileReply = |it, asked| it.record_test(&asked.run);

    Read schedules(Empty) -> SchedulesReply = |it, _| it.schedules();
    Read refused(Empty) -> RefusedRequests = |it, _| it.refused();
    Read list_runs(ListRunsRequest) -> RunList = |it, asked| it.list(&asked);
    Read get_run(RunRef) -> RunUpdate = |it, asked| {
        it.update(&it.resolve(&asked.run)?, Cursor::default(), false).map(Option::unwrap_or_default)
    };
    Read events(EventsRequest) -> EventsReply = |it, asked| it.events(&asked);
    Read read_file(ReadFileRequest) -> ReadFileReply = |it, asked| it.read_file(&asked);
    Read review(RunRef) -> ReviewReply = |it, asked| it.review(&asked.run);
    Read cost(CostRequest) -> CostReply = |it, asked| it.cost(&asked);
    Read disk_usage(Empty) -> DiskUsageReply = |it, _| it.disk_usage();
    Read verify(RunRef) -> VerifyReply = |it, asked| it.verify(&asked.run);
    Read workflows(Empty) -> WorkflowsReply = |it, _| it.workflows();
    Read validate(ValidateRequest) -> ValidateReply = |it, asked| it.validate(&asked);
    Read graph(GraphRequest) -> GraphReply = |it, asked| it.graph(&asked);
    Read schema(SchemaRequest) -> SchemaReply = |it, asked| it.schema(&asked.name);
    Read test_workflow(TestWorkflowRequest) -> TestWorkflowReply = |it, asked| it.test_workflows(&asked);

    {
        async fn info(&self, request: Request<Empty>) -> Reply<InfoReply> {
            caller::check_any_version(&request, Kind::Read)?;
            let mut info = blocking(&self.supervisor, |it| it.info()).await?;
            info.board_url = self.board.as_ref().ok().map(Board::url);
            info.board_problem = self.board.as_ref().err().map(|error| error.message.clone());
            Ok(Response::new(info))
        }

        async fn shutdown(&self, request: Request<ShutdownRequest>) -> Reply<Empty> {
            caller::check_any_version(&request, Kind::Decision)?;
            let (supervisor, stop) = (self.supervisor.clone(), self.stop.clone());
            if request.get_ref().drain {
                supervisor.start_draining();
                tokio::task::spawn_blocking(move || {
                    supervisor.wait_until_drained();
                    stop.notify_one();
                });
            } else {
                stop.notify_one();
            }
            Ok(Response::new(Empty {}))
        }

        // It runs programs from the caller's PATH, outside any sandbox.
        async fn doctor(&self, request: Request<DoctorRequest>) -> Reply<DoctorReply> {
            let board = self.board.as_ref().map(Board::url).map_err(Error::clone);
            self.call(Kind::Decision, request, |it, asked| it.doctor(asked.shell.as_ref(), board)).await
        }

        async fn board_link(&self, request: Request<Empty>) -> Reply<BoardLinkReply> {
            caller::check(&request, Kind::Decision)?;
            Ok(Response::new(BoardLinkReply { url: self.board.as_ref().map_err(Error::clone)?.link() }))
        }

        type WatchStream = Replies<RunUpdate>;

        async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
            caller::check(&request, Kind::Read)?;
            streams::run(self.supervisor.clone(), request.into_inner()).await.map(Response::new)
        }

        type WatchRunsStream = Replies<RunList>;

        async fn watch_runs(&self, request: Request<WatchRunsRequest>) -> Reply<Self::WatchRunsStream> {
            caller::check(&request, Kind::Read)?;
            Ok(Response::new(streams::runs(self.supervisor.clone(), request.get_ref().cursor)))
        }

        type DiffStream = Replies<DiffReply>;

        async fn diff(&self, request: Request<DiffRequest>) -> Reply<Self::DiffStream> {
            caller::check(&request, Kind::Read)?;
            Ok(Response::new(streams::diff(self.supervisor.clone(), request.into_inner())))
        }
    }
}
