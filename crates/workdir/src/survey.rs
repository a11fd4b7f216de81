//! Finding what a project uses that is not supported, without installing, running or writing anything.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempeh_addr::Mode;
use tempeh_config::module::Resource;
use tempeh_config::{Config, Early, Inputs, ModuleLocator, ModuleRequest, Origin};
use tempeh_encryption::Encryption;
use tempeh_install::ModuleSource;
use tempeh_lang::{Scope, eval};
use tempeh_syntax::{Attribute, Block, Diagnostic, Diagnostics};

use crate::Workdir;
use crate::backend::{self, Settings};
use crate::modules::{Installed, loader};

#[derive(Default)]
pub struct Survey {
    /// As much of it as could be loaded.
    pub config: Option<Config>,
    /// The errors are what is not supported, or not understood.
    pub findings: Diagnostics,
    /// The calls whose modules could not be looked at.
    pub not_installed: Vec<String>,
}

pub fn survey(workdir: &Workdir, inputs: &Inputs) -> Survey {
    let mut findings = Diagnostics::new();
    let locator = Locator { installed: Installed::new(workdir), not_installed: Mutex::default() };
    let config = loader(workdir, inputs, Origin::Disk(&locator)).survey(Path::new("."), &mut findings);
    if let Some(config) = &config {
        findings.ok(Settings::declared(workdir, config, inputs, &[]));
        if let Some(block) = &config.root().encryption {
            Encryption::check_supported(block, &mut findings);
        }
        let early = Early::new(config, &workdir.sources, &workdir.environment, inputs);
        for id in config.ids() {
            let (module, scope) = (&config[id].module, early.scope(id));
            for resource in module.resources.values() {
                check_remote_state(resource, &scope, &mut findings);
            }
            let of_resources = module.resources.values().map(|it| (it.connection.as_deref(), &it.provisioners));
            let of_removed = module.removed.iter().map(|it| (it.connection.as_ref(), &it.provisioners));
            for (shared, provisioners) in of_resources.chain(of_removed) {
                for connection in provisioners.iter().filter_map(|it| it.connection.as_ref()).chain(shared) {
                    check_connection(connection, &scope, &mut findings);
                }
            }
        }
    }
    findings.ok(workdir.cli_config());
    findings.ok(tempeh_config::refuse_stack(&workdir.path(".")));
    let mut not_installed = locator.not_installed.into_inner().unwrap_or_else(PoisonError::into_inner);
    not_installed.sort();
    Survey { config, findings, not_installed }
}

/// Refuses the sources that cannot be installed, and passes over the modules that merely are not.
struct Locator<'a> {
    installed: Installed<'a>,
    not_installed: Mutex<Vec<String>>,
}

impl ModuleLocator for Locator<'_> {
    fn locate(&self, request: &ModuleRequest<'_>) -> Result<PathBuf, Diagnostics> {
        ModuleSource::requested(request)?.check_supported().map_err(|problem| {
            Diagnostic::error("Unsupported module source", format!("{problem}.")).at(request.source_span)
        })?;
        self.installed.locate(request).map_err(|_| {
            self.not_installed.lock().unwrap_or_else(PoisonError::into_inner).push(request.path.to_string());
            Diagnostics::new()
        })
    }
}

fn check_remote_state(resource: &Resource, scope: &dyn Scope, findings: &mut Diagnostics) {
    if resource.name.mode == Mode::Data
        && resource.name.ty == "terraform_remote_state"
        && let Some(attribute) = resource.body.attribute("backend")
        && let Some(kind) = early_text(attribute, scope)
    {
        findings.ok(backend::schema(&kind).map_err(|unsupported| unsupported.at(attribute.span())));
    }
}

fn check_connection(block: &Block, scope: &dyn Scope, findings: &mut Diagnostics) {
    let mut refuse = |attribute: &Attribute, detail| {
        findings.push(Diagnostic::error("Unsupported connection", detail).at(attribute.span()));
    };
    if let Some(kind) = block.body.attribute("type").filter(|it| early_text(it, scope).as_deref() == Some("winrm")) {
        refuse(kind, "WinRM is not supported: connect over SSH instead.");
    }
    if let Some(proxy) = block.body.attribute("proxy_host")
        && !eval(&proxy.expr, scope).is_ok_and(|host| host.is_null() || host.as_str() == Some(""))
    {
        refuse(proxy, "proxy_host is not supported: connect directly, or through bastion_host.");
    }
}

/// An argument's value, if that is a string which is known before planning and is no secret.
fn early_text(attribute: &Attribute, scope: &dyn Scope) -> Option<String> {
    let value = eval(&attribute.expr, scope).ok().filter(|value| !value.is_marked())?;
    value.as_str().map(str::to_owned)
}
