//! `afd` as a systemd user unit or a launchd agent.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use af_proto::places::Places;
use nix::unistd;

use super::lifecycle;
use crate::error::{Cannot, Error, Result};

pub const UNIT: &str = "agentflows.service";
const LABEL: &str = "agentflows.afd";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    /// The unit or plist that runs `afd` for these places, with this shell's PATH.
    pub fn definition(self, places: &Places) -> Result<String> {
        // A login session's variables would be stale at the next login, where the manager sets its own.
        let is_lasting = |name: &str| !name.starts_with("XDG_") || name.ends_with("_HOME");
        let passed = lifecycle::environment(places, env::vars_os()).into_iter().filter(|(name, _)| is_lasting(name));
        let variables = passed.filter_map(|(name, value)| Some((name, value.into_string().ok()?))).collect();
        Ok(self.fill(&lifecycle::program()?, places, &variables))
    }

    fn fill(self, afd: &Path, places: &Places, variables: &BTreeMap<String, String>) -> String {
        let template = match self {
            Self::Systemd => include_str!("../../../packaging/agentflows.service"),
            Self::Launchd => include_str!("../../../packaging/agentflows.afd.plist"),
        };
        let environment = variables.iter().map(|(name, value)| match self {
            Self::Systemd => format!("Environment={}", self.quote(&format!("{name}={value}"))),
            Self::Launchd => format!("    <key>{}</key><string>{}</string>", self.quote(name), self.quote(value)),
        });
        let environment = environment.collect::<Vec<_>>().join("\n");
        let filled = template.lines().map(|line| match line {
            "@ENVIRONMENT@" => environment.clone(),
            "@PLACES@" => self.mark(places),
            _ => line.replace("@AFD@", &self.quote(&afd.to_string_lossy())),
        });
        filled.map(|line| line + "\n").collect()
    }

    /// The line that says whose daemon a definition runs.
    fn mark(self, places: &Places) -> String {
        let state = self.quote(&places.state_dir.components().collect::<PathBuf>().to_string_lossy());
        match self {
            Self::Systemd => format!("X-StateFolder={state}"),
            // A comment cannot hold two hyphens in a row.
            Self::Launchd => format!("<!-- State folder: {} -->", state.replace('-', "&#45;")),
        }
    }

    fn quote(self, value: &str) -> String {
        match self {
            Self::Systemd => {
                let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
                format!("\"{}\"", escaped.replace('%', "%%"))
            }
            Self::Launchd => value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        }
    }
}

/// This user's one service, installed or not.
pub struct Service {
    pub manager: Manager,
    pub file: PathBuf,
}

impl Service {
    pub fn of_user() -> Result<Self> {
        let home = env::home_dir().ok_or_else(|| Error::usage("HOME is not set"))?;
        let file = match Manager::NATIVE {
            Manager::Systemd => {
                let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
                config.unwrap_or_else(|| home.join(".config")).join("systemd/user").join(UNIT)
            }
            Manager::Launchd => home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        };
        Ok(Self { manager: Manager::NATIVE, file })
    }

    pub fn installed_for(places: &Places) -> Option<Self> {
        Self::of_user().ok().filter(|service| service.serves(places))
    }

    pub fn serves(&self, places: &Places) -> bool {
        let mark = self.manager.mark(places);
        fs::read_to_string(&self.file).is_ok_and(|definition| definition.lines().any(|line| line == mark))
    }

