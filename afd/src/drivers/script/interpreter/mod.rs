//! The evaluator's half: the code that runs in the child process, next to Starlark.

mod api;
pub mod arguments;
pub mod checks;
mod globals;
mod handoff;
mod host;
mod meter;
pub mod modules;
mod values;

use std::{io, rc::Rc};

pub use api::{DATA_FIELDS, functions};
pub use globals::globals;
pub use meter::{Allowance, Meter};
pub use values::WORKSPACE_FIELDS;

use self::host::Line;
use super::{
    lint,
    wire::{Fault, Link, Order, Reply},
};

/// Answers orders until the daemon hangs up.
pub fn serve(link: Link, allowance: Allowance) -> io::Result<()> {
    let meter = Meter::new(allowance);
    let line = Rc::new(Line::new(link, meter));
    loop {
        let reply = match line.receive()? {
            Order::Loads(text) => Reply::Loads(lint::loads(&text)),
            Order::Outline { workflow, roster } => Reply::Outline(lint::outline(&workflow, &roster, &line.meter)),
            Order::Start { workflow, context } => match host::run(&workflow, *context, line.clone()) {
                Some(Ok(verdict)) => Reply::Verdict(verdict),
                Some(Err(fault)) => Reply::Fault(fault),
                None => continue,
            },
            Order::Stop => continue,
            Order::Results(_) | Order::Check { .. } => Reply::Fault(Fault::unplaced("the script has already ended")),
        };
        line.send(&reply)?;
    }
}
