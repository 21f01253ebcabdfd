//! Works out how a repository is tested, from the files at its top.

use std::{fs, path::Path};

use serde_json::Value;

use super::{Workspace, limits, text};

/// A test command, and what a fresh worktree needs before it can run.
struct Commands {
    test: String,
    setup: Option<String>,
}

fn commands(test: &str, setup: Option<&str>) -> Option<Commands> {
    Some(Commands { test: test.to_owned(), setup: setup.map(str::to_owned) })
}

impl Workspace {
    /// The workspace of a repository that the config does not list. `top` is absolute and canonical.
    pub fn detected(top: &Path) -> Self {
        let project = Project(top);
        // A project's own `test` target knows more than its language's default. Its dependencies are still needed.
        let language = [Project::cargo, Project::node, Project::go, Project::python, Project::others]
            .iter()
            .find_map(|detect| detect(&project));
        let (test, setup) = language.map_or((None, None), |found| (Some(found.test), found.setup));
        Self {
            name: top.file_name().unwrap_or(top.as_os_str()).to_string_lossy().into_owned(),
            path: top.to_owned(),
            test: project.task_runner().map(str::to_owned).or(test),
            setup,
            ..Self::default()
        }
    }
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// Whether a run's worktree will have the file. A lock file is often ignored, or not yet committed.
    fn has_committed(&self, name: &str) -> bool {
        let in_head = || {
            let repository = git2::Repository::discover(self.0).ok()?;
            let folder = self.0.strip_prefix(repository.workdir()?).ok()?;
            Some(repository.head().ok()?.peel_to_tree().ok()?.get_path(&folder.join(name)).is_ok())
        };
        self.has(name) && in_head().unwrap_or(true)
    }

    /// `install`, and the `flag` that holds it to the lock file if a worktree has that.
    fn locked(&self, install: &str, lock_files: &[&str], flag: &str) -> String {
        if lock_files.iter().any(|name| self.has_committed(name)) {
            format!("{install} {flag}")
        } else {
            install.into()
        }
    }

    /// A file that is absent or unreadable says nothing about the tests.
    fn text(&self, name: &str) -> String {
        text::read(&self.0.join(name), limits::CONFIG_BYTES).unwrap_or_default()
    }

