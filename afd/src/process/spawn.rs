//! Starting a child with `posix_spawn`, whose cost, unlike that of `fork`, does not grow with the daemon.

use std::{
    ffi::{CString, OsStr},
    io, mem,
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    ptr, thread,
};

use nix::{
    sys::signal::{SigSet, Signal, killpg},
    unistd,
};

use super::{
    Spec, family,
    mark::{self, Role},
    os::{self, Pid},
};
use crate::config::{Context, Env, Error, Result};

/// The leader of a session of its own. Dropping it kills its process group if need be, and reaps it.
#[derive(Debug)]
pub struct Child {
    pub pid: Pid,
    pub role: Role,
}

impl Child {
    pub fn kill_group(&self) {
        let _ = killpg(unistd::Pid::from_raw(self.pid), Signal::SIGKILL);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let pid = self.pid;
        if !family::reap(pid) {
            self.kill_group();
            // It may be stuck in the kernel, and must not take the caller with it.
            let _ = thread::Builder::new().spawn(move || os::await_exit(Some(pid)).map(|_| family::reap(pid)));
        }
    }
}

/// Where `name` is on the `PATH` of `env`. A name with a slash is taken from `cwd`.
pub fn find_program(name: impl AsRef<OsStr>, env: &Env, cwd: &Path) -> Result<PathBuf> {
    let (name, path) = (name.as_ref(), env.get("PATH"));
    let shown = name.display();
    which::which_in(name, path, cwd).map_err(|_| match path {
        _ if name.as_bytes().contains(&b'/') => Error::system(format!("{shown} is not an executable file"))
            .hint(format!("check the path, which starts from {}, and the file's mode", cwd.display())),
        Some(path) => Error::system(format!("cannot find `{shown}` on PATH"))
            .hint(format!("install it, or give its full path; PATH was {path}")),
        None => Error::system(format!("cannot find `{shown}`: PATH is not set")).hint("set PATH, or give a full path"),
    })
}

/// `stdio` is stdin, stdout and stderr, with `/dev/null` for `None`.
pub fn spawn(spec: &Spec, role: Role, stdio: [Option<BorrowedFd>; 3]) -> Result<Child> {
    let name = spec.argv.first().ok_or_else(|| Error::invalid("the command is empty"))?;
    let image = Image {
        program: c_string(find_program(name, &spec.env, &spec.cwd)?.as_os_str().as_bytes(), "the program's name")?,
        cwd: c_string(spec.cwd.as_os_str().as_bytes(), "the working folder")?,
        argv: spec.argv.iter().map(|argument| c_string(argument.as_bytes(), "an argument")).collect::<Result<_>>()?,
        env: environment(spec, &role)?,
    };
    match spec.sandbox.enforce(|| family::admit(&role, || image.start(stdio))) {
        Ok(pid) => Ok(Child { pid, role }),
        Err(cause) if !spec.cwd.is_dir() => Err(cause).cannot_at("enter", &spec.cwd),
        Err(cause) => {
            let hint = match cause.raw_os_error() {
                Some(libc::E2BIG) => Some("pass a large value on stdin or in a file"),
                Some(libc::ENOEXEC) => Some("a script needs a first line such as #!/bin/sh"),
                Some(libc::ENOENT) => {
                    Some("check the interpreter on its #! line, and that the line does not end in CRLF")
                }
                _ => None,
            };
            let failure = Err(cause).cannot(format_args!("start `{}`", name.display()));
            failure.map_err(|error| Error { hint: hint.map(String::from).or(error.hint), ..error })
        }
    }
}

fn environment(spec: &Spec, role: &Role) -> Result<Vec<CString>> {
    let mut entries = Vec::with_capacity(spec.env.len() + 2);
    let replaced = spec.sandbox.variables();
    for (name, value) in &spec.env {
        if name.is_empty() || name.contains('=') {
            return Err(Error::invalid(format!("{name:?} cannot be the name of an environment variable")));
        }
        if name != mark::VARIABLE && replaced.iter().all(|(other, _)| other != name) {
            entries.push(c_string([name, "=", value].concat(), name)?);
        }
    }
    for (name, path) in replaced {
        entries.push(c_string([name.as_bytes(), b"=", path.as_os_str().as_bytes()].concat(), name)?);
    }
    if let Role::Step(mark) = role {
        entries.push(c_string(mark.variable.as_str(), "the step's name")?);
    }
    Ok(entries)
}

fn c_string(bytes: impl Into<Vec<u8>>, what: &str) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::invalid(format!("{what} holds a NUL byte")).hint("pass such data on stdin"))
}

struct Image {
    program: CString,
    cwd: CString,
    argv: Vec<CString>,
    env: Vec<CString>,
}

impl Image {
    /// Neither std nor nix can ask `posix_spawn` for a new session, a working folder and closed descriptors together.
    #[allow(unsafe_code)]
    fn start(&self, stdio: [Option<BorrowedFd>; 3]) -> io::Result<Pid> {
        let check = |code| if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) };
        let pointers = |strings: &[CString]| -> Vec<*mut libc::c_char> {
            strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
        };
        let (argv, env) = (pointers(&self.argv), pointers(&self.env));
        let flags = os::SPAWN_FLAGS | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
        // SAFETY: both structures are initialized before use and destroyed once; destroying a zeroed one is harmless.
        // The strings and the null-terminated arrays of them outlive the call, which does not write to them.
        unsafe {
            let (mut actions, mut attributes) = (mem::zeroed(), mem::zeroed());
            let started = (|| {
                check(libc::posix_spawn_file_actions_init(&mut actions))?;
                check(libc::posix_spawnattr_init(&mut attributes))?;
                for (target, source) in (0..).zip(stdio) {
                    let null = c"/dev/null".as_ptr();
                    check(match source {
                        Some(fd) => libc::posix_spawn_file_actions_adddup2(&mut actions, fd.as_raw_fd(), target),
                        None => libc::posix_spawn_file_actions_addopen(&mut actions, target, null, libc::O_RDWR, 0),
                    })?;
                }
                check(os::close_other_descriptors(&mut actions))?;
                check(libc::posix_spawn_file_actions_addchdir_np(&mut actions, self.cwd.as_ptr()))?;
                check(libc::posix_spawnattr_setsigdefault(&mut attributes, SigSet::all().as_ref()))?;
                check(libc::posix_spawnattr_setsigmask(&mut attributes, SigSet::empty().as_ref()))?;
                check(libc::posix_spawnattr_setflags(&mut attributes, flags as libc::c_short))?;
                let (mut pid, program) = (0, self.program.as_ptr());
                check(libc::posix_spawn(&mut pid, program, &actions, &attributes, argv.as_ptr(), env.as_ptr()))?;
                Ok(pid)
            })();
            libc::posix_spawn_file_actions_destroy(&mut actions);
            libc::posix_spawnattr_destroy(&mut attributes);
            started
        }
    }
}
