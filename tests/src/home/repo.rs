//! A user's repository.

use std::path::PathBuf;

use serde_json::Value;

use super::{Home, Ran, write};

pub struct Repo<'a> {
    home: &'a Home,
    pub dir: PathBuf,
}

impl<'a> Repo<'a> {
    pub(super) fn create(home: &'a Home, name: &str, files: &[(&str, &str)]) -> Self {
        let repo = Self { home, dir: home.path(name) };
        Ran::of(home.command("git").args(["init", "--quiet"]).arg(&repo.dir)).ok();
        files.iter().for_each(|(path, text)| repo.write(path, text));
        repo.commit("Start");
        repo
    }

    /// One that is there already.
    pub fn at(home: &'a Home, dir: PathBuf) -> Self {
        Self { home, dir }
    }

    pub fn write(&self, path: &str, text: &str) {
        write(&self.dir.join(path), text);
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
    }

    /// What git prints, without the last newline. It must succeed.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        Ran::of(self.home.command("git").current_dir(&self.dir).args(arguments)).ok().stdout.trim_end().to_owned()
    }

    /// Runs `afctl` inside the repository.
    pub fn afctl(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.home.afctl_command(arguments).current_dir(&self.dir))
    }

    /// The JSON that a command prints inside the repository, whatever its exit status.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        Ran::of(self.home.afctl_command(arguments).arg("--json").current_dir(&self.dir)).json()
    }
}
