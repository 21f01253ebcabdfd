//! One daemon for each state folder, its socket, and the environment that its runs get.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixDatagram},
    thread,
    time::Duration,
};

use af_proto::{Empty, ListRunsRequest, ReadFileRequest, VERSION, VERSION_KEY, agentflows_client::AgentflowsClient};
use af_tests::home::{Home, Ran, bin_dir, read, wait_for, write};
use nix::sys::signal::Signal;
use serde_json::json;
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use crate::rig::*;

async fn connect(home: &Home) -> Channel {
    home.start_daemon(&[]);
    Endpoint::from_shared(format!("unix://{}", home.af("afd.sock").display())).unwrap().connect().await.unwrap()
}

fn mode(home: &Home, path: &str) -> u32 {
    fs::metadata(home.af(path)).unwrap().permissions().mode() & 0o777
}

#[test]
fn twenty_racing_clients_start_one_daemon() {
    let home = Home::new();
    let pids: Vec<_> = thread::scope(|scope| {
        let clients = [(); 20].map(|()| scope.spawn(|| home.afctl(&["daemon", "start", "--json"]).ok().json()));
        clients.map(|client| client.join().unwrap()["pid"].as_u64().unwrap()).into()
    });
    assert_eq!(pids, [pids[0]; 20]);
    assert_eq!(read(home.af("afd.log")).matches("is serving").count(), 1);
}

#[test]
fn a_second_daemon_refuses_and_changes_nothing() {
    let home = home();
    let pid = home.start_daemon(&[]);
    let held = start_held(&home, "sh", "");
    Ran::of(&mut home.command(bin_dir().join("afd"))).exits(1).says("already running");
    assert_eq!(home.json(&["daemon", "status"])["pid"], pid);
    release(&home, &held);
    assert_eq!(finish(&home, &held)["steps"][0]["attempts"], 1);
}

#[test]
fn the_socket_and_a_new_state_folder_are_the_owners_alone() {
    let mut home = Home::new();
    home.env.remove("AF_HOME");
    write(&home.path("home/.config/agentflows/config.yaml"), "board: false\n");
    home.afctl(&["list"]).ok();
    let modes = ["", "afd.sock"].map(|name| home.path("home/.local/state/agentflows").join(name));
    assert_eq!(modes.map(|path| path.metadata().unwrap().permissions().mode() & 0o777), [0o700, 0o600]);
}

#[tokio::test]
async fn a_bundles_private_files_and_what_lies_outside_it_are_not_served() {
    let home = home();
    let receipt = run(&home, "sh", "ln -s ~/.gitconfig $AF_ARTIFACTS/link; ln -s ~ $AF_ARTIFACTS/folder", 0);
    let private = ["tree/x", "sessions/x", "tmp/x", "home/x", "attempts/sh/1.rolled-back/x"];
    private.iter().for_each(|path| write(&home.in_run(id(&receipt), path), "secret"));
    let outside =
        ["artifacts/link", "artifacts/folder/.gitconfig", "../../config.yaml", "./tree/x", "artifacts/../tree/x"];
    let mut client = AgentflowsClient::new(connect(&home).await);
    let mut is_served = async |path: &str| {
        let request = ReadFileRequest { run: id(&receipt).into(), path: path.into(), ..Default::default() };
        client.read_file(request).await.is_ok()
    };
    assert!(is_served("log.md").await);
    for path in private.into_iter().chain(outside) {
        assert!(home.in_run(id(&receipt), path).exists() && !is_served(path).await, "{path}");
    }
}

#[tokio::test]
async fn a_client_of_another_version_is_told_plainly() {
    let home = Home::new();
    let mut client = AgentflowsClient::with_interceptor(connect(&home).await, |mut request: tonic::Request<()>| {
        request.metadata_mut().insert(VERSION_KEY, "0.0.0-old".parse().unwrap());
        Ok(request)
    });
    let refusal = client.list_runs(ListRunsRequest::default()).await.unwrap_err();
    for part in ["0.0.0-old", VERSION, "afctl daemon restart"] {
        has(&json!(refusal.message()), part);
    }
    assert_eq!(client.info(Empty {}).await.unwrap().into_inner().version, VERSION);
}

#[tokio::test]
async fn the_socket_serves_health_and_reflection() {
    const SERVICE: &str = "agentflows.v1.Agentflows";
    let home = Home::new();
    let channel = connect(&home).await;
    let health = HealthClient::new(channel.clone()).check(HealthCheckRequest { service: SERVICE.into() }).await;
    assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);

    let message_request = Some(MessageRequest::ListServices(String::new()));
    let asked = tokio_stream::once(ServerReflectionRequest { message_request, ..Default::default() });
    let mut replies = ServerReflectionClient::new(channel).server_reflection_info(asked).await.unwrap().into_inner();
    has(&json!(format!("{:?}", replies.message().await.unwrap())), SERVICE);
}

