//! The demo's home and repository, which need only bash and git.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use af_proto::places::Places;
use serde_json::json;
use tempfile::TempDir;

use crate::error::{Cannot, Error, Result};

const GREET: &str = "#!/usr/bin/env bash\necho \"Hello, world!\"\n";

pub struct Scratch {
    pub folder: TempDir,
}

impl Scratch {
    /// With no `adapter`, the stand-in plays every agent.
    pub fn create(adapter: Option<&str>) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("af-demo-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .cannot("make a scratch folder")?;
        let scratch = Self { folder };
        let repository = scratch.repository();
        write(&repository.join("src/greet.sh"), GREET)?;
        write(&repository.join("tests/greet.sh"), include_str!("greet_test.sh"))?;
        for args in [
            &["init", "--quiet", "--initial-branch=main", "--template="][..],
            &["config", "user.name", "agentflows demo"],
            &["config", "user.email", "demo@example.invalid"],
            &["config", "commit.gpgsign", "false"],
            &["config", "core.hooksPath", "/dev/null"],
            &["add", "--all", "--force"],
            &["commit", "--quiet", "--message", "Greet the world"],
        ] {
            git(&repository, args)?;
        }

        let stand_in = scratch.folder.path().join("stand-in.sh");
        write(&stand_in, include_str!("stand_in.sh"))?;
        // JSON is YAML, and quotes a path whatever it holds.
        let defaults = match adapter {
            Some(adapter) => json!({"adapter": adapter}),
            None => json!({"adapter": "command", "command": ["bash", stand_in.to_string_lossy()]}),
        };
        let path = json!(repository.to_string_lossy());
        let config = format!(
            "board: 127.0.0.1:0\ndefaults: {defaults}\nagents:\n  engineer:\n    writes: [\"src/**\"]\n\
             workspaces:\n  greeter:\n    path: {path}\n    test: bash tests/greet.sh\n"
        );
        write(&scratch.places().config_file(), &config)?;
        Ok(scratch)
    }

    pub fn places(&self) -> Places {
        Places::under(self.folder.path().join("home"))
    }

    pub fn repository(&self) -> PathBuf {
        self.folder.path().join("greeter")
    }
}

fn write(file: &Path, text: &str) -> Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, text)).cannot_at("write", file)
}

fn git(repository: &Path, args: &[&str]) -> Result<()> {
    let mut git = Command::new("git");
    // Variables such as GIT_DIR would point these commands at another repository.
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let output = git.current_dir(repository).args(args).output().cannot("run git")?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::failed(format!("`git {}` failed: {}", args.join(" "), String::from_utf8_lossy(&output.stderr).trim())))
}
