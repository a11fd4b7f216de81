//! Times a release build beside OpenTofu and Terraform.

use std::fs;

use super::trial::{Engine, Sample, Trial, times};
use super::workloads::{COMPARED, Provider, Workload};
use super::{chart, choose, heading, row};
use crate::{Result, lab, release, root};

pub(super) fn compare(names: &[String]) -> Result<()> {
    let (workloads, lab) = (choose(COMPARED.iter(), names)?, lab::install()?);
    let [tempeh, peers @ ..] = [release()?, lab.tofu, lab::terraform()?].map(|it| Engine::new(&it, &lab.cli_config));
    heading(&["workload", "size", "tempeh", "OpenTofu", "Terraform", "ratio", "memory", "leaner peer's"]);
    let mut leads = Vec::new();
    for workload in &workloads {
        let ours = measure(workload, &tempeh, &tempeh)?;
        let theirs = [measure(workload, &peers[0], &tempeh)?, measure(workload, &peers[1], &tempeh)?];
        let (lead, [tofu, terraform]) = (ours.lead_over(&theirs)?, &theirs);
        let leaner = if tofu.mebibytes < terraform.mebibytes { tofu } else { terraform };
        let clock = [&ours, tofu, terraform].map(Sample::time).join(" | ");
        row(&[&workload.name, &workload.size, &clock, &times(lead), &ours.memory(), &leaner.memory()]);
        leads.push((workload.name, lead));
    }
    if names.is_empty() {
        fs::write(root().join("docs/performance.svg"), chart::bars(&leads))?;
    }
    let with_plugins: Vec<_> = workloads.into_iter().filter(|it| it.provider == Provider::Real).collect();
    if with_plugins.is_empty() { Ok(()) } else { handicapped(&with_plugins, &tempeh, &peers) }
}

fn measure(workload: &Workload, engine: &Engine, tempeh: &Engine) -> Result<Sample> {
    Trial::of(workload, workload.size, engine, tempeh)?.median(engine, workload.command)
}

/// Without tempeh's cache, and with the peers' providers as quiet as tempeh's.
fn handicapped(workloads: &[&Workload], tempeh: &Engine, peers: &[Engine; 2]) -> Result<()> {
    heading(&["workload", "tempeh, cold", "OpenTofu, quiet", "Terraform, quiet", "ratio"]);
    for workload in workloads {
        let trial = |engine| Trial::of(workload, workload.size, engine, tempeh);
        let quiet = |peer| trial(peer)?.run(&Engine::with(peer, "TF_LOG_SDK", "off"), workload.command);
        let (ours, theirs) = (trial(tempeh)?.cold(tempeh, workload.command)?, [quiet(&peers[0])?, quiet(&peers[1])?]);
        row(&[&workload.name, &ours.time(), &theirs[0].time(), &theirs[1].time(), &times(ours.lead_over(&theirs)?)]);
    }
    Ok(())
}
