//! Random sequences of edits, played by tempeh and by OpenTofu.

use std::env;

use tempeh_sequences::{Engine, Verdict};

use crate::{Result, USAGE, build, lab};

#[expect(clippy::print_stdout, reason = "the findings are the task's result")]
pub(crate) fn differential(arguments: &[String]) -> Result<()> {
    let (mut sequences, mut first, mut is_alone) = (20, 0, false);
    let mut arguments = arguments.iter();
    while let Some(flag) = arguments.next() {
        match flag.as_str() {
            "--sequences" => sequences = arguments.next().ok_or(USAGE)?.parse::<u64>()?,
            "--seed" => first = arguments.next().ok_or(USAGE)?.parse::<u64>()?,
            "--alone" => is_alone = true,
            _ => return Err(USAGE.into()),
        }
    }
    let (xtask, mirror) = (env::current_exe()?, tempfile::tempdir()?);
    let cli_config = tempeh_test_provider::install(mirror.path(), &xtask)?;
    let engine = |executable| Engine { executable, cli_config: cli_config.clone() };
    let tempeh = engine(build("dev")?);
    let tofu = if is_alone { None } else { Some(engine(lab::install()?.tofu)) };
    let (mut failed, mut cut_short) = (0, 0);
    for seed in first..first.saturating_add(sequences) {
        // Shrinking takes dozens of runs, and later findings often have the same cause.
        let verdict = match &tofu {
            Some(tofu) => tempeh_sequences::compare(&tempeh, tofu, seed, failed == 0)?,
            None => tempeh_sequences::check(&tempeh, seed, failed == 0)?,
        };
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        match verdict {
            Verdict::Passed => {}
            Verdict::ReferenceErred(breach) => {
                println!("seed {seed}: agreed until OpenTofu erred: {}", first_line(&breach));
                cut_short += 1;
            }
            Verdict::Failed(finding) => {
                println!("seed {seed}: {}", if failed == 0 { finding } else { first_line(&finding) });
                failed += 1;
            }
        }
    }
    println!("{} sequences passed, {cut_short} were cut short, {failed} failed", sequences - cut_short - failed);
    if failed == 0 { Ok(()) } else { Err("not every sequence passed".into()) }
}
