//! The `remote` backend, the `cloud` block, `login` and `logout`.

mod scripts;
mod server;

use std::fs;

use libtest_mimic::{Failed, Trial};
use serde_json::json;

use self::scripts::{ALONE, BESIDE_PEER, LOGIN_BESIDE_PEER, PRELUDE};
use super::check;
use super::scripts::SHARED;

pub(super) fn mocked() -> impl Iterator<Item = Trial> {
    ALONE.iter().map(|(name, script)| Trial::test(format!("backends/{name}"), || with_server("", script)))
}

pub(super) fn interop() -> impl Iterator<Item = Trial> {
    let beside = |(peer, settings): (&str, &'static str)| {
        Trial::test(format!("backends/cloud-beside-{peer}"), move || {
            let scripts = BESIDE_PEER.iter().chain([&SHARED[1], &LOGIN_BESIDE_PEER]);
            scripts.into_iter().try_for_each(|script| with_server(settings, script))
        })
    };
    let terraform = "TEMPEH_INTEROP_TOFU=$TEMPEH_INTEROP_TERRAFORM; export TEMPEH_DIALECT=terraform";
    let eight = Trial::test("backends/cloud-eight-at-once", || with_server("", SHARED[2]));
    [("opentofu", ""), ("terraform", terraform)].into_iter().map(beside).chain([eight])
}

/// The host `$HOST` has the API. `$OAUTH_HOST` has the same one, and a login through the browser.
fn with_server(settings: &str, script: &str) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let log = folder.path().join("requests");
    let url = server::start(fs::File::create(&log)?);
    let api = format!("{url}/api/v2/");
    let login = json!({ "client": "cli", "authz": "/authorize", "token": format!("{url}/oauth/token") });
    let mut lines = vec![format!("REQUESTS='{}'; export SSL_CERT_FILE=$HOME/roots.pem", log.display())];
    for (variable, services) in [
        ("HOST", json!({ "tfe.v2": api, "tfe.v2.1": api, "state.v2": api, "modules.v1": format!("{url}/modules/") })),
        ("OAUTH_HOST", json!({ "tfe.v2": api, "login.v1": login })),
    ] {
        let root = folder.path().join(variable);
        fs::create_dir_all(root.join(".well-known"))?;
        fs::write(root.join(".well-known/terraform.json"), services.to_string())?;
        let host = crate::install::server::start(&root);
        lines.push(format!("{variable}={host}; cat '{}/cert.pem' >> $SSL_CERT_FILE", root.display()));
    }
    check(&format!("{}\n{PRELUDE}\n{settings}", lines.join("\n")), script)
}
