//! The queue folder: noticing request files, claiming each by rename, and refusing the bad ones.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::{Duration, Instant, SystemTime},
};

use af_proto as proto;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{
    Supervisor,
    intake::new_id,
    log,
    request::{RunRequest, Unreadable},
    view,
};
use crate::{
    config::{Context, Error, ErrorKind, Result, limits},
    record::{crash_point, files},
};

/// How long a file that does not parse must stay as it is before it is refused.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often such a file is looked at meanwhile, for a writer that finishes it and keeps it open.
const GLANCE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(2);

/// The files that do not parse yet: what each looked like, and since when.
type Unfinished = HashMap<OsString, ((u64, SystemTime), Instant)>;

impl Supervisor {
    pub(super) fn refused_requests(&self) -> PathBuf {
        self.places.queue().join("refused")
    }

    pub fn refused(&self) -> Result<proto::RefusedRequests> {
        let folder = self.refused_requests();
        let found = if folder.is_dir() { request_files(&folder)? } else { Vec::new() };
        let describe = |(path, (_, written)): (PathBuf, (u64, SystemTime))| {
            let beside = path.with_extension("reason.txt");
            let at = fs::metadata(&beside).and_then(|file| file.modified()).unwrap_or(written);
            let reason = files::open_plain(&beside).and_then(|file| io::read_to_string(file).ok()).unwrap_or_default();
            let at_ms = view::millis(at.try_into().unwrap_or_default());
            proto::RefusedRequest { path: path.display().to_string(), reason: reason.trim_end().into(), at_ms }
        };
        Ok(proto::RefusedRequests { requests: found.into_iter().map(describe).collect() })
    }

    /// Starts the thread that takes in requests, beginning with those that are there already.
    pub(super) fn watch_queue(self: &Arc<Self>) -> Result<()> {
        let (wake, woken) = mpsc::sync_channel(1);
        let watcher = self.watcher(wake)?;
        let supervisor = self.clone();
        super::spawn("queue", move || {
            let (_watching, mut unfinished) = (watcher, Unfinished::new());
            loop {
                let again = supervisor.scan(&mut unfinished).unwrap_or_else(|error| {
                    tracing::warn!("the queue: {error}");
                    Some(RETRY)
                });
                match again {
                    Some(pause) => drop(woken.recv_timeout(pause)),
                    None => drop(woken.recv()),
                }
            }
        })
    }

    /// Also wakes admission when the config changes, for its limits and schedules.
    fn watcher(self: &Arc<Self>, wake: mpsc::SyncSender<()>) -> Result<RecommendedWatcher> {
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let (queue, config_dir) = (real(self.places.queue()), real(self.places.config_dir.clone()));
        let config_files = [config_dir.join("config.yaml"), real(self.places.config_file())];
        let folders: Vec<PathBuf> = config_files.iter().filter_map(|file| Some(file.parent()?.to_owned())).collect();

        let (supervisor, watched) = (self.clone(), queue.clone());
        let handle = move |event: notify::Result<notify::Event>| {
            let paths = event.as_ref().map_or(&[][..], |event| &event.paths);
            if paths.is_empty() || paths.iter().any(|path| path.starts_with(&watched)) {
                let _ = wake.try_send(());
            }
            if paths.is_empty() || paths.iter().any(|path| config_files.contains(path)) {
                supervisor.stir(&mut supervisor.table.lock());
            }
        };
        // Where a file's closing is reported, single writes are left out: the config may share a folder with the database.
        let written = if cfg!(target_os = "linux") { EventKindMask::ACCESS_CLOSE } else { EventKindMask::MODIFY_DATA };
        let kinds = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME | written;
        let changes = notify::Config::default().with_event_kinds(kinds);
        let hint = "if the limit on inotify is reached, raise fs.inotify.max_user_instances or max_user_watches";
        let mut watcher =
            RecommendedWatcher::new(handle, changes).cannot("watch the queue").map_err(|it| it.hint(hint))?;
        for folder in folders.iter().chain([&queue]) {
            watcher
                .watch(folder, RecursiveMode::NonRecursive)
                .cannot_at("watch", folder)
                .map_err(|it| it.hint(hint))?;
        }
        Ok(watcher)
    }

