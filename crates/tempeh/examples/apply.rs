//! Plans a folder, refuses to destroy anything, and applies: `cargo run --example apply FOLDER`.

#![expect(clippy::print_stdout, reason = "this program's output")]

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use tempeh::{ApplyOptions, Configuration, EventKind, LoadOptions, PlanOptions, StateOptions};

fn main() -> Result<(), Box<dyn Error>> {
    apply(std::env::args_os().nth(1).ok_or("name a folder")?.as_ref())
}

fn apply(folder: &Path) -> Result<(), Box<dyn Error>> {
    let configuration = Configuration::load(folder, &LoadOptions::new())?;
    let mut state = configuration.open_state(&StateOptions::new().lock_timeout(Duration::from_secs(30)))?;
    let plan = state.plan(&PlanOptions::new())?;
    for warning in [configuration.warnings(), state.warnings(), plan.warnings()].concat() {
        println!("warning: {warning}");
    }
    println!("{}", plan.to_text()?);
    if let Some(change) = plan.changes().iter().find(|change| change.action().destroys()) {
        return Err(format!("{} would be destroyed", change.address()).into());
    }
    state.apply(&plan, &ApplyOptions::new(), |event| {
        if event.kind() == EventKind::Finished {
            println!("{} is done", event.address());
        }
    })?;
    println!("{:#?}", state.outputs());
    Ok(state.close()?)
}

#[test]
fn applies_and_then_refuses_to_destroy() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("main.tf"), include_str!("../../../examples/hello/main.tf"))?;
    apply(folder.path())?;
    std::fs::write(folder.path().join("main.tf"), "")?;
    assert!(apply(folder.path()).is_err_and(|error| error.to_string().ends_with("would be destroyed")));
    Ok(())
}