    /// Makes it start at login.
    pub fn enable(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => systemctl(&["daemon-reload"]).and_then(|()| systemctl(&["enable", UNIT])),
            Manager::Launchd => {
                // An earlier definition stays loaded until it is booted out; there may be none.
                let _ = self.disable();
                run("launchctl", &["enable", &target()])
            }
        }
    }

    pub fn start(&self) -> Result<()> {
        let started = match self.manager {
            Manager::Systemd => systemctl(&["start", UNIT]),
            Manager::Launchd if self.is_enabled() => run("launchctl", &["kickstart", &target()]),
            Manager::Launchd => run("launchctl", &["bootstrap", &domain(), &self.file.to_string_lossy()]),
        };
        started.map_err(|error| error.hint("see `afctl daemon logs`, or go without it: `afctl service uninstall`"))
    }

    /// Stops it, and keeps it from starting at login.
    pub fn disable(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => systemctl(&["disable", "--now", UNIT]),
            Manager::Launchd => run("launchctl", &["bootout", &target()]),
        }
    }

    pub fn remove(&self) -> Result<()> {
        fs::remove_file(&self.file).cannot_at("remove", &self.file)?;
        if self.manager == Manager::Systemd {
            // A manager that cannot be reached has nothing loaded to forget.
            let _ = systemctl(&["daemon-reload"]);
        }
        Ok(())
    }

    pub fn is_enabled(&self) -> bool {
        match self.manager {
            Manager::Systemd => systemctl(&["is-enabled", UNIT]).is_ok(),
            Manager::Launchd => run("launchctl", &["print", &target()]).is_ok(),
        }
    }
}

fn domain() -> String {
    format!("gui/{}", unistd::getuid())
}

fn target() -> String {
    format!("{}/{LABEL}", domain())
}

fn systemctl(args: &[&str]) -> Result<()> {
    run("systemctl", &[&["--user"], args].concat())
}

fn run(program: &str, args: &[&str]) -> Result<()> {
    let output = Command::new(program).args(args).stdin(Stdio::null()).output().cannot(&format!("run {program}"))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::failed(format!("`{program} {}` failed: {}", args.join(" "), said.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = "/opt/my tools/100%/a&b<c>--\"d\"\\e:$HOME";

    fn definition(manager: Manager, afd: &Path) -> String {
        manager.fill(afd, &Places::under(AWKWARD), &[("PATH".into(), AWKWARD.into())].into())
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn systemd_accepts_the_unit() {
        let folder = tempfile::Builder::new().prefix("with space 100% $x ").tempdir().unwrap();
        let afd = folder.path().join("afd");
        fs::copy("/bin/true", &afd).unwrap();
        let home = tempfile::tempdir().unwrap();
        let unit = home.path().join(UNIT);
        fs::write(&unit, definition(Manager::Systemd, &afd)).unwrap();
        let output = Command::new("systemd-analyze")
            .args(["--user", "--man=no", "verify"])
            .arg(&unit)
            .envs([("HOME", home.path()), ("XDG_RUNTIME_DIR", home.path())])
            .output()
            .expect("this test needs systemd-analyze");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !said.contains(UNIT), "{said}");
    }

    #[test]
    fn the_plist_parses_and_keeps_its_values() {
        let text = definition(Manager::Launchd, Path::new(AWKWARD));
        let plist: plist::Dictionary =
            plist::Value::from_reader_xml(text.as_bytes()).unwrap().into_dictionary().unwrap();
        assert_eq!(plist["Label"], LABEL.into());
        assert_eq!(plist["ProgramArguments"], vec![AWKWARD.into(), "--log-to-file".into()].into());
        assert_eq!(plist["EnvironmentVariables"].as_dictionary().unwrap()["PATH"], AWKWARD.into());
        assert_eq!(plist["KeepAlive"].as_dictionary().unwrap()["SuccessfulExit"], false.into());
    }

    #[test]
    fn a_service_serves_only_the_home_that_it_was_installed_for() {
        let folder = tempfile::tempdir().unwrap();
        for manager in [Manager::Systemd, Manager::Launchd] {
            let service = Service { manager, file: folder.path().join("definition") };
            fs::write(&service.file, definition(manager, Path::new("/bin/afd"))).unwrap();
            assert!(service.serves(&Places::under(format!("{AWKWARD}/"))));
            assert!(!service.serves(&Places::under("/opt/my tools")));
        }
    }
}
