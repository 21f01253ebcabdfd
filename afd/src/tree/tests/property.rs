//! Random trees with dirty files, and random actions, judged by an oracle that shares no code with the boundary.
//!
//! `AF_PROPERTY_CASES` sets how many cases run, and `AF_PROPERTY_SEED` the first one's seed.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const FOLDERS: [&str; 7] = ["", "a/", "a/b/", "a/b/c/", "d/", "d/with space/", "é/"];
const NAMES: [&str; 7] = ["x", "y.md", "z.txt", "-n*[w]", "b", "t.log", ".env"];
const MODES: [&str; 4] = ["644", "755", "600", "444"];

/// A glob, and what it means in plain code.
type Rule = (&'static str, fn(&Path) -> bool);

const RULES: [Rule; 5] = [
    ("a/**", |path| path.starts_with("a")),
    ("a/b/", |path| path.starts_with("a/b")),
    ("d", |path| path.starts_with("d")),
    ("./x", |path| path.starts_with("x")),
    ("é/y.md", |path| path.starts_with("é/y.md")),
];

const GIT_ACTIONS: [&str; 13] = [
    "git add -A",
    "git add -A; git commit -m agent",
    "git commit -a --amend -m amended",
    "git stash",
    "git stash -u",
    "git switch -c \"escape$RANDOM\"",
    "git checkout -f --detach HEAD^",
    "git reset --hard",
    "git reset --hard HEAD^",
    "git clean -fdx",
    "git ls-files -z | git update-index -z --assume-unchanged --stdin",
    "git rm -r --cached .",
    "git checkout HEAD^ -- .",
];

/// `room` clears the way for a path, so that no action goes through a link.
const HELPERS: &str = r#"set +e; exec >/dev/null 2>&1
room() { local d=${1%/*}; [ "$d" = . ] && return; room "$d"; [ -L "$d" ] && rm "$d"; [ -d "$d" ] || { rm -f "$d"; mkdir "$d"; }; }
put() { room "$1"; [ -d "$1" -o -L "$1" -o ! -w "$1" ] && rm -rf "$1"; printf "$2" > "$1"; }
"#;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn path(rng: &mut Rng) -> String {
    let odd = if cfg!(target_os = "linux") && rng.u8(..12) == 0 { r"$'\xff'" } else { "" };
    format!("'./{}{}'{odd}", pick(rng, &FOLDERS), pick(rng, &NAMES))
}

fn write(rng: &mut Rng) -> String {
    format!("put {} 'v{}{}'", path(rng), rng.u8(..10), pick(rng, &[r"\n", r"\r\n", r"\0"]))
}

fn file_action(rng: &mut Rng) -> String {
    let (one, other) = (path(rng), path(rng));
    let folder = format!("'./{}'", pick(rng, &FOLDERS[1..]).trim_end_matches('/'));
    let is_file = format!("room {one}; [ -f {one} -a ! -L {one} ] &&");
    match rng.u8(..14) {
        0 => format!("room {one}; rm -rf {one}"),
        1 => format!("room {folder}; rm -rf {folder}"),
        2 => format!("room {one}; room {other}; rm -rf {other}; mv {one} {other}"),
        3 => format!("{is_file} chmod {} {one}", pick(rng, &MODES)),
        4 => format!("room {one}; rm -rf {one}; ln -s {} {one}", pick(rng, &["x", "~/outside", "~/outside/x"])),
        5 => format!("room {folder}; rm -rf {folder}; ln -s ~/outside {folder}"),
        6 => format!("put {folder} file"),
        7 => format!("put {one}/inner folder"),
        8 => format!("{is_file} {{ touch -r {one} ~/time; printf w 1<> {one}; touch -r ~/time {one}; }}"),
        _ => write(rng),
    }
}

fn agent_action(rng: &mut Rng) -> String {
    match rng.u8(..10) {
        0..=2 => pick(rng, &GIT_ACTIONS).into(),
        3 => format!("put './{}.gitignore' '{}'", pick(rng, &FOLDERS), pick(rng, &["*", "x", "!*.log", "b/", ""])),
        _ => file_action(rng),
    }
}

fn script(rng: &mut Rng, most: usize, action: fn(&mut Rng) -> String) -> String {
    (0..rng.usize(1..=most)).map(|_| action(rng) + "\n").collect()
}

/// Under the first rules: `*.log` is ignored, and so is `.env`, which is watched as a file but not as a folder.
fn is_scratch(path: &Path, is_protected: bool) -> bool {
    let in_env = path.parent().is_some_and(|folder| folder.iter().any(|name| name == ".env"));
    !is_protected && (in_env || path.iter().any(|name| name == "t.log"))
}

fn leaves(mut picture: Picture) -> Picture {
    picture.retain(|_, (mode, _)| *mode & 0o170000 != 0o040000);
    picture
}

fn check(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let history = format!(
        "{HELPERS} mkdir ~/outside; echo safe > ~/outside/x; printf '*.log\\n.env\\n' > .gitignore
         echo '*.txt text=auto\n*.md eol=crlf' > .gitattributes
         {} git add -A; git commit -m 1\n{} git add -A; git commit --allow-empty -m 2",
        script(rng, 14, write),
        script(rng, 4, file_action)
    );
    let mut world = World::with_init("", &history);
    if rng.bool() {
        world = world.in_place();
    }
    let writes: Vec<Rule> = RULES.into_iter().filter(|_| rng.u8(..3) == 0).collect();
    let protected: Vec<Rule> = RULES.into_iter().filter(|_| rng.u8(..10) == 0).collect();
    let globs = |rules: &[Rule]| rules.iter().map(|rule| rule.0.to_string()).collect::<Vec<_>>();
    world.workspace.protected = globs(&protected);
    let dirt = format!("{HELPERS}{} git add -u\n{} true", script(rng, 2, file_action), script(rng, 4, file_action));
    let actions = format!("{HELPERS}{} true", script(rng, 8, agent_action));
    let case = format!("seed {seed}: writes {:?}, protected {:?}\n{actions}", globs(&writes), globs(&protected));

    // Half of the worktrees are first seen dirty; the rest get dirty with their cache warm.
    let early = rng.bool();
    if early {
        shell(&world.prepare("r").unwrap().root, &world.env, &dirt);
    }
    let mut run = world.start("r");
    if !early {
        run.sh(&dirt);
    }
    let git_state = "git rev-parse HEAD --symbolic-full-name HEAD; git ls-files -vs; git stash list | grep -v -e escape -e 'no branch' || true";
    let (old, old_git, before) = (leaves(run.picture()), run.sh(git_state), run.tracker.snapshot().unwrap());
    run.sh(&actions);
    let left = leaves(run.picture());
    if rng.u8(..4) == 0 {
        run.restart();
    }
    let enforced = run.tracker.enforce(&before, &Policy::agent(&globs(&writes), None), &run.saved());
    let enforced = enforced.unwrap_or_else(|error| panic!("{error}\n{case}"));
    let now = leaves(run.picture());

    let is_protected = |path: &Path| protected.iter().any(|rule| rule.1(path));
    let in_bounds = |path: &Path| writes.iter().any(|rule| rule.1(path)) && !is_protected(path);
    let must_return = |path: &Path| !in_bounds(path) && !is_scratch(path, is_protected(path));
    let paths: BTreeSet<&PathBuf> = old.keys().chain(left.keys()).chain(now.keys()).collect();
    let offending: Vec<_> =
        paths.iter().filter(|path| must_return(path) && old.get(**path) != left.get(**path)).collect();
    for &path in &paths {
        // A file and a folder cannot share a name, so what has to come back displaces what took its place.
        let overlaps = |other: &Path| other.starts_with(path) || path.starts_with(other);
        let displaced = offending.iter().any(|other| old.contains_key(**other) && overlaps(other));
        let expected = if must_return(path) { old.get(path) } else { left.get(path).filter(|_| !displaced) };
        assert_eq!(now.get(path), expected, "{path:?} in {case}");
    }
    let reported = enforced.violations.iter().filter(|violation| violation.kind != ChangeKind::GitState);
    assert_eq!(reported.count(), offending.len(), "{:?} against {offending:?} in {case}", enforced.violations);
    assert_eq!(run.sh(git_state), old_git, "{case}");
    assert_eq!(
        leaves(picture(&world.home.join("outside"))).into_values().map(|file| file.1).collect::<Vec<_>>(),
        [b"safe\n"]
    );

    run.tracker.restore_saved(&run.saved()).unwrap();
    assert_eq!(leaves(run.picture()), left, "after restore in {case}");
}

#[test]
fn out_of_bounds_paths_come_back_and_in_bounds_changes_stay() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let first = number("AF_PROPERTY_SEED", 0);
    (first..first + number("AF_PROPERTY_CASES", 40)).for_each(check);
}
