//! Starting and stopping `afd`.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Read, Seek},
    os::unix::{fs::DirBuilderExt, net::UnixStream, process::CommandExt},
    path::{self, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use af_proto::{Empty, ShutdownRequest, places::Places};
use nix::{libc, unistd};

use super::{Daemon, service::Service};
use crate::error::{Cannot, Error, Result, is_broken};

/// Long enough to rebuild the database of a large home.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(2);

/// Returns once a daemon answers.
pub fn start(daemon: &Daemon) -> Result<()> {
    let (places, home) = (&daemon.places, &daemon.places.state_dir);
    DirBuilder::new().recursive(true).mode(0o700).create(home).cannot_at("create", home)?;
    // Racing clients take turns, so the first starts a daemon and the rest find it.
    let turn = File::open(home).cannot_at("open", home)?;
    turn.lock().cannot_at("lock", home)?;

    let deadline = Instant::now() + PATIENCE;
    let mut started: Option<Started> = None;
    while !(accepts(places)? && answers(daemon)) {
        if Instant::now() > deadline {
            return Err(Error::failed("afd has not answered in two minutes").hint("see `afctl daemon logs`"));
        }
        let is_starting = started.as_mut().is_some_and(Started::is_alive);
        if !is_starting && !is_locked(places) {
            started = Some(match (started, Service::installed_for(places)) {
                (Some(failed), _) => return Err(failed.reason()),
                (None, Some(service)) => service.start().map(|()| Started::Service)?,
                (None, None) => spawn(places)?,
            });
        }
        thread::sleep(POLL);
    }
    Ok(())
}

/// A daemon opens its socket before it recovers its runs, and may yet fail at that.
fn answers(daemon: &Daemon) -> bool {
    daemon.runtime.block_on(async {
        let Ok(mut api) = daemon.connect().await else { return false };
        api.info(Empty {}).await.map_or_else(|status| !is_broken(&status), |_| true)
    })
}

/// Returns once the lock is free, with whether a daemon had been running.
pub fn stop(daemon: &Daemon, drain: bool) -> Result<bool> {
    let places = &daemon.places;
    // One that holds the lock but does not answer is starting or stopping.
    let deadline = Instant::now() + PATIENCE;
    while !daemon.is_up() {
        if !is_locked(places) {
            return Ok(false);
        }
        if Instant::now() > deadline {
            let hint = format!("its pid is in {}", places.lock_file().display());
            return Err(Error::failed("afd is running but does not answer").hint(hint));
        }
        thread::sleep(POLL);
    }
    let lock = File::open(places.lock_file()).cannot_at("open", &places.lock_file())?;
    match daemon.runtime.block_on(daemon.api()?.shutdown(ShutdownRequest { drain })) {
        Err(refusal) if !is_broken(&refusal) => return Err(refusal.into()),
        _ => daemon.disconnect(),
    }
    // The runtime keeps turning meanwhile, so that the connection closes and the daemon does not wait for it.
    let freed = daemon.runtime.block_on(daemon.runtime.spawn_blocking(move || lock.lock_shared()));
    freed.cannot("wait for afd")?.cannot("wait for afd")?;
    Ok(true)
}

fn accepts(places: &Places) -> Result<bool> {
    let socket = places.socket();
    match UnixStream::connect(&socket) {
        Ok(_) => Ok(true),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(false),
        Err(cause) if cause.kind() == ErrorKind::InvalidInput => {
            Err(Error::usage(format!("the path {} is too long for a socket", socket.display()))
                .hint("set AF_HOME to a folder with a shorter path"))
        }
        Err(cause) => Err(cause).cannot_at("connect to", &socket),
    }
}

fn is_locked(places: &Places) -> bool {
    File::open(places.lock_file()).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The `afd` beside this program, or else the one on PATH.
pub fn program() -> Result<PathBuf> {
    let beside = env::current_exe().and_then(fs::canonicalize).map(|own| own.with_file_name("afd"));
    let found = beside.ok().filter(|afd| afd.is_file()).or_else(|| path::absolute(which::which("afd").ok()?).ok());
    found.ok_or_else(|| Error::failed("afd is neither beside afctl nor on PATH").hint("install the two together"))
}

/// The variables that a daemon inherits. The rest may be one shell's secrets, which must not reach later runs.
pub fn environment(places: &Places, shell: impl Iterator<Item = (OsString, OsString)>) -> BTreeMap<String, OsString> {
    let is_passed = |name: &str| {
        matches!(name, "HOME" | "USER" | "PATH" | "LANG" | "LANGUAGE" | "TZ")
            || ["LC_", "XDG_", "AF_"].iter().any(|family| name.starts_with(family))
    };
    let named = shell.filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let mut passed: BTreeMap<_, _> = named.filter(|(name, _)| is_passed(name)).collect();
    if places.config_dir == places.state_dir {
        // The shell's may be relative, and the daemon works in another folder.
        passed.insert("AF_HOME".into(), places.state_dir.clone().into());
    }
    passed
}

enum Started {
    Service,
    Process { child: Child, stderr: File },
}

impl Started {
    fn is_alive(&mut self) -> bool {
        match self {
            Self::Service => true,
            Self::Process { child, .. } => matches!(child.try_wait(), Ok(None)),
        }
    }

    fn reason(self) -> Error {
        let mut said = String::new();
        if let Self::Process { mut child, mut stderr } = self
            && (stderr.rewind().and_then(|()| stderr.read_to_string(&mut said)).is_err() || said.trim().is_empty())
        {
            said = child.wait().map_or_else(|cause| cause.to_string(), |status| status.to_string());
        }
        Error::failed(format!("afd did not start: {}", said.trim().trim_start_matches("afd: ")))
            .hint("`afctl daemon logs` may say more")
    }
}

fn spawn(places: &Places) -> Result<Started> {
    let afd = program()?;
    // Not a pipe, which would break under the daemon when this process ends.
    let stderr = tempfile::tempfile_in(&places.state_dir).cannot_at("write in", &places.state_dir)?;
    let mut command = Command::new(&afd);
    command.arg("--log-to-file").current_dir("/").env_clear().envs(environment(places, env::vars_os()));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr.try_clone().cannot("copy a descriptor")?);
    detach(&mut command);
    Ok(Started::Process { child: command.spawn().cannot_at("start", &afd)?, stderr })
}

/// Frees the child from this shell: its terminal, its ignored signals, and any pipe or lock that it left open.
#[allow(unsafe_code)]
fn detach(command: &mut Command) {
    let open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let inherited: Vec<i32> =
        open.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).filter(|fd| *fd > 2).collect();
    // SAFETY: between fork and exec the closure allocates nothing, and `fcntl`, `signal` and `setsid` are
    // async-signal-safe. On a descriptor that has closed since, `fcntl` only fails.
    unsafe {
        command.pre_exec(move || {
            for fd in &inherited {
                libc::fcntl(*fd, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            unistd::setsid().map(drop).map_err(io::Error::from)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_inherits_no_secret() {
        let names = ["HOME", "PATH", "LC_ALL", "XDG_DATA_HOME", "AF_HOME", "ANTHROPIC_API_KEY", "SSH_AUTH_SOCK"];
        let shell = names.into_iter().map(|name| (name.into(), "relative".into()));
        let passed = environment(&Places::under("/srv/af"), shell);
        assert_eq!(passed.keys().collect::<Vec<_>>(), ["AF_HOME", "HOME", "LC_ALL", "PATH", "XDG_DATA_HOME"]);
        assert_eq!(passed["AF_HOME"], "/srv/af");
    }

    #[test]
    fn the_lock_shows_whether_a_daemon_lives() {
        let home = tempfile::tempdir().unwrap();
        let places = Places::under(home.path());
        let lock = File::create(places.lock_file()).unwrap();
        assert!(!is_locked(&places));
        lock.lock().unwrap();
        assert!(is_locked(&places));
    }

    #[test]
    fn a_home_too_deep_for_a_socket_is_named_as_the_cause() {
        let error = accepts(&Places::under(format!("/{}", "deep/".repeat(40)))).unwrap_err();
        assert!(error.message.contains("too long for a socket"), "{error}");
    }
}
