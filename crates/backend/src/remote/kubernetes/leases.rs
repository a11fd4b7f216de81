//! A lock is a lease with a holder. It never runs out, and the lease stays when it is released.

use serde_json::{Value as Json, json};

use super::api::{Api, Collection};
use super::secrets::Labels;
use crate::LockInfo;
use crate::remote::wire::success;
use crate::remote::{Fault, ServiceResult, claim, expect_holder};

const INFO_ANNOTATION: &str = "app.terraform.io/lock-info";

pub(super) struct Lease<'a> {
    pub(super) api: &'a Api,
    pub(super) name: String,
    pub(super) labels: Labels,
}

impl Lease<'_> {
    fn get(&self) -> ServiceResult<Option<Json>> {
        self.api.get(Collection::Leases, &self.name)
    }

    pub(super) fn holder(&self) -> ServiceResult<Option<LockInfo>> {
        Ok(self.get()?.as_ref().and_then(holder_of))
    }

    pub(super) fn lock(&self, info: &LockInfo) -> ServiceResult<String> {
        let found = self.get()?;
        if let Some(holder) = found.as_ref().and_then(holder_of) {
            return claim(info, Some(holder));
        }
        // An update carries the version that was read, so of two at once the server takes only one.
        let response = if let Some(lease) = found {
            self.api.update(Collection::Leases, &self.name, &held_by(lease, Some(info)))?
        } else {
            let lease = json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": { "name": self.name, "labels": self.labels },
            });
            self.api.create(Collection::Leases, &held_by(lease, Some(info)))?
        };
        if response.status == 409 {
            return claim(info, self.holder()?);
        }
        success(response).map(|_| info.id.clone())
    }

    pub(super) fn unlock(&self, id: &str) -> ServiceResult<()> {
        let lease = self.get()?.unwrap_or_default();
        expect_holder(id, holder_of(&lease).as_ref())?;
        let response = self.api.update(Collection::Leases, &self.name, &held_by(lease, None))?;
        if response.status != 409 {
            return success(response).map(drop);
        }
        // A first try may have got through, and only its answer was lost.
        if self.holder()?.is_some_and(|holder| holder.id == id) {
            return Err(Fault::unavailable("the lease was changed while it was being released"));
        }
        Ok(())
    }

    /// Leaves a lease that somebody holds.
    pub(super) fn delete(&self) -> ServiceResult<()> {
        let Some(lease) = self.get()?.filter(|lease| holder_of(lease).is_none()) else { return Ok(()) };
        let options = json!({ "preconditions": { "resourceVersion": lease["metadata"]["resourceVersion"] } });
        self.api.delete(Collection::Leases, &self.name, &options)
    }
}

fn holder_of(lease: &Json) -> Option<LockInfo> {
    let id = lease["spec"]["holderIdentity"].as_str()?.to_owned();
    let info = lease["metadata"]["annotations"][INFO_ANNOTATION].as_str().unwrap_or_default();
    Some(LockInfo { id, ..serde_json::from_str(info).unwrap_or_default() })
}

fn held_by(mut lease: Json, holder: Option<&LockInfo>) -> Json {
    let mut annotations = lease["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    match holder {
        Some(info) => annotations.insert(INFO_ANNOTATION.into(), info.to_json().into()),
        None => annotations.remove(INFO_ANNOTATION),
    };
    lease["metadata"]["annotations"] = annotations.into();
    lease["spec"] = json!({ "holderIdentity": holder.map(|info| &info.id) });
    lease
}
