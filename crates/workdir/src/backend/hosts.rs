//! The CLI configuration's hosts and tokens, as the backends ask for them. It is read only if one does.

use tempeh_backend::{DEFAULT_HOST, Hosts, host_name};
use tempeh_install::CliConfig;

use super::Recorded;
use crate::{Outcome, Workdir};

pub(super) struct ConfiguredHosts(pub(super) Workdir);

/// Lets a module's source call the host of a `remote` backend or a `cloud` block `localterraform.com`.
pub(crate) fn name_host_for_modules(workdir: &Workdir) -> Outcome<()> {
    // Modules can be installed without a backend, and so despite a record that cannot be read.
    let Ok(settings) = Recorded::read(workdir).map(|recorded| recorded.settings()) else { return Ok(()) };
    let from_variable = match settings.kind.as_str() {
        "cloud" => workdir.env_vars().get("TF_CLOUD_HOSTNAME"),
        "remote" => None,
        _ => return Ok(()),
    };
    let given = settings.arguments.attr("hostname").and_then(|host| host.as_str()).filter(|host| !host.is_empty());
    if let Some(host) = host_name(given.or(from_variable.as_deref()).unwrap_or(DEFAULT_HOST)) {
        workdir.cli_config()?.set_backend_host(host);
    }
    Ok(())
}

impl ConfiguredHosts {
    fn config(&self) -> Result<&CliConfig, String> {
        self.0.cli_config().map_err(|problems| format!("the CLI configuration is invalid: {problems}"))
    }
}

impl Hosts for ConfiguredHosts {
    fn service(&self, host: &str, ids: &[&str]) -> Result<Option<String>, String> {
        let services = self.config()?.services(host)?;
        Ok(ids.iter().find_map(|id| services.url(id)))
    }

    fn token(&self, host: &str) -> Result<Option<String>, String> {
        self.config()?.token(host)
    }
}
