//! The manual's examples work, its commands exist, and its links lead somewhere.
//!
//! The scripts of the two pages on scripts are rehearsed by the daemon's own tests.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use af_tests::home::{Home, read, wait_for, write};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

use crate::support::{Receipt, file};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[derive(Default)]
struct Page {
    /// With the language, if it is named.
    blocks: Vec<(String, String)>,
    spans: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let (text, mut page) = (read(Path::new(TOP).join(path)), Self::default());
        let (mut inside, mut language) = (String::new(), String::new());
        for event in TextMergeStream::new(Parser::new_ext(&text, Options::ENABLE_TABLES)) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    (inside, language) = (String::new(), name.into_string());
                }
                Event::Start(Tag::CodeBlock(_) | Tag::Heading { .. }) => (inside, language) = Default::default(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Text(text) => inside += &text,
                Event::Code(code) => {
                    inside += &code;
                    page.spans.push(code.into_string());
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), inside.clone())),
                Event::End(TagEnd::Heading(_)) => {
                    let anchor = inside.to_lowercase().replace(' ', "-");
                    page.anchors.push(anchor.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""));
                }
                _ => {}
            }
        }
        page
    }

    fn blocks_in<'a>(&'a self, language: &'a str) -> impl Iterator<Item = &'a str> {
        self.blocks.iter().filter(move |block| block.0 == language).map(|block| block.1.as_str())
    }
}

fn pages() -> Vec<(PathBuf, Page)> {
    let docs = fs::read_dir(Path::new(TOP).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "examples/README.md", "packaging/skills/agentflows/SKILL.md"];
    let paths = docs.chain(others.map(|name| Path::new(TOP).join(name)));
    paths.filter(|path| path.is_file()).map(|path| (path.clone(), Page::read(path))).collect()
}

#[test]
fn every_link_has_its_file_and_its_heading() {
    for (path, page) in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if name.is_empty() { path.clone() } else { path.with_file_name(name) };
            let leads_there =
                target.exists() && (anchor.is_empty() || Page::read(target).anchors.contains(&anchor.into()));
            assert!(leads_there, "{}: {link}", path.display());
        }
    }
}

#[test]
fn every_command_and_option_is_one_that_afctl_has() {
    let (home, mut helps) = (Home::new(), HashMap::new());
    for (path, page) in pages().iter().filter(|(path, _)| !path.ends_with("cli.md")) {
        let lines = page.blocks.iter().flat_map(|block| block.1.lines()).chain(page.spans.iter().map(String::as_str));
        let commands = lines.flat_map(|line| line.split(['#', '|', '&', '(', ')']));
        for command in commands.filter_map(|command| command.trim().strip_prefix("afctl ")) {
            let words: Vec<&str> = command.split_whitespace().collect();
            let depth = if ["daemon", "service", "skill"].contains(&words[0]) { 2 } else { 1 };
            let is_name = |word: &&&str| word.starts_with(|c: char| c.is_ascii_lowercase());
            let name: Vec<&str> = words.iter().take(depth).take_while(is_name).copied().collect();
            let help =
                helps.entry(name.join(" ")).or_insert_with(|| home.afctl(&[&name[..], &["--help"]].concat()).ok());
            for option in words.iter().filter(|word| word.starts_with('-')) {
                let is_listed = help.stdout.split([' ', ',', '\n', '=', '[']).any(|word| word == *option);
                assert!(is_listed, "{}: afctl {command}", path.display());
            }
        }
    }
    assert!(helps.len() > 25, "few commands were found: {:?}", helps.keys());
}

#[test]
fn every_config_is_valid() {
    let home = Home::new();
    for name in ["home/code/app", "home/code/health-app"] {
        home.repo(name, &[("app.txt", "")]);
    }
    write(&home.af("personas/local.md"), "Be brief.");
    let (pages, mut checked) = (pages(), 0);
    let others = ["graphs.md", "script-api.md", "writing-workflows.md"];
    for (_, page) in pages.iter().filter(|(path, _)| !others.iter().any(|name| path.ends_with(name))) {
        for yaml in page.blocks_in("yaml") {
            const WORKSPACE: &str = "workspaces:\n  health-app:\n    path: ~/code/health-app\n";
            // One that is indented is a part of a workspace.
            home.config(&if yaml.contains("workspaces:") { yaml.into() } else { format!("{WORKSPACE}{yaml}") });
            home.afctl(&["validate"]).ok();
            checked += 1;
        }
    }
    assert!(checked >= 8, "only {checked} were found");
}

#[test]
fn the_readmes_workflow_repairs_a_red_suite() {
    let home = Home::new();
    let app = "workspaces:\n  app:\n    path: $ROOT/app\n    test: grep -q fix app.txt\n";
    home.agent("echo $AF_STEP > app.txt; succeed", app);
    home.repo("app", &[("app.txt", "")]);
    home.workflow("mine.star", Page::read("README.md").blocks_in("python").next().unwrap());
    home.afctl(&["validate", "mine", "--strict"]).ok();
    let run = Receipt::of(&home, &["run", "mine", "Add a page", "-w", "app"], 0);
    assert_eq!(run.has("build:passed:1 test:passed:1 fix:passed:1 test.2:passed:1").text("state"), "review");
}

#[test]
fn the_graph_digs_into_a_serious_report() {
    let home = Home::new();
    home.agent(r#"[ $AF_STEP = sort ] && echo '{"severity": "high"}' || echo src/app.rs:3"#, "");
    file(&home, "steps.yaml", Page::read("docs/graphs.md").blocks_in("yaml").next().unwrap());
    Receipt::of(&home, &["run", "steps.yaml", "It crashes"], 0).has("sort:passed:1 dig:passed:1");
}

#[test]
fn the_request_file_starts_a_run() {
    let home = Home::new();
    let works =
        r#"[ $AF_STEP = plan ] && succeed || { echo up > app.txt; succeed Built '"changed_files": ["app.txt"]'; }"#;
    home.agent(works, "workspaces:\n  health-app:\n    path: $ROOT/app\n    test: grep -q up app.txt\n");
    home.repo("app", &[("app.txt", "")]);
    home.start_daemon(&[]);
    write(&home.af("queue/health.json"), Page::read("docs/queue.md").blocks_in("json").next().unwrap());
    wait_for("the run", || home.json(&["list"]).get(0).map(drop));
    home.wait_for_state("last", "review");
}
