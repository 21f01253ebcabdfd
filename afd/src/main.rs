//! The `afd` binary: takes the state folder, starts the supervisor, and serves until it is told to stop.

use std::{
    env,
    fs::{File, OpenOptions},
    io::{IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
    process::{self, ExitCode},
    sync::{Arc, Mutex},
    time::Duration,
};

use afd::{
    api,
    config::{Context, Error, Places, Result},
    drivers::script,
    record::files,
    supervisor::Supervisor,
};
use clap::Parser;
use file_rotate::{ContentLimit, FileRotate, compression::Compression, suffix::AppendCount};
use sd_notify::NotifyState;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Notify,
};
use tracing_subscriber::{EnvFilter, fmt::writer::BoxMakeWriter};

const LOG_BYTES: usize = 4 << 20;

/// The agentflows daemon. It runs in the foreground; `afctl` starts one when none is running.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Log to a bounded afd.log in the state folder, not to stderr.
    #[arg(long)]
    log_to_file: bool,
}

fn main() -> ExitCode {
    if env::args_os().nth(1).is_some_and(|first| first == script::EVALUATOR_ARGUMENT) {
        script::evaluator_main();
    }
    let Err(error) = run(&Arguments::parse());
    tracing::error!("{error}");
    let _ = writeln!(std::io::stderr(), "afd: {error}");
    ExitCode::FAILURE
}

fn run(arguments: &Arguments) -> Result<std::convert::Infallible> {
    let places = Places::from_env().cannot("find the state folder")?;
    let _lock = lock(&places)?;
    start_logging(&places, arguments.log_to_file);
    // One thread serves all connections: the work itself happens on the engine's threads.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().thread_keep_alive(Duration::from_secs(5)).build().cannot("start the runtime")?;
    runtime.block_on(async {
        let listen = |kind| signal(kind).cannot("listen for signals");
        let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        // A closed terminal never stops a run.
        let _hang_up = listen(SignalKind::hangup())?;
        let listener = api::bind(&places)?;
        let own_env =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let supervisor = Supervisor::start(places.clone(), own_env.collect())?;
        tracing::info!("afd {} is serving {}", af_proto::VERSION, places.socket().display());
        let _ = sd_notify::notify(&[NotifyState::Ready]);

        let stop = Arc::new(Notify::new());
        let mut serving = tokio::spawn(api::serve(listener, supervisor.clone(), stop.clone()));
        tokio::select! {
            served = &mut serving => served.cannot("serve")??,
            () = stop.notified() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        let _ = sd_notify::notify(&[NotifyState::Stopping]);
        // Calls are still answered meanwhile, so that followers see their runs stop.
        tokio::task::spawn_blocking(move || supervisor.stop()).await.cannot("stop")?;
        files::remove(&places.socket())?;
        tracing::info!("stopped");
        // Threads that wait for work would keep the runtime from winding down.
        process::exit(0)
    })
}

/// Makes this the one daemon of its state folder. A second changes nothing.
fn lock(places: &Places) -> Result<File> {
    files::create_dir(&places.state_dir)?;
    let path = places.lock_file();
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path).cannot_at("open", &path)?;
    // A client holds the lock for a moment to see whether a daemon does.
    if (0..20).all(|_| file.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(5))).is_err()) {
        let running = format!("another afd is already running for {}", places.state_dir.display());
        return Err(Error::conflict(running).hint("`afctl daemon status` shows it, and `afctl daemon stop` stops it"));
    }
    file.set_len(0).and_then(|()| writeln!(file, "{}", process::id())).cannot_at("write", &path)?;
    Ok(file)
}

fn start_logging(places: &Places, to_file: bool) {
    let writer = if to_file {
        let limit = ContentLimit::BytesSurpassed(LOG_BYTES);
        BoxMakeWriter::new(Mutex::new(FileRotate::new(
            places.log_file(),
            AppendCount::new(1),
            limit,
            Compression::None,
            None,
        )))
    } else {
        BoxMakeWriter::new(std::io::stderr)
    };
    let filter = EnvFilter::try_from_env("AF_LOG").unwrap_or_else(|_| EnvFilter::new("warn,afd=info"));
    let colour = !to_file && std::io::stderr().is_terminal();
    // On a full disk, reporting a failed log write to stderr would panic the thread that logged.
    tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_env_filter(filter)
        .with_writer(writer)
        .with_ansi(colour)
        .with_target(false)
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}
