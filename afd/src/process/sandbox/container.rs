//! Running a step through podman or docker.

use std::{
    ffi::{OsStr, OsString},
    fmt, fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use nix::unistd::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use super::{Grants, caches};
use crate::{
    config::{Context, Env, Error, Result, Workspace},
    process::{Sandbox, Spec, find_program},
};

/// The folder of leases, in the state folder.
const LEASES: &str = "containers";

/// Variables that tell the engine's client where its containers are. A name that ends in `_` is a prefix.
const CLIENT_VARIABLES: &[&str] = &["PATH", "TMPDIR", "XDG_", "DBUS_", "DOCKER_", "CONTAINER_", "CONTAINERS_"];
/// Further variables that describe the host, and would hide the image's own.
const HOST_VARIABLES: &[&str] = &[
    "PWD",
    "OLDPWD",
    "SHELL",
    "HOSTNAME",
    "SSH_AUTH_SOCK",
    "LD_",
    "CARGO_HOME",
    "RUSTUP_",
    "GOROOT",
    "GOPATH",
    "JAVA_HOME",
    "NVM_",
    "PYENV_",
    "VIRTUAL_ENV",
];

#[derive(Debug)]
pub struct Container {
    engine: PathBuf,
    /// The options of `run` that all its steps share.
    options: Vec<OsString>,
    image: String,
}

/// A step, rewritten as a call of the engine's client.
pub struct Launch {
    pub client: Spec,
    pub lease: Lease,
}

impl Container {
    pub fn new(workspace: &Workspace, grants: &Grants) -> Result<Self> {
        let image = workspace.image.clone().ok_or_else(|| {
            Error::invalid("`sandbox: container` needs an image").hint("add `image: NAME` to the workspace")
        })?;
        let find = |name| find_program(name, grants.env, Path::new("/"));
        let engine = find("podman").or_else(|_| find("docker")).map_err(|_| {
            Error::system("`sandbox: container` needs podman or docker, and neither is on PATH")
                .hint("install one, or set `sandbox: auto`")
        })?;

        // SELinux would otherwise refuse the mounts, or have the user's files relabelled.
        let mut flags = ["--rm", "--entrypoint=", "--security-opt=no-new-privileges", "--security-opt=label=disable"]
            .map(String::from)
            .to_vec();
        // Files in the work tree must stay the user's own, whichever user the image names.
        flags.push(format!("--user={}:{}", geteuid(), getegid()));
        flags.extend((engine.ends_with("podman") && !geteuid().is_root()).then(|| "--userns=keep-id".into()));
        flags.extend(workspace.no_network.then(|| "--network=none".into()));
        flags.extend(workspace.memory.iter().map(|limit| format!("--memory={limit}")));
        let mut options: Vec<OsString> = flags.into_iter().map(Into::into).collect();

        let mut writable = grants.named(&workspace.writable)?;
        writable.sort();
        writable.dedup();
        let is_mounted = |path: &Path| writable.iter().any(|mount| path.starts_with(mount));
        for path in &writable {
            options.push(mount("--volume=", &[path, path], "rw")?);
        }
        for path in grants.readable.iter().filter(|path| path.exists() && !is_mounted(path)) {
            options.push(mount("--volume=", &[path, path], "ro")?);
        }
        // The agent's state is mounted at its own path, so HOME keeps its value and needs a folder. Root has one.
        if let Some(home) = caches::variable(grants.env, "HOME")
            && !is_mounted(&home)
            && !Path::new("/root").starts_with(&home)
        {
            options.push(mount("--tmpfs=", &[&home], "rw,exec,mode=1777")?);
        }
        Ok(Self { engine, options, image })
    }

    pub fn launch(&self, step: &Spec) -> Result<Launch> {
        let owner = step.owner.as_ref().ok_or_else(|| Error::system("only a step can run in a container"))?;
        let mut client_env = step.env.clone();
        client_env.retain(|name, _| name == "HOME" || is_listed(name, CLIENT_VARIABLES));
        let file = owner.state_dir.join(LEASES).join(format!("agentflows-{}", uuid::Uuid::new_v4().simple()));
        let lease = Lease { file, engine: self.engine.clone(), env: client_env };

        let mut argv = vec![self.engine.clone().into(), "run".into(), lease.name_argument().into()];
        argv.extend(self.options.iter().cloned());
        argv.extend([
            format!("--label=agentflows.run={}", owner.run).into(),
            "--workdir".into(),
            step.cwd.clone().into(),
        ]);
        argv.extend((!step.stdin.is_empty()).then(|| "--interactive".into()));
        // A bare name takes its value from the client's environment, which other users cannot read as they can an argv.
        let passed =
            step.env.keys().filter(|name| !is_listed(name, CLIENT_VARIABLES) && !is_listed(name, HOST_VARIABLES));
        argv.extend(passed.map(|name| format!("--env={name}").into()));
        argv.extend(["--".into(), self.image.clone().into()]);
        argv.extend(step.argv.iter().cloned());

        lease.save()?;
        Ok(Launch { client: Spec { argv, sandbox: Sandbox::default(), ..step.clone() }, lease })
    }
}

fn is_listed(name: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| name == *entry || entry.ends_with('_') && name.starts_with(entry))
}

fn mount(flag: &str, paths: &[&Path], options: &str) -> Result<OsString> {
    let mut argument = OsString::from(flag);
    for path in paths {
        if path.as_os_str().as_bytes().contains(&b':') {
            return Err(Error::invalid(format!(
                "cannot mount {} in a container: its path has a colon",
                path.display()
            ))
            .hint("rename the folder, or set `sandbox: auto`"));
        }
        argument.extend([path.as_os_str(), OsStr::new(":")]);
    }
    argument.push(options);
    Ok(argument)
}

/// A file, named after a container that may exist, which tells the next daemon how to remove it.
#[derive(Serialize, Deserialize)]
pub struct Lease {
    #[serde(skip)]
    file: PathBuf,
    engine: PathBuf,
    env: Env,
}

impl Lease {
    pub fn all(state_dir: &Path) -> Vec<Self> {
        let read = |file: PathBuf| match serde_json::from_slice(&fs::read(&file).ok()?) {
            Ok(lease) => Some(Self { file, ..lease }),
            // It was cut off while being written, so its container was never started.
            Err(_) => fs::remove_file(file).ok().and(None),
        };
        fs::read_dir(state_dir.join(LEASES))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| read(entry.path()))
            .collect()
    }

    /// The argument that names the container, by which its client is known too.
    pub fn name_argument(&self) -> String {
        format!("--name={}", self.name().display())
    }

    /// The command that kills and removes the container. It succeeds if there is none.
    pub fn removal(&self) -> Spec {
        let at_once = self.engine.ends_with("podman").then_some("--time=0");
        let options = ["rm", "--force", "--volumes"].into_iter().chain(at_once).map(OsStr::new);
        Spec::new([self.engine.as_os_str()].into_iter().chain(options).chain([self.name()]), "/", self.env.clone())
    }

    /// A file that stays only costs the next daemon one needless removal.
    pub fn release(self) {
        let _ = fs::remove_file(&self.file);
    }

    fn name(&self) -> &OsStr {
        self.file.file_name().unwrap_or_default()
    }

    fn save(&self) -> Result<()> {
        let text = serde_json::to_vec(self).cannot("describe a container")?;
        let folder = self.file.parent().unwrap_or(&self.file);
        fs::create_dir_all(folder).and_then(|()| fs::write(&self.file, text)).cannot_at("write", &self.file)
    }
}

impl fmt::Display for Lease {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the container {}", self.name().display())
    }
}
