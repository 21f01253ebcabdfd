//! `afctl skill`

use std::{env, fs, path::PathBuf};

use serde_json::json;

use crate::{
    Context,
    error::{Cannot, Error, Exit, Result},
    human::text,
};

/// Print the guide that teaches an assistant to drive afctl, or install it
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Put the guide where assistants look for skills
    Install {
        /// The folder of skills; by default, both ~/.claude/skills and ~/.agents/skills
        #[arg(long)]
        dir: Option<PathBuf>,
    },
}

const GUIDE: &str = include_str!("../../../packaging/skills/agentflows/SKILL.md");

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let Some(Action::Install { dir }) = args.action else {
        cx.ui.show(&json!({"ok": true, "skill": GUIDE}), || GUIDE.into())?;
        return Ok(Exit::Ok);
    };
    let mut paths = Vec::new();
    for skills in dir.map_or_else(usual_folders, |dir| Ok(vec![dir]))? {
        let folder = skills.join("agentflows");
        let file = folder.join("SKILL.md");
        fs::create_dir_all(&folder).and_then(|()| fs::write(&file, GUIDE)).cannot_at("write", &file)?;
        paths.push(file.display().to_string());
    }
    let installed = paths.iter().map(|path| format!("Installed {}\n", text::line(path)));
    cx.ui.show(&json!({"ok": true, "paths": paths}), || installed.collect())?;
    Ok(Exit::Ok)
}

/// Claude Code's own folder, and the one that other assistants share.
fn usual_folders() -> Result<Vec<PathBuf>> {
    let home = env::home_dir().ok_or_else(|| Error::usage("HOME is not set").hint("name a folder with --dir"))?;
    let claude = env::var_os("CLAUDE_CONFIG_DIR").filter(|dir| !dir.is_empty());
    Ok(vec![claude.map_or_else(|| home.join(".claude"), PathBuf::from).join("skills"), home.join(".agents/skills")])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli;

    #[test]
    fn every_command_in_the_guide_parses() {
        let commands: Vec<_> = GUIDE.lines().filter(|line| line.starts_with("afctl ")).collect();
        assert!(commands.len() > 10);
        for command in commands {
            if let Err(refusal) = cli::command().try_get_matches_from(shlex::split(command).unwrap()) {
                panic!("{command}\n{refusal}");
            }
        }
    }

    #[test]
    fn the_guide_has_the_front_matter_of_a_skill() {
        let lines: Vec<_> = GUIDE.lines().take(4).collect();
        assert_eq!([lines[0], lines[1], lines[3]], ["---", "name: agentflows", "---"]);
        let description = lines[2].strip_prefix("description: ").unwrap();
        assert!(description.len() <= 1024 && !description.contains(": "));
    }
}
