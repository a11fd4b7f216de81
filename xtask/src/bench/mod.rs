//! Times a release build beside OpenTofu.

mod workloads;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use workloads::{WORKLOADS, Workload};

use crate::{Result, USAGE, build, lab};

const RUNS: usize = 3;
const STATE: &str = "terraform.tfstate";
/// The lines in which the engines must agree, for their times to be comparable.
const ANSWERS: [&str; 6] = ["Plan: ", "No changes.", "Apply complete!", "Destroy complete!", "Success!", "  + digest"];

struct Timing {
    median: Duration,
    answer: String,
}

#[expect(clippy::print_stdout, reason = "the table is the task's result")]
pub(crate) fn bench(names: &[String]) -> Result<()> {
    if names.iter().any(|name| WORKLOADS.iter().all(|workload| workload.name != name)) {
        return Err(USAGE.into());
    }
    let (tempeh, lab) = (build("release")?, lab::install()?);
    println!("| workload | size | tempeh | OpenTofu | ratio |\n| --- | ---: | ---: | ---: | ---: |");
    for workload in WORKLOADS.iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.name)) {
        let (ours, theirs) = (time(&tempeh, &lab.cli_config, workload)?, time(&lab.tofu, &lab.cli_config, workload)?);
        let Workload { name, size, .. } = workload;
        if ours.answer != theirs.answer {
            return Err(format!("{name}: tempeh says {:?}, and OpenTofu {:?}", ours.answer, theirs.answer).into());
        }
        let (ours, theirs) = (ours.median.as_secs_f64(), theirs.median.as_secs_f64());
        println!("| {name} | {size} | {ours:.3} s | {theirs:.3} s | {:.0}x |", theirs / ours);
    }
    Ok(())
}

fn time(engine: &Path, cli_config: &Path, workload: &Workload) -> Result<Timing> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    for (path, text) in (workload.files)(workload.size) {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    let run = |arguments: &[&str]| {
        output_of(Command::new(engine).args(arguments).current_dir(folder).env("TF_CLI_CONFIG_FILE", cli_config))
    };
    run(&["init"])?;
    if workload.is_applied {
        run(&["apply", "-auto-approve"])?;
    }
    let state = fs::read(folder.join(STATE)).ok();
    let (mut times, mut output) = (Vec::new(), String::new());
    for _ in 0..RUNS {
        let start = Instant::now();
        output = run(workload.command)?;
        times.push(start.elapsed());
        restore(&folder.join(STATE), state.as_deref())?;
    }
    times.sort();
    let answers = output.lines().filter_map(|line| {
        // The engines name themselves after a full stop or an exclamation mark.
        let start = ANSWERS.into_iter().find(|start| line.starts_with(start))?;
        Some(if ["No changes.", "Success!"].contains(&start) { start } else { line })
    });
    Ok(Timing { median: times[RUNS / 2], answer: answers.collect() })
}

fn restore(path: &Path, state: Option<&[u8]>) -> Result<()> {
    for stale in [path.to_owned(), path.with_extension("tfstate.backup")].into_iter().filter(|it| it.exists()) {
        fs::remove_file(stale)?;
    }
    Ok(state.map_or(Ok(()), |state| fs::write(path, state))?)
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