    /// Takes in every request that is ready, and says when to look again unprompted.
    fn scan(self: &Arc<Self>, unfinished: &mut Unfinished) -> Result<Option<Duration>> {
        // These were claimed before a crash, or while the disk was full.
        for (path, _) in request_files(&self.claimed_dir())? {
            self.take_claimed(&path)?;
        }
        let (earlier, mut again) = (std::mem::take(unfinished), None::<Duration>);
        for (path, looks) in request_files(&self.places.queue())? {
            let name = path.file_name().unwrap_or_default();
            if let Err(Unreadable::NotJson(_)) = read(&path) {
                let since =
                    earlier.get(name).filter(|(then, _)| *then == looks).map_or_else(Instant::now, |(_, since)| *since);
                if let Some(left) = PATIENCE.checked_sub(since.elapsed()) {
                    unfinished.insert(name.to_owned(), (looks, since));
                    again = again.into_iter().chain([left.min(GLANCE)]).min();
                    continue;
                }
            }
            // The id is chosen with the claim, so that after a crash it tells whether the run was made.
            let name = name.to_string_lossy();
            let kept = &name[name.ceil_char_boundary(name.len().saturating_sub(200))..];
            let claimed = self.claimed_dir().join(format!("{}~{kept}", new_id()));
            if fs::rename(&path, &claimed).is_ok() {
                crash_point("after-claim");
                self.take_claimed(&claimed)?;
            }
        }
        Ok(again)
    }

    /// An error leaves the request claimed, to be tried again.
    fn take_claimed(self: &Arc<Self>, claimed: &Path) -> Result<()> {
        let name = claimed.file_name().unwrap_or_default().to_string_lossy();
        let Some((id, name)) = name.split_once('~') else { return files::remove(claimed) };
        if !self.bundle(id).dir.exists() {
            let request = read(claimed).map_err(|(Unreadable::NotJson(error) | Unreadable::Wrong(error))| error);
            match request.and_then(|request| self.admit(id, &request, None)) {
                Ok(_) => crash_point("before-unclaim"),
                Err(error) if error.kind == ErrorKind::DiskFull || self.table.lock().stopping => return Err(error),
                Err(error) => return self.refuse(claimed, name, &error),
            }
        }
        files::remove(claimed)
    }

    fn refuse(&self, claimed: &Path, name: &str, error: &Error) -> Result<()> {
        let folder = self.refused_requests();
        let numbered = (2..).map(|number| Path::new(name).with_extension(format!("{number}.json")));
        let mut free = std::iter::once(name.into()).chain(numbered).map(|name| folder.join(name));
        let refused = free.find(|path| fs::symlink_metadata(path).is_err()).unwrap_or_default();
        let reason = self.secrets(&self.env).mask(&format!("{error}\n")).into_owned();
        tracing::warn!("refused the request {name}: {}", reason.trim_end());
        files::write(&refused.with_extension("reason.txt"), reason.as_bytes())?;
        fs::rename(claimed, &refused).cannot_at("create", &refused)?;
        self.send_refusal_notices(name, &reason);
        Ok(())
    }

    /// Removes the bundles that a crash left half built. Nobody was told of them, and their requests are still claimed.
    pub(super) fn clear_staging(&self) -> Result<()> {
        files::create_dir(&self.claimed_dir())?;
        for entry in fs::read_dir(self.claimed_dir()).cannot("list the claimed requests")?.flatten() {
            if !entry.file_name().to_string_lossy().contains('~') {
                log("a half-built bundle", files::remove(&entry.path()));
            }
        }
        Ok(())
    }
}

/// The request files in `folder`, oldest first, each with its size and time.
fn request_files(folder: &Path) -> Result<Vec<(PathBuf, (u64, SystemTime))>> {
    let is_request = |name: &OsStr| {
        let is_json = Path::new(name).extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        is_json && !name.as_encoded_bytes().starts_with(b".")
    };
    let entries =
        fs::read_dir(folder).cannot_at("list", folder)?.flatten().filter(|entry| is_request(&entry.file_name()));
    let mut found: Vec<_> = entries
        .filter_map(|entry| {
            let file = entry.metadata().ok()?;
            Some((entry.path(), (file.len(), file.modified().ok()?)))
        })
        .collect();
    found.sort_by(|(a, (_, a_time)), (b, (_, b_time))| (a_time, a).cmp(&(b_time, b)));
    Ok(found)
}

fn read(path: &Path) -> Result<RunRequest, Unreadable> {
    let not_plain = || Unreadable::Wrong(Error::invalid("the request is not a plain file that the daemon can read"));
    let mut bytes = Vec::new();
    let file = files::open_plain(path).ok_or_else(not_plain)?;
    file.take(limits::REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|_| not_plain())?;
    RunRequest::parse(&bytes)
}
