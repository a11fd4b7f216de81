//! The `azurerm` backend. A lock is a lease on the state's blob, and its holder is named in the blob's metadata.

mod access;

use std::sync::Arc;

use tempeh_http::{Request, Response, escape, form};

use self::access::Account;
use super::arguments::{Arguments, Names};
use super::wire::{base64, escape_path, from_base64, md5, success, xml_text, xml_texts};
use super::{Annex, Fault, RemoteKind, Service, ServiceResult, expect_holder};
use crate::{DEFAULT_WORKSPACE, Error, LockInfo};

pub(super) const KIND: RemoteKind = RemoteKind {
    name: "azurerm",
    arguments: Names {
        strings: "storage_account_name container_name key metadata_host environment endpoint access_key sas_token \
                  resource_group_name subscription_id tenant_id client_id client_id_file_path client_certificate \
                  client_certificate_password client_certificate_path client_secret client_secret_file_path \
                  msi_endpoint oidc_token oidc_token_file_path oidc_request_url oidc_request_token \
                  ado_pipeline_service_connection_id",
        bools: "snapshot use_msi use_oidc use_aks_workload_identity use_azuread_auth use_cli lookup_blob_endpoint",
        numbers: "timeout_seconds",
        ..Names::NONE
    },
    open,
};

const HOLDER: &str = "x-ms-meta-terraformlockid";
/// Stands for the ID of a lease whose holder has yet to write its name, or died before it could.
const UNNAMED: &str = "unnamed";
const LEASE: &str = "x-ms-lease-id";

struct Azure {
    account: Account,
    container: String,
    key: String,
    keeps_snapshots: bool,
}

fn open(arguments: &Arguments) -> Result<Arc<dyn Service>, Error> {
    Ok(Arc::new(Azure {
        account: Account::new(arguments)?,
        container: arguments.required("container_name", &[])?,
        key: arguments.required("key", &[])?,
        keeps_snapshots: arguments.is_on("snapshot", &["ARM_SNAPSHOT"])?,
    }))
}

impl Azure {
    fn blob(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE { self.key.clone() } else { format!("{}env:{workspace}", self.key) }
    }

    /// Its URL starts at the path.
    fn request<'a>(&self, method: &str, blob: &str, query: &str) -> Request<'a> {
        Request::new(method, format!("/{}/{}{query}", escape(&self.container), escape_path(blob)))
    }

    fn upload<'a>(&self, blob: &str, bytes: &'a [u8]) -> Request<'a> {
        let request = self.request("PUT", blob, "").header("x-ms-blob-type", "BlockBlob").body(bytes);
        request.header("content-type", "application/json").header("content-md5", base64(md5(bytes)))
    }

    /// `None` when the blob is missing, but not when its container is.
    fn send_if_found(&self, request: Request) -> ServiceResult<Option<Response>> {
        let response = self.account.send(request)?;
        if response.header("x-ms-error-code") == Some("BlobNotFound") { Ok(None) } else { success(response).map(Some) }
    }

    fn properties(&self, blob: &str) -> ServiceResult<Option<Response>> {
        self.send_if_found(self.request("HEAD", blob, ""))
    }

    /// Carries over the blob's metadata, which any write replaces whole.
    fn with_metadata<'a>(&self, blob: &str, mut request: Request<'a>) -> ServiceResult<Request<'a>> {
        for (name, value) in self.properties(blob)?.iter().flat_map(|response| &response.headers) {
            if name.as_str().starts_with("x-ms-meta-") {
                request = request.header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
            }
        }
        Ok(request)
    }

    fn set_holder(&self, blob: &str, lease: &str, holder: Option<&LockInfo>) -> ServiceResult<()> {
        let mut request = self.with_metadata(blob, self.request("PUT", blob, "?comp=metadata").header(LEASE, lease))?;
        request.headers.retain(|(name, _)| name != HOLDER);
        request.headers.extend(holder.map(|info| (HOLDER.into(), base64(info.to_json()))));
        success(self.account.send(request)?).map(drop)
    }

    fn lease<'a>(&self, blob: &str, action: &str) -> Request<'a> {
        self.request("PUT", blob, "?comp=lease").header("x-ms-lease-action", action)
    }

    fn release(&self, blob: &str, lease: &str) -> ServiceResult<()> {
        success(self.account.send(self.lease(blob, "release").header(LEASE, lease))?).map(drop)
    }
}

