//! A workspace's state versions: reading the current one, and adding the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};
use tempeh_http::Response;

use super::api::{Api, data, reason, refusal, succeeded};
use super::workspace::Workspace;
use crate::remote::wire::{base64, hex, md5};
use crate::remote::{Fault, ServiceResult, guard};

/// A state up to this size is sent with its version, in one step. A larger one is uploaded afterwards, and until then
/// the workspace cannot be unlocked.
const LARGEST_INLINE: usize = 2 << 20;

pub(super) struct Versions {
    api: Arc<Api>,
    /// The server's run that we are a part of.
    run: Option<String>,
    /// What we last read or wrote, by the server's name for its workspace.
    seen: Mutex<HashMap<String, Label>>,
}

/// What even an encrypted state shows.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Label {
    lineage: String,
    serial: u64,
}

#[derive(Deserialize)]
struct Outputs<'a> {
    /// An encrypted state has none, so the server learns nothing of them.
    #[serde(borrow)]
    outputs: Option<BTreeMap<String, Output<'a>>>,
}

/// The same in a state as in what the server takes. The raw values keep every digit of a number.
#[derive(Serialize, Deserialize)]
struct Output<'a> {
    #[serde(default)]
    sensitive: bool,
    #[serde(borrow)]
    value: &'a RawValue,
    #[serde(borrow)]
    r#type: &'a RawValue,
}

impl Versions {
    pub(super) fn new(api: Arc<Api>, run: Option<String>) -> Self {
        Self { api, run, seen: Mutex::default() }
    }

    pub(super) fn read(&self, workspace: &Workspace) -> ServiceResult<Option<Vec<u8>>> {
        let mut current = self.current(workspace)?;
        // The server gives the same answer for no state as for a state that the token may not read.
        if current.is_none() && workspace.reread(&self.api)?.has_state() {
            // Or else the first state has just arrived.
            current = Some(self.current(workspace)?.ok_or_else(|| Fault::other("the token may not read its state"))?);
        }
        let Some(current) = current else { return Ok(None) };
        let link = current["attributes"]["hosted-state-download-url"].as_str();
        let snapshot = self.api.download(link.ok_or_else(|| Fault::other("the server has no link to its state"))?)?;
        // The server compares the serial that it was told, which a state that was uploaded by hand need not have.
        let label: Label = serde_json::from_slice(&snapshot).unwrap_or_default();
        let serial = current["attributes"]["serial"].as_u64().unwrap_or(0).max(label.serial);
        guard(&self.seen).insert(workspace.attributes.name.clone(), Label { serial, ..label });
        Ok(Some(snapshot))
    }

    pub(super) fn write(&self, workspace: &Workspace, snapshot: &[u8]) -> ServiceResult<()> {
        let name = &workspace.attributes.name;
        let label: Label = serde_json::from_slice(snapshot).map_err(|_| Fault::other("the state is not JSON"))?;
        // A state that does not follow the one that we have seen replaces it on purpose: it is pushed, or migrated.
        let replaces = |seen: &Label| seen.lineage != label.lineage || seen.serial >= label.serial;
        let mut attributes = json!({
            "lineage": label.lineage,
            "serial": label.serial,
            "md5": hex(md5(snapshot)),
            "force": guard(&self.seen).get(name).is_some_and(replaces),
        });
        if let Some(outputs) = outputs(snapshot) {
            attributes["json-state-outputs"] = base64(outputs).into();
        }
        if snapshot.len() <= LARGEST_INLINE || !self.upload(workspace, &attributes, snapshot)? {
            attributes["state"] = base64(snapshot).into();
            self.accepted(workspace, &attributes, &self.create(workspace, &attributes)?)?;
        }
        guard(&self.seen).insert(name.clone(), label);
        Ok(())
    }

    fn current(&self, workspace: &Workspace) -> ServiceResult<Option<Json>> {
        self.api.find(&workspace.path("/current-state-version"))
    }

    /// Returns false if the server is too old to take uploads.
    fn upload(&self, workspace: &Workspace, attributes: &Json, snapshot: &[u8]) -> ServiceResult<bool> {
        let response = self.create(workspace, attributes)?;
        if !response.is_success() && reason(&response).contains("the value is empty: state") {
            return Ok(false);
        }
        self.accepted(workspace, attributes, &response)?;
        let version: Json = data(&response)?;
        let link = version["attributes"]["hosted-state-upload-url"].as_str();
        self.api.upload(link.ok_or_else(|| Fault::other("the server gave no link to upload to"))?, snapshot)?;
        Ok(true)
    }

    fn create(&self, workspace: &Workspace, attributes: &Json) -> ServiceResult<Response> {
        let mut version = json!({ "type": "state-versions", "attributes": attributes });
        if let Some(run) = &self.run {
            version["relationships"] = json!({ "run": { "data": { "type": "runs", "id": run } } });
        }
        self.api.send("POST", &workspace.path("/state-versions"), Some(&json!({ "data": version })))
    }

    fn accepted(&self, workspace: &Workspace, attributes: &Json, response: &Response) -> ServiceResult<()> {
        if !matches!(response.status, 409 | 412) {
            return succeeded(response);
        }
        let stored = self.current(workspace)?.and_then(|current| current["attributes"]["serial"].as_u64());
        let is_overtaken = attributes["force"] == false && stored >= attributes["serial"].as_u64();
        Err(if is_overtaken { Fault::Overtaken } else { refusal(response) })
    }
}

/// The root module's outputs, which the server shows and which its provider reads.
fn outputs(snapshot: &[u8]) -> Option<Vec<u8>> {
    serde_json::to_vec(&serde_json::from_slice::<Outputs<'_>>(snapshot).ok()?.outputs?).ok()
}
