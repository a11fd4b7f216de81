//! The remote backends: against a mock in `cargo test`, and against servers and OpenTofu in `cargo xtask interop`.

mod clouds;
mod consul;
mod http_tls;
mod kubernetes;
mod mock;
mod pg_tls;
mod scripts;
mod servers;
mod tfe;
mod web;

use std::path::Path;

use libtest_mimic::{Failed, Trial};

use self::scripts::{BESIDE_TERRAFORM, HTTP, MOCKED, PRELUDE, RECOVERY, RENAME_TRAP, SHARED};
use self::servers::Server;

type Start = fn(&Path) -> Server;

pub(crate) fn mocked() -> impl Iterator<Item = Trial> {
    MOCKED
        .iter()
        .map(|(name, script)| Trial::test(format!("backends/{name}"), || with_mock(&[script])))
        .chain(clouds::mocked())
        .chain(tfe::mocked())
        .chain([http_tls::trial()])
}

pub(crate) fn interop() -> impl Iterator<Item = Trial> {
    let servers: [(&str, Start); 6] = [
        ("s3-lock-file", |_| servers::s3("use_lockfile = true")),
        ("s3-dynamodb", |_| servers::s3(r#"dynamodb_table = "locks""#)),
        ("s3-both-locks", |_| servers::s3(r#"use_lockfile = true; dynamodb_table = "locks""#)),
        ("pg", servers::pg),
        ("gcs", servers::gcs),
        ("azurerm", servers::azurerm),
    ];
    let trial = |(name, start): (&str, Start)| {
        let test = move || {
            let folder = tempfile::tempdir()?;
            let server = start(folder.path());
            SHARED.iter().chain([&RECOVERY]).try_for_each(|script| check(&server.settings, script))
        };
        let is_cloud = name.starts_with("s3") || matches!(name, "gcs" | "azurerm");
        if is_cloud { clouds::isolated(name, test) } else { Trial::test(format!("backends/{name}"), test) }
    };
    let local = Trial::test("backends/local", || {
        check("TYPE=local ARGUMENTS=", SHARED[2])?;
        check("", RENAME_TRAP)
    });
    let beside_terraform = Trial::test("backends/beside-terraform", || {
        with_mock(&[BESIDE_TERRAFORM])?;
        check(&servers::s3("use_lockfile = true").settings, BESIDE_TERRAFORM)
    });
    let http = Trial::test("backends/http", || with_mock(SHARED));
    let others = [local, http, beside_terraform, pg_tls::trial(), consul::trial()];
    let groups = clouds::interop().chain(kubernetes::trials()).chain(tfe::interop());
    servers.into_iter().map(trial).chain(others).chain(groups)
}

pub(crate) fn with_mock(scripts: &[&str]) -> Result<(), Failed> {
    let (log, path) = tempfile::NamedTempFile::new()?.into_parts();
    let settings = [format!("MOCK={} REQUESTS='{}'", mock::start(log, &path), path.display()), HTTP.into()];
    scripts.iter().try_for_each(|script| check(&settings.join("\n"), script))
}

fn check(settings: &str, script: &str) -> Result<(), Failed> {
    // What it prints is shown only if it fails.
    let quietly = format!("set +e; (set -e\n{script}\n) > ../output 2>&1; [ $? = 0 ] || {{ cat ../output; exit 1; }}");
    crate::cli::play(&format!("{PRELUDE}{settings}\n{quietly}"))
}
