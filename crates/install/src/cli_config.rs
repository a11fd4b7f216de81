//! The user's settings for every working directory: `~/.tofurc` and its kin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempeh_addr::ProviderSource;
use tempeh_http::url;
use tempeh_syntax::{Diagnostic, Diagnostics, SourceMap};

use crate::Environment;
use crate::network::Credentials;
use crate::oci::{OciCredentials, RepositoryTemplate};
use crate::settings::{self, Setting};
use crate::source::{self, Location, Method, Pattern};

#[derive(Clone, Debug, Default)]
pub struct CliConfig {
    pub environment: Environment,
    /// The methods of the `provider_installation` block, if there is one.
    pub(crate) installation: Option<Vec<Method>>,
    /// Folders of providers under development, which are used whatever the lock file says.
    pub(crate) dev_overrides: BTreeMap<ProviderSource, PathBuf>,
    pub plugin_cache_dir: Option<PathBuf>,
    /// Whether a cached package is used even though no lock file vouches for it.
    pub trusts_plugin_cache: bool,
    pub(crate) credentials: Credentials,
    pub(crate) oci_credentials: OciCredentials,
    /// The services of hosts that are not to be asked for theirs.
    pub(crate) hosts: BTreeMap<String, BTreeMap<String, String>>,
    /// See [`Self::set_backend_host`].
    pub(crate) backend_host: OnceLock<String>,
}

impl CliConfig {
    pub fn load(environment: Environment, sources: &SourceMap, diagnostics: &mut Diagnostics) -> Self {
        let chosen = environment.path("TF_CLI_CONFIG_FILE").or_else(|| environment.path("TERRAFORM_CONFIG"));
        let files = chosen.map_or_else(|| environment.default_config_files(), |file| vec![file]);
        let mut config =
            Self { plugin_cache_dir: environment.path("TF_PLUGIN_CACHE_DIR"), environment, ..Self::default() };
        let trusts = config.environment.get("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE");
        config.trusts_plugin_cache = trusts.is_some_and(|value| value != "0");
        // With a span, the line would be shown, and any token on it.
        let unquoted = |error: Diagnostic| match error.span.and_then(|span| sources.locate(span)) {
            Some(place) => Diagnostic::error(&error.summary, format!("At {place}: {}", error.detail)),
            None => error,
        };
        for file in files {
            match settings::read(&file, sources) {
                Ok(Some(settings)) => {
                    diagnostics.extend(settings.iter().filter_map(|it| config.set(it, &file).err()).map(unquoted));
                }
                Ok(None) => diagnostics.push(Diagnostic::warning(
                    "The CLI configuration file is missing",
                    format!("{} does not exist, so the default settings apply.", file.display()),
                )),
                Err(error) => diagnostics.push(unquoted(error)),
            }
        }
        config
    }

    /// Where providers are looked for, in order.
    pub(crate) fn methods(&self) -> Vec<Method> {
        self.installation.clone().unwrap_or_else(|| {
            let mirrors = self.environment.implied_mirrors();
            // A provider that is found on disk is never looked up in its registry.
            let exclude = mirrors.iter().flat_map(|mirror| source::providers_in(mirror)).collect();
            let direct = Method { exclude, ..Method::new(Location::Registry) };
            mirrors.into_iter().map(Location::Folder).map(Method::new).chain([direct]).collect()
        })
    }

    /// What to tell the user before running providers that the lock file does not vouch for.
    pub fn dev_overrides_warning(&self) -> Option<Diagnostic> {
        let lines =
            self.dev_overrides.iter().map(|(source, folder)| format!("  {} in {}", source.short(), folder.display()));
        let list = lines.reduce(|list, line| format!("{list}\n{line}"))?;
        let detail = format!(
            "These providers are not the locked releases, and may write states that those cannot read:\n{list}"
        );
        Some(Diagnostic::warning("Provider development overrides are in effect", detail))
    }

    fn set(&mut self, setting: &Setting, file: &Path) -> Result<(), Diagnostic> {
        match setting.name.as_str() {
            "plugin_cache_dir" if self.plugin_cache_dir.is_none() => {
                let folder = Some(self.environment.expand(setting.text()?)).filter(|folder| !folder.is_empty());
                self.plugin_cache_dir = folder.map(|folder| self.environment.start_dir.join(folder));
            }
            "provider_installation" if self.installation.is_some() => {
                return Err(setting.invalid("Only one such block is allowed, in all CLI configuration files together."));
            }
            "provider_installation" => self.installation = Some(self.read_installation(setting)?),
            "plugin_cache_may_break_dependency_lock_file" => self.trusts_plugin_cache |= setting.text()? == "true",
            "credentials" => self.credentials.add_tokens(setting)?,
            "credentials_helper" => self.credentials.set_helper(setting)?,
            "oci_credentials" => self.oci_credentials.add(setting)?,
            "oci_default_credentials" => self.oci_credentials.set_defaults(setting, file.parent().unwrap_or(file))?,
            "host" => setting.block()?.into_iter().try_for_each(|host| self.read_host(host))?,
            _ => {}
        }
        Ok(())
    }

    fn read_host(&mut self, host: &Setting) -> Result<(), Diagnostic> {
        let services = self.hosts.entry(url::host(&host.name)).or_default();
        for block in host.block()?.into_iter().filter(|setting| setting.name == "services") {
            services
                .extend(block.block()?.into_iter().filter_map(|it| Some((it.name.clone(), it.text().ok()?.into()))));
        }
        Ok(())
    }

    fn read_installation(&mut self, block: &Setting) -> Result<Vec<Method>, Diagnostic> {
        let mut methods = Vec::new();
        for setting in block.block()? {
            if setting.name == "dev_overrides" {
                for entry in setting.block()? {
                    let source = self.environment.dialect.provider(&entry.name);
                    let source = source.map_err(|error| entry.invalid(format!("{error}.")))?;
                    self.dev_overrides.insert(source, self.environment.start_dir.join(entry.text()?));
                }
                continue;
            }
            for body in setting.bodies()? {
                methods.push(read_method(setting, body, &self.environment)?);
            }
        }
        Ok(methods)
    }
}

fn read_method(block: &Setting, body: &[Setting], environment: &Environment) -> Result<Method, Diagnostic> {
    let find = |name: &str| body.iter().find(|setting| setting.name == name);
    let required = |name| find(name).ok_or_else(|| block.invalid(format!("It needs the argument {name:?}.")))?.text();
    let patterns = |name| -> Result<Vec<Pattern>, Diagnostic> {
        let Some(setting) = find(name) else { return Ok(Vec::new()) };
        let pattern = |text| Pattern::parse(text, environment.dialect.registry).map_err(|why| setting.invalid(why));
        setting.texts()?.into_iter().map(pattern).collect()
    };
    let include = patterns("include")?;
    let location = match block.name.as_str() {
        "direct" => Location::Registry,
        "filesystem_mirror" => Location::Folder(environment.start_dir.join(required("path")?)),
        "network_mirror" => Location::NetworkMirror {
            url: required("url")?.to_owned(),
            trusts_all_hashes: find("trust_all_hashes").map(Setting::text).transpose()? == Some("true"),
        },
        "oci_mirror" => {
            let template = RepositoryTemplate::new(required("repository_template")?, &include);
            Location::OciMirror(template.map_err(|problem| block.invalid(problem + "."))?)
        }
        _ => return Err(block.invalid("The methods are direct, filesystem_mirror, network_mirror and oci_mirror.")),
    };
    Ok(Method { location, include, exclude: patterns("exclude")? })
}
