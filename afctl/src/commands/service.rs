//! `afctl service`

use std::fs;

use serde_json::json;

use crate::{
    Context,
    daemon::{
        lifecycle,
        service::{Manager, Service},
    },
    error::{Cannot, Error, Exit, Result},
    human::{table, text},
};

/// Keep the daemon running, as a systemd user unit or a launchd agent
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the service with this shell's PATH, enable it and start it
    Install,
    /// Stop the service and remove it
    Uninstall,
    /// Show whether it is installed, and exit with 1 if not
    Status,
    /// Print the unit or the plist that `install` would write
    Print {
        /// The service manager; by default, this system's
        manager: Option<Manager>,
    },
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let service = Service::of_user()?;
    match args.action {
        Action::Install => install(cx, &service),
        Action::Uninstall => uninstall(cx, &service),
        Action::Status => status(cx, &service),
        Action::Print { manager } => {
            let definition = manager.unwrap_or(service.manager).definition(&cx.daemon.places)?;
            cx.ui.show(&json!({"ok": true, "definition": definition}), || definition.clone())?;
            Ok(Exit::Ok)
        }
    }
}

fn refuse_another_home(cx: &Context, service: &Service) -> Result<()> {
    if service.file.exists() && !service.serves(&cx.daemon.places) {
        return Err(Error::usage(format!("{} runs the daemon of another state folder", service.file.display()))
            .hint("run `afctl service uninstall` with the AF_HOME that it names"));
    }
    Ok(())
}

fn install(cx: &Context, service: &Service) -> Result<Exit> {
    refuse_another_home(cx, service)?;
    let (file, was_installed) = (&service.file, service.file.exists());
    let definition = service.manager.definition(&cx.daemon.places)?;
    file.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(file, definition))
        .cannot_at("write", file)?;
    if let Err(error) = service.enable() {
        // Left in place, it would keep afctl from starting a daemon at all.
        if !was_installed {
            service.remove()?;
        }
        return Err(error.hint("without a service manager, afctl still starts the daemon when it is needed"));
    }
    if lifecycle::stop(&cx.daemon, false)? {
        cx.ui.note("The service takes over from the daemon that was running, and its runs go on.");
    }
    service.start()?;
    status(cx, service)
}

fn uninstall(cx: &Context, service: &Service) -> Result<Exit> {
    refuse_another_home(cx, service)?;
    let was_installed = service.file.exists();
    if was_installed {
        if let Err(error) = service.disable() {
            cx.ui.warn(&error.message);
        }
        service.remove()?;
    }
    cx.ui.show(&json!({"ok": true, "installed": false, "was_installed": was_installed}), || match was_installed {
        true => text::line(&format!("Removed {}", service.file.display())),
        false => NOT_INSTALLED.into(),
    })?;
    Ok(Exit::Ok)
}

const NOT_INSTALLED: &str = "The service is not installed";

fn status(cx: &Context, service: &Service) -> Result<Exit> {
    let installed = service.serves(&cx.daemon.places);
    let (enabled, running) = (installed && service.is_enabled(), cx.daemon.is_up());
    let path = service.file.to_string_lossy();
    let report = json!({
        "ok": installed, "installed": installed, "enabled": enabled, "running": running,
        "manager": service.manager, "path": path,
    });
    cx.ui.show(&report, || {
        let said = |is_so| if is_so { text::green("yes") } else { text::yellow("no") };
        let fields = table::fields([("starts at login", said(enabled)), ("running", said(running))]);
        match installed {
            true => format!("The service is installed at {}\n{}", text::line(&path), text::indent(&fields, "  ")),
            false => NOT_INSTALLED.into(),
        }
    })?;
    Ok(Exit::passed(installed))
}
