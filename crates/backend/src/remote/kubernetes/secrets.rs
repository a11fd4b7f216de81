//! Secrets that hold one value each.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::api::{Api, Collection};
use crate::remote::wire::{base64, from_base64, success};
use crate::remote::{Fault, ServiceResult};

/// The most that a secret may hold.
pub(super) const LARGEST: usize = 1 << 20;
const DATA_KEY: &str = "tfstate";

pub(super) type Labels = BTreeMap<String, String>;

pub(super) struct Secret {
    /// Empty if the secret has no such value.
    pub(super) data: Vec<u8>,
    /// The whole of it, with its version.
    object: Json,
}

impl Secret {
    pub(super) fn label(&self, name: &str) -> Option<&str> {
        self.object["metadata"]["labels"][name].as_str()
    }
}

pub(super) fn get(api: &Api, name: &str) -> ServiceResult<Option<Secret>> {
    let Some(object) = api.get(Collection::Secrets, name)? else { return Ok(None) };
    let data = from_base64(object["data"][DATA_KEY].as_str().unwrap_or_default());
    Ok(Some(Secret { data: data.ok_or_else(|| Fault::other("the secret's data is not in base64"))?, object }))
}

/// The labels of each secret that the query selects.
pub(super) fn list_labels(api: &Api, query: &str) -> ServiceResult<Vec<Labels>> {
    let labels = |mut item: Json| serde_json::from_value(item.pointer_mut("/metadata/labels")?.take()).ok();
    Ok(api.list_metadata(Collection::Secrets, query)?.into_iter().filter_map(labels).collect())
}

/// Writes compressed data. A secret that exists keeps all else that it has, such as the annotations of other tools.
pub(super) fn update(api: &Api, name: &str, labels: &Labels, data: &[u8]) -> ServiceResult<()> {
    let response = if let Some(Secret { mut object, .. }) = get(api, name)? {
        if !object["data"].is_object() {
            object["data"] = json!({});
        }
        object["data"][DATA_KEY] = base64(data).into();
        api.update(Collection::Secrets, name, &object)?
    } else {
        let mut object = new(name, labels, data);
        object["metadata"]["annotations"] = json!({ "encoding": "gzip" });
        api.create(Collection::Secrets, &object)?
    };
    if response.status != 409 {
        return success(response).map(drop);
    }
    // A first try may have got through, and only its answer was lost.
    if get(api, name)?.is_some_and(|secret| secret.data == data) {
        return Ok(());
    }
    Err(Fault::unavailable("the secret was changed while it was being written"))
}

/// Writes a secret whole, whatever it held. That is one request if it exists.
pub(super) fn replace(api: &Api, name: &str, labels: &Labels, data: &[u8]) -> ServiceResult<()> {
    let object = new(name, labels, data);
    let mut response = api.update(Collection::Secrets, name, &object)?;
    if response.status == 404 {
        response = api.create(Collection::Secrets, &object)?;
    }
    if response.status == 409 {
        response = api.update(Collection::Secrets, name, &object)?;
    }
    success(response).map(drop)
}

pub(super) fn delete(api: &Api, name: &str) -> ServiceResult<()> {
    api.delete(Collection::Secrets, name, &json!({}))
}

fn new(name: &str, labels: &Labels, data: &[u8]) -> Json {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": name, "labels": labels },
        "data": { DATA_KEY: base64(data) },
    })
}
