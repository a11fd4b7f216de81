//! The `kubernetes` backend: a secret a workspace, locked by a lease. The journal is in secrets of its own.

mod api;
mod exec;
mod kubeconfig;
mod leases;
mod parts;
mod secrets;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use tempeh_http::form;

use self::api::Api;
use self::leases::Lease;
use self::parts::StoredState;
use self::secrets::Labels;
use self::settings::Settings;
use super::arguments::{Arguments, Names};
use super::{Annex, RemoteKind, Service, ServiceResult, guard};
use crate::{Error, LockInfo};

pub(super) const KIND: RemoteKind = RemoteKind {
    name: "kubernetes",
    arguments: Names {
        strings: "secret_suffix namespace host username password token client_certificate client_key \
                  cluster_ca_certificate config_path config_context config_context_auth_info config_context_cluster \
                  proxy_url",
        bools: "in_cluster_config load_config_file insecure",
        lists: "config_paths",
        maps: "labels",
        blocks: &[("exec", Names { strings: "api_version command", lists: "args", maps: "env", ..Names::NONE })],
        ..Names::NONE
    },
    open,
};

const STATE_LABEL: &str = "tfstate";
const SUFFIX_LABEL: &str = "tfstateSecretSuffix";
const WORKSPACE_LABEL: &str = "tfstateWorkspace";
const MANAGER_LABEL: &str = "app.kubernetes.io/managed-by";

struct Kubernetes {
    api: Api,
    suffix: String,
    /// The user's own.
    labels: Labels,
    /// The workspaces whose state was last read from its spare copy.
    torn: Mutex<BTreeSet<String>>,
}

fn open(arguments: &Arguments) -> Result<Arc<dyn Service>, Error> {
    let suffix = arguments.required("secret_suffix", &[])?;
    let namespace = arguments.text("namespace", &["KUBE_NAMESPACE"]).unwrap_or_else(|| "default".into());
    for (argument, name) in [("secret_suffix", &suffix), ("namespace", &namespace)] {
        if !is_name(name) {
            return Err(arguments.invalid(argument, format!("must {NAME_RULE}")));
        }
    }
    let api = Api::new(Settings::read(arguments)?, namespace, arguments.clone());
    Ok(Arc::new(Kubernetes { api, suffix, labels: arguments.map("labels"), torn: Mutex::default() }))
}

const NAME_RULE: &str =
    "be at most 63 lower-case letters, digits, hyphens and dots, with a letter or digit at each end";

/// Whether this can be a label's value, and a part of an object's name.
fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_word = |word: &str| {
        word.starts_with(is_plain) && word.ends_with(is_plain) && word.chars().all(|c| is_plain(c) || c == '-')
    };
    name.len() <= 63 && name.split('.').all(is_word)
}

impl Kubernetes {
    fn secret_name(&self, workspace: &str) -> String {
        format!("tfstate-{workspace}-{}", self.suffix)
    }

    fn state(&self, workspace: &str) -> StoredState<'_> {
        StoredState {
            api: &self.api,
            name: self.secret_name(workspace),
            labels: self.state_labels(workspace),
            spare_labels: self.private_labels(),
        }
    }

    fn lease(&self, workspace: &str) -> Lease<'_> {
        let name = format!("lock-{}", self.secret_name(workspace));
        Lease { api: &self.api, name, labels: self.state_labels(workspace) }
    }

    fn state_labels(&self, workspace: &str) -> Labels {
        let fixed = [
            (STATE_LABEL, "true"),
            (SUFFIX_LABEL, &self.suffix),
            (WORKSPACE_LABEL, workspace),
            (MANAGER_LABEL, "terraform"),
        ];
        let mut labels: Labels = fixed.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        labels.extend(self.labels.clone());
        labels
    }

    /// For the secrets that the peers must take neither for a workspace nor for a part of a state.
    fn private_labels(&self) -> Labels {
        let mut labels = BTreeMap::from([(MANAGER_LABEL.into(), "tempeh".into())]);
        labels.extend(self.labels.clone());
        labels.remove(STATE_LABEL);
        labels
    }
}

impl Service for Kubernetes {
    fn location(&self, workspace: &str) -> String {
        self.api.location(&self.secret_name(workspace))
    }

    fn check_name(&self, workspace: &str) -> Result<(), Error> {
        if is_name(workspace) {
            return Ok(());
        }
        Err(Error::Refused(format!("In Kubernetes a workspace's name must {NAME_RULE}, which {workspace:?} is not.")))
    }

    fn workspaces(&self) -> ServiceResult<Vec<String>> {
        let selector = format!("{STATE_LABEL}=true,{SUFFIX_LABEL}={}", self.suffix);
        let all = secrets::list_labels(&self.api, &form([("labelSelector", selector.as_str())]))?;
        // A large state is in several secrets.
        let names: BTreeSet<_> = all.into_iter().filter_map(|mut labels| labels.remove(WORKSPACE_LABEL)).collect();
        Ok(names.into_iter().collect())
    }

    fn read(&self, workspace: &str) -> ServiceResult<Option<Vec<u8>>> {
        let found = self.state(workspace).read()?;
        if found.as_ref().is_some_and(|found| found.is_torn) {
            guard(&self.torn).insert(workspace.into());
        } else {
            guard(&self.torn).remove(workspace);
        }
        Ok(found.map(|found| found.snapshot))
    }

    fn write(&self, workspace: &str, snapshot: &[u8], _: Option<&str>) -> ServiceResult<()> {
        self.state(workspace).write(snapshot)?;
        guard(&self.torn).remove(workspace);
        Ok(())
    }

    fn needs_rewriting(&self, workspace: &str) -> bool {
        guard(&self.torn).contains(workspace)
    }

    fn delete(&self, workspace: &str) -> ServiceResult<()> {
        self.state(workspace).delete()?;
        self.lease(workspace).delete()
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<String> {
        self.lease(workspace).lock(info)
    }

    fn unlock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<()> {
        self.lease(workspace).unlock(&info.id)
    }

    fn holder(&self, workspace: &str) -> ServiceResult<Option<LockInfo>> {
        self.lease(workspace).holder()
    }

    fn annex(&self) -> Option<&dyn Annex> {
        Some(self)
    }
}

impl Annex for Kubernetes {
    fn largest_part(&self) -> usize {
        secrets::LARGEST
    }

    fn journal_key(&self, workspace: &str) -> String {
        format!("journal-{}", self.secret_name(workspace))
    }

    fn get(&self, key: &str) -> ServiceResult<Option<Vec<u8>>> {
        Ok(secrets::get(&self.api, key)?.map(|secret| secret.data))
    }

    fn put(&self, key: &str, bytes: &[u8]) -> ServiceResult<()> {
        secrets::replace(&self.api, key, &self.private_labels(), bytes)
    }

    fn remove(&self, key: &str) -> ServiceResult<()> {
        secrets::delete(&self.api, key)
    }
}