#[test]
fn a_service_manager_hears_of_readiness_and_of_a_clean_stop() {
    let home = home();
    let manager = UnixDatagram::bind(home.path("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let hear = || {
        let mut message = [0; 100];
        let length = manager.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    };
    home.start_daemon(&[("NOTIFY_SOCKET", home.path("notify").to_str().unwrap())]);
    assert_eq!(hear(), "READY=1");
    home.request("a", &json!({"workflow": "sh", "workspace": "app", "input": "test -z $NOTIFY_SOCKET"}));
    finish(&home, id(&wait_for_runs(&home, 1)[0]));
    home.signal_daemon(Signal::SIGTERM);
    assert_eq!(hear(), "STOPPING=1");
    assert!(!home.af("afd.sock").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn the_machine_is_kept_awake_only_while_a_run_is_active() {
    let home = home();
    let log = home.path("inhibitor.log");
    let inhibitor = format!("#!/bin/sh\necho \"$1\" >> {0}\ncat\necho released >> {0}\n", log.display());
    home.program("systemd-inhibit", &inhibitor);
    let held = start_held(&home, "sh", "");
    assert_eq!(wait_for_lines(log.clone(), 1), ["--what=sleep"]);
    release(&home, &held);
    assert_eq!(wait_for_lines(log, 2), ["--what=sleep", "released"]);
}

#[test]
fn a_run_from_a_shell_works_with_the_daemon_on_a_bare_path() {
    let home = home();
    home.program("my-tool", "#!/bin/sh\necho found\n");
    configure(&home, "", "agents:\n  engineer: {command: [stand-in]}");
    home.start_daemon(&[("PATH", "/usr/bin:/bin")]);
    assert_eq!(output(&home, id(&run(&home, "sh", "my-tool", 0)), "sh"), "found\n");
    run(&home, "act", "succeed", 0);
    home.afctl(&["doctor"]).ok().says("the daemon's environment").says("set PATH or the missing token in");

    write(&home.af("env"), format!("PATH={}:/usr/bin:/bin\n", home.path("bin").display()));
    home.request("a", &json!({"workflow": "act", "workspace": "app", "input": "my-tool; succeed"}));
    finish(&home, id(&wait_for_runs(&home, 3)[2]));
}

#[test]
fn a_shells_variables_reach_its_own_run_and_no_other() {
    let home = home();
    let print = format!("echo \"[$MINE]\"; {HOLD}");
    let first = from_shell(&home, &[("MINE", "yes")], &["run", "sh", &print, "-d", "--json"]).ok().id();
    wait_until_held(&home, &first);
    let stored = format!("environments/{first}");
    assert_eq!(mode(&home, &stored), 0o600);
    release(&home, &first);
    finish(&home, &first);
    assert_eq!(output(&home, &first, "sh"), "[yes]\n");
    wait_for("the environment to go", || (!home.af(&stored).exists()).then_some(()));

    home.request("a", &json!({"workflow": "sh", "workspace": "app", "input": "echo \"[$MINE]\""}));
    let second = finish(&home, id(&wait_for_runs(&home, 2)[1]));
    assert_eq!(output(&home, id(&second), "sh"), "[]\n");
}

#[test]
fn a_run_from_inside_an_agents_shell_does_not_take_that_agents_variables() {
    let home = home();
    let enclosing = [("CLAUDECODE", "1"), ("CLAUDE_CODE_ENTRYPOINT", "cli"), ("CODEX_THREAD_ID", "t"), ("MINE", "yes")];
    let act = r#"env > "$AF_ARTIFACTS/env"; succeed"#;
    let run = from_shell(&home, &enclosing, &["run", "act", act, "--json"]).ok().id();
    let env = read(home.in_run(&run, "artifacts/env"));
    let kept = enclosing.iter().map(|(name, _)| *name).filter(|name| env.contains(&format!("{name}=")));
    assert_eq!(kept.collect::<Vec<_>>(), ["MINE"]);
}

#[test]
#[cfg(target_os = "linux")]
fn once_the_service_is_installed_afctl_starts_it_and_no_stray_daemon() {
    let home = Home::new();
    home.program(
        "systemctl",
        r#"#!/bin/sh
        echo "$*" >> "$HOME/systemctl.log"
        case $2 in
          start) setsid afd --log-to-file < /dev/null > /dev/null 2>&1 & echo $! > "$HOME/service.pid" ;;
          disable) afctl daemon stop ;;
        esac"#,
    );
    let service_runs_the_daemon = || {
        let pid = home.json(&["daemon", "start"])["pid"].to_string();
        assert_eq!(pid, read(home.path("home/service.pid")).trim());
    };
    home.afctl(&["service", "status"]).exits(1).says("not installed");
    home.afctl(&["daemon", "start"]).ok();
    home.afctl(&["service", "install"]).ok().says("takes over");
    let unit = home.path("home/.config/systemd/user/agentflows.service");
    for part in ["Type=notify", "Restart=on-failure", &format!("PATH={}", home.env["PATH"])] {
        has(&json!(read(&unit)), part);
    }
    wait_for("the service", || (home.json(&["service", "status"])["running"] == true).then_some(()));
    service_runs_the_daemon();
    home.afctl(&["daemon", "stop"]).ok();
    service_runs_the_daemon();

    home.afctl(&["service", "uninstall"]).ok();
    assert!(!unit.exists());
    home.afctl(&["daemon", "status"]).exits(1);
    let log = read(home.path("home/systemctl.log"));
    let calls = log.lines().map(|call| call.split(' ').nth(1).unwrap()).filter(|verb| *verb != "is-enabled");
    assert_eq!(calls.collect::<Vec<_>>(), ["daemon-reload", "enable", "start", "start", "disable", "daemon-reload"]);
}