    fn task_runner(&self) -> Option<&'static str> {
        let has_target = |name: &&str| {
            self.text(name).lines().filter(|line| !line.starts_with(['\t', ' ', '#'])).any(|line| {
                line.split_once(':').is_some_and(|(targets, rest)| {
                    !rest.starts_with('=') && !targets.contains('=') && targets.split(' ').any(|name| name == "test")
                })
            })
        };
        if ["GNUmakefile", "makefile", "Makefile"].iter().any(has_target) {
            Some("make test")
        } else {
            ["justfile", "Justfile", ".justfile"].iter().any(has_target).then_some("just test")
        }
    }

    fn cargo(&self) -> Option<Commands> {
        self.has("Cargo.toml").then_some(())?;
        let is_workspace = self.text("Cargo.toml").lines().any(|line| line.trim() == "[workspace]");
        // Else the first agent to build writes the lock file. This command leaves one that is committed later alone.
        let setup = (!self.has_committed("Cargo.lock")).then_some("cargo update --workspace");
        commands(if is_workspace { "cargo test --workspace" } else { "cargo test" }, setup)
    }

    fn go(&self) -> Option<Commands> {
        self.has("go.mod").then_some(())?;
        commands("go test ./...", None)
    }

    fn node(&self) -> Option<Commands> {
        let package: Value = serde_json::from_str(&self.text("package.json")).ok()?;
        // `npm init` writes a test script that only complains.
        package["scripts"]["test"]
            .as_str()
            .filter(|test| !test.trim().is_empty() && !test.contains("no test specified"))?;
        let (test, install) = if self.has("pnpm-lock.yaml") {
            ("pnpm test", self.locked("pnpm install", &["pnpm-lock.yaml"], "--frozen-lockfile"))
        } else if self.has("yarn.lock") {
            let flag = if self.has(".yarnrc.yml") { "--immutable" } else { "--frozen-lockfile" };
            ("yarn test", self.locked("yarn install", &["yarn.lock"], flag))
        } else if self.has("bun.lock") || self.has("bun.lockb") {
            ("bun run test", self.locked("bun install", &["bun.lock", "bun.lockb"], "--frozen-lockfile"))
        } else if self.has_committed("package-lock.json") || self.has_committed("npm-shrinkwrap.json") {
            ("npm test", "npm ci".into())
        } else {
            ("npm test", "npm install --no-package-lock".into())
        };
        let needs_install = ["dependencies", "devDependencies", "workspaces"].iter().any(|key| match &package[key] {
            Value::Object(entries) => !entries.is_empty(),
            other => other.is_array(),
        });
        commands(test, needs_install.then_some(&install))
    }

    fn python(&self) -> Option<Commands> {
        let settings = ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];
        let names_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| self.has(name))
            || settings.iter().any(|name| self.text(name).contains("pytest"));
        let runner = if names_pytest {
            "pytest".to_owned()
        } else if self.has("manage.py") {
            return commands(&format!("{} manage.py test", self.interpreter()), None);
        } else {
            let (folder, tests) = ["tests", "test", "."]
                .iter()
                .map(|dir| (*dir, self.python_tests(dir)))
                .find(|(_, all)| !all.is_empty())?;
            // unittest passes over pytest's plain functions, so it is chosen only when every file is written for it.
            match tests.iter().all(|test| test.contains("TestCase") && !test.contains("pytest")) {
                false => "pytest".to_owned(),
                true if folder == "." || self.has(&format!("{folder}/__init__.py")) => "unittest".to_owned(),
                true => format!("unittest discover -s {folder}"),
            }
        };
        if self.has("uv.lock") {
            commands(&format!("uv run python -m {runner}"), Some(&self.locked("uv sync", &["uv.lock"], "--frozen")))
        } else if self.has("poetry.lock") {
            commands(&format!("poetry run python -m {runner}"), Some("poetry install"))
        } else {
            commands(&format!("{} -m {runner}", self.interpreter()), None)
        }
    }

    /// Python as a worktree must start it, with the checkout's packages and its own code.
    fn interpreter(&self) -> String {
        let environment = [".venv", "venv"].into_iter().find(|name| self.has(&format!("{name}/pyvenv.cfg")));
        let own = environment.map(|name| self.0.join(name).join("bin/python").to_string_lossy().into_owned());
        let python = own.as_deref().and_then(|path| shlex::try_quote(path).ok()).unwrap_or("python3".into());
        // An editable install names the checkout's `src`, so the tests would judge the code from before the change.
        if self.has("src") { format!("PYTHONPATH=\"$PWD/src\" {python}") } else { python.into_owned() }
    }

    /// The text of the first few Python test files in `folder`.
    fn python_tests(&self, folder: &str) -> Vec<String> {
        let names = fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten();
        names
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| name.starts_with("test") && name.ends_with(".py"))
            .take(20)
            .map(|name| self.text(&format!("{folder}/{name}")))
            .collect()
    }

    fn others(&self) -> Option<Commands> {
        let known: [(&[&str], _, _); 11] = [
            (&["gradlew"], "./gradlew test", None),
            (&["mvnw"], "./mvnw test", None),
            (&["pom.xml"], "mvn test", None),
            (&["build.gradle"], "gradle test", None),
            (&["build.gradle.kts"], "gradle test", None),
            (&["mix.exs"], "mix test", Some("mix deps.get")),
            (&["Gemfile", "spec"], "bundle exec rspec", Some("bundle install")),
            (&["Gemfile", "Rakefile", "test"], "bundle exec rake test", Some("bundle install")),
            (&["Package.swift"], "swift test", None),
            (&["deno.json"], "deno test", None),
            (&["build.zig"], "zig build test", None),
        ];
        let (_, test, setup) = known.into_iter().find(|(files, ..)| files.iter().all(|name| self.has(name)))?;
        commands(test, setup)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(files: &[(&str, &str)]) -> String {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let Workspace { test, setup, .. } = Workspace::detected(dir.path());
        [setup, test]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" && ")
            .replace(dir.path().to_str().unwrap(), "TOP")
    }

    #[test]
    fn knows_the_common_projects() {
        let package =
            ("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}, \"devDependencies\": {\"jest\": \"1\"}}");
        assert_eq!(detect(&[("Cargo.toml", "[package]")]), "cargo update --workspace && cargo test");
        assert_eq!(detect(&[("Cargo.toml", "[workspace]\r\n"), ("Cargo.lock", "")]), "cargo test --workspace");
        assert_eq!(detect(&[("go.mod", "")]), "go test ./...");
        assert_eq!(detect(&[package, ("package-lock.json", "")]), "npm ci && npm test");
        assert_eq!(detect(&[package, ("pnpm-lock.yaml", "")]), "pnpm install --frozen-lockfile && pnpm test");
        assert_eq!(detect(&[("package.json", r#"{"scripts": {"test": "node --test"}}"#)]), "npm test");
        assert_eq!(detect(&[("pytest.ini", ""), ("uv.lock", "")]), "uv sync --frozen && uv run python -m pytest");
        assert_eq!(detect(&[("tests/test_a.py", "def test_a(): pass")]), "python3 -m pytest");
        assert_eq!(detect(&[("tests/test_a.py", "class A(TestCase)")]), "python3 -m unittest discover -s tests");
    }

    #[test]
    fn python_has_the_checkouts_packages_and_the_worktrees_code() {
        let project = [("pytest.ini", ""), (".venv/pyvenv.cfg", ""), ("src/app/__init__.py", "")];
        assert_eq!(detect(&project), "PYTHONPATH=\"$PWD/src\" TOP/.venv/bin/python -m pytest");
    }

    #[test]
    fn a_test_target_comes_first() {
        assert_eq!(detect(&[("go.mod", ""), ("Makefile", "check test: all\n\tgo test\n")]), "make test");
    }

    #[test]
    fn finds_nothing_where_nothing_would_be_tested() {
        let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(detect(&[("package.json", placeholder)]), "");
        assert_eq!(detect(&[("Makefile", ".PHONY: test\ntest := 1\nall:\n\techo test: x\n")]), "");
        assert_eq!(detect(&[("pyproject.toml", "[project]")]), "");
    }
}
