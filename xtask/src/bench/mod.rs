//! The benchmarks, and the check that work grows in proportion to size.

mod aws;
mod chart;
mod cloud;
mod emulator;
mod peers;
mod relay;
mod roots;
mod scaling;
mod trial;
mod workloads;

pub(crate) use scaling::check_work;
use workloads::Workload;

use crate::{Result, USAGE};

pub(crate) fn bench(arguments: &[String]) -> Result<()> {
    match arguments.split_first() {
        None => cloud::bench(&[]).and_then(|()| peers::compare(&[])),
        Some((part, names)) if part == "cloud" => cloud::bench(names),
        Some((part, names)) if part == "core" => peers::compare(names),
        Some((part, [])) if part == "aws" => aws::bench(),
        Some((part, [])) if part == "roots" => roots::bench(),
        Some((part, names)) if part == "growth" => scaling::growth(names),
        Some((part, [])) if part == "large" => scaling::large(),
        Some(_) => Err(USAGE.into()),
    }
}

/// The workloads with these names, or without names all of them.
fn choose<'a>(all: impl Iterator<Item = &'a Workload>, names: &[String]) -> Result<Vec<&'a Workload>> {
    let chosen: Vec<_> = all.filter(|it| names.is_empty() || names.iter().any(|name| name == it.name)).collect();
    if chosen.len() < names.len() { Err(USAGE.into()) } else { Ok(chosen) }
}

/// Prints a row of a Markdown table.
#[expect(clippy::print_stdout, reason = "the table is the task's result")]
fn row(cells: &[&dyn std::fmt::Display]) {
    println!("| {} |", cells.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "));
}

fn heading(titles: &[&str]) {
    row(&[&titles.join(" | ")]);
    row(&[&format!("---{}", " | ---:".repeat(titles.len() - 1))]);
}