impl Service for Azure {
    fn location(&self, workspace: &str) -> String {
        format!("azurerm://{}/{}/{}", self.account.name, self.container, self.blob(workspace))
    }

    fn workspaces(&self) -> ServiceResult<Vec<String>> {
        let prefix = self.blob("");
        let (mut names, mut next) = (Vec::new(), None);
        loop {
            let query = [("restype", "container"), ("comp", "list"), ("prefix", &prefix)];
            let query = form(query.into_iter().chain(next.as_deref().map(|marker| ("marker", marker))));
            let page = success(self.account.send(Request::get(format!("/{}?{query}", escape(&self.container))))?)?.body;
            names.extend(
                xml_texts(&page, "Name").iter().filter_map(|blob| blob.strip_prefix(&prefix)).map(String::from),
            );
            next = xml_text(&page, "NextMarker");
            if next.is_none() {
                return Ok(names);
            }
        }
    }

    fn read(&self, workspace: &str) -> ServiceResult<Option<Vec<u8>>> {
        self.get(&self.blob(workspace))
    }

    fn write(&self, workspace: &str, snapshot: &[u8], lock_id: Option<&str>) -> ServiceResult<()> {
        let blob = self.blob(workspace);
        if self.keeps_snapshots {
            self.send_if_found(self.request("PUT", &blob, "?comp=snapshot"))?;
        }
        let mut request = self.with_metadata(&blob, self.upload(&blob, snapshot))?;
        request.headers.extend(lock_id.map(|id| (LEASE.into(), id.into())));
        success(self.account.send(request)?).map(drop)
    }

    fn delete(&self, workspace: &str) -> ServiceResult<()> {
        self.remove(&self.blob(workspace))
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<String> {
        let blob = self.blob(workspace);
        if self.properties(&blob)?.is_none() {
            // Only a blob can be leased. An empty one stands for no state.
            let response = self.account.send(self.upload(&blob, &[]).header("if-none-match", "*"))?;
            if !matches!(response.status, 409 | 412) {
                success(response)?;
            }
        }
        let request = self.lease(&blob, "acquire").header("x-ms-lease-duration", "-1");
        let response = self.account.send(request.header("x-ms-proposed-lease-id", &info.id))?;
        if response.status == 409 {
            return Err(Fault::Locked(self.holder(workspace)?.map(Box::new)));
        }
        success(response)?;
        self.set_holder(&blob, &info.id, Some(info)).inspect_err(|_| drop(self.release(&blob, &info.id)))?;
        Ok(info.id.clone())
    }

    fn unlock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<()> {
        let blob = self.blob(workspace);
        expect_holder(&info.id, self.holder(workspace)?.as_ref())?;
        if info.id == UNNAMED {
            let request = self.lease(&blob, "break").header("x-ms-lease-break-period", "0");
            return success(self.account.send(request)?).map(drop);
        }
        self.set_holder(&blob, &info.id, None)?;
        self.release(&blob, &info.id)
    }

    fn holder(&self, workspace: &str) -> ServiceResult<Option<LockInfo>> {
        let properties = self.properties(&self.blob(workspace))?;
        let leased = properties.filter(|it| it.header("x-ms-lease-status") == Some("locked"));
        let named = |it: &Response| serde_json::from_slice(&from_base64(it.header(HOLDER)?)?).ok();
        Ok(leased.map(|it| named(&it).unwrap_or_else(|| LockInfo { id: UNNAMED.into(), ..LockInfo::default() })))
    }

    fn annex(&self) -> Option<&dyn Annex> {
        Some(self)
    }
}

impl Annex for Azure {
    /// Whatever starts with `KEYenv:` would be taken for a workspace.
    fn journal_key(&self, workspace: &str) -> String {
        format!("{}.journal-{workspace}", self.key)
    }

    fn get(&self, key: &str) -> ServiceResult<Option<Vec<u8>>> {
        Ok(self.send_if_found(self.request("GET", key, ""))?.map(|response| response.body))
    }

    fn put(&self, key: &str, bytes: &[u8]) -> ServiceResult<()> {
        success(self.account.send(self.upload(key, bytes))?).map(drop)
    }

    fn remove(&self, key: &str) -> ServiceResult<()> {
        self.send_if_found(self.request("DELETE", key, "").header("x-ms-delete-snapshots", "include")).map(drop)
    }
}
