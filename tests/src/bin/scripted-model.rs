//! The tests' scripted model server, for trying things by hand.

use std::{error::Error, fs, path::PathBuf, process::ExitCode, thread};

use af_tests::model::{Model, Reply};
use clap::Parser;

/// Answers model requests on loopback from a script, and prints its URL. GET /requests lists what it was asked.
#[derive(Parser)]
struct Arguments {
    /// A JSON list of replies, such as [{"then": {"shell": "ls"}}, {"say": "Done."}]
    script: PathBuf,
    /// 0 takes any free port
    #[arg(long, default_value_t = 0)]
    port: u16,
}

fn start(arguments: &Arguments) -> Result<Model, Box<dyn Error>> {
    let script: Vec<Reply> = serde_json::from_slice(&fs::read(&arguments.script)?)?;
    Ok(Model::listen(arguments.port, script)?)
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match start(&arguments) {
        Ok(model) => {
            println!("{}", model.url());
            loop {
                thread::park();
            }
        }
        Err(error) => {
            eprintln!("cannot serve {}: {error}", arguments.script.display());
            ExitCode::FAILURE
        }
    }
}
