//! The `gcs` backend, through the JSON API. A lock's ID is the generation of its file.

use std::sync::Arc;

use serde_json::json;
use tempeh_http::url::origin;
use tempeh_http::{Request, Response, escape, form, redact};
use tempeh_signin::{Google, GoogleUser};

use super::arguments::{Arguments, Names};
use super::wire::{base64, field, from_base64, join_path, json_answer, md5, sha256, success};
use super::{Annex, Fault, RemoteKind, Service, ServiceResult, claim, expect_holder};
use crate::{Error, LockInfo};

pub(super) const KIND: RemoteKind = RemoteKind {
    name: "gcs",
    arguments: Names {
        strings: "bucket prefix credentials access_token impersonate_service_account encryption_key kms_encryption_key \
                  storage_custom_endpoint universe_domain",
        lists: "impersonate_service_account_delegates",
        ..Names::NONE
    },
    open,
};

struct Gcs {
    google: Google,
    /// Scheme and host.
    server: String,
    bucket: String,
    prefix: String,
    own_key: Option<Vec<u8>>,
    kms_key: Option<String>,
}

fn open(arguments: &Arguments) -> Result<Arc<dyn Service>, Error> {
    let google = Google::new(arguments, GoogleUser::Backend);
    let variables = ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
    let endpoint = arguments.text("storage_custom_endpoint", &variables).or(google.storage_emulator());
    let endpoint = endpoint.unwrap_or_else(|| format!("https://storage.{}", google.domain()));
    let own_key = arguments.text("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]).map(|key| {
        let key = from_base64(&arguments.read_text(&key).unwrap_or(key)).filter(|key| key.len() == 32);
        key.ok_or_else(|| arguments.invalid("encryption_key", "must be 32 bytes in base64, or a file that holds that"))
    });
    let kms_key = arguments.text("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"]);
    if own_key.is_some() && kms_key.is_some() {
        return Err(arguments.invalid("encryption_key", "cannot be used with \"kms_encryption_key\""));
    }
    Ok(Arc::new(Gcs {
        google,
        server: origin(&endpoint),
        bucket: arguments.required("bucket", &[])?,
        prefix: join_path(&[&arguments.text("prefix", &[]).unwrap_or_default()]),
        own_key: own_key.transpose()?,
        kms_key,
    }))
}

impl Gcs {
    fn key(&self, workspace: &str, suffix: &str) -> String {
        join_path(&[&self.prefix, &format!("{workspace}{suffix}")])
    }

    fn objects_url(&self, api: &str) -> String {
        format!("{}{api}/storage/v1/b/{}/o", self.server, escape(&self.bucket))
    }

    fn object_url(&self, api: &str, key: &str) -> String {
        format!("{}/{}", self.objects_url(api), escape(key))
    }

    fn send(&self, request: Request) -> ServiceResult<Response> {
        Ok(self.google.send_to_storage(request)?)
    }

    /// Lock files go without, so that anybody can see who holds them.
    fn with_own_key<'a>(&self, request: Request<'a>) -> Request<'a> {
        let Some(key) = &self.own_key else { return request };
        request
            .header("x-goog-encryption-algorithm", "AES256")
            .header("x-goog-encryption-key", base64(key))
            .header("x-goog-encryption-key-sha256", base64(sha256(key)))
    }

    fn upload(&self, key: &str, bytes: &[u8], is_lock: bool) -> ServiceResult<Response> {
        let boundary = uuid::Uuid::new_v4().simple();
        let about = json!({ "name": key, "contentType": "application/json", "md5Hash": base64(md5(bytes)) });
        let part = format!("--{boundary}\r\nContent-Type: application/json\r\n\r\n");
        let body = [format!("{part}{about}\r\n{part}").as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()]
            .concat();
        let option = if is_lock {
            Some(("ifGenerationMatch", "0"))
        } else {
            self.kms_key.as_deref().map(|key| ("kmsKeyName", key))
        };
        let query = form([("uploadType", "multipart"), ("name", key)].into_iter().chain(option));
        let request = Request::new("POST", format!("{}?{query}", self.objects_url("/upload")));
        let request = request.header("content-type", format!("multipart/related; boundary={boundary}")).body(&body);
        self.send(if is_lock { request } else { self.with_own_key(request) })
    }

    fn download(&self, key: &str) -> Request<'_> {
        Request::get(self.object_url("/download", key) + "?alt=media")
    }

    fn list(&self, page: Option<&str>) -> ServiceResult<serde_json::Value> {
        let prefix = if self.prefix.is_empty() { String::new() } else { format!("{}/", self.prefix) };
        let query =
            form([("delimiter", "/"), ("prefix", &prefix)].into_iter().chain(page.map(|token| ("pageToken", token))));
        json_answer(self.send(Request::get(format!("{}?{query}", self.objects_url(""))))?)
    }
}

fn if_found(response: Response) -> ServiceResult<Option<Response>> {
    if response.status == 404 { Ok(None) } else { success(response).map(Some) }
}

impl Service for Gcs {
    fn location(&self, workspace: &str) -> String {
        let server = if self.server.ends_with(".googleapis.com") {
            String::new()
        } else {
            format!(" at {}", redact(&self.server))
        };
        format!("gs://{}/{}{server}", self.bucket, self.key(workspace, ".tfstate"))
    }

    fn workspaces(&self) -> ServiceResult<Vec<String>> {
        let (mut names, mut next) = (Vec::new(), None);
        loop {
            let page = self.list(next.as_deref())?;
            let keys = page["items"].as_array().into_iter().flatten().filter_map(|item| item["name"].as_str());
            names.extend(keys.filter_map(|key| key.rsplit('/').next()?.strip_suffix(".tfstate")).map(String::from));
            next = field(&page, "/nextPageToken").ok();
            if next.is_none() {
                return Ok(names);
            }
        }
    }

    fn read(&self, workspace: &str) -> ServiceResult<Option<Vec<u8>>> {
        let snapshot = self.get(&self.key(workspace, ".tfstate"))?;
        // A missing bucket answers as a missing object does, and must not pass for an empty state.
        match snapshot.is_none().then(|| self.list(None)) {
            Some(Err(fault @ (Fault::Unavailable(_) | Fault::Other(_)))) => Err(fault),
            _ => Ok(snapshot),
        }
    }

    fn write(&self, workspace: &str, snapshot: &[u8], _: Option<&str>) -> ServiceResult<()> {
        self.put(&self.key(workspace, ".tfstate"), snapshot)
    }

    fn delete(&self, workspace: &str) -> ServiceResult<()> {
        self.remove(&self.key(workspace, ".tfstate"))
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<String> {
        let response = self.upload(&self.key(workspace, ".tflock"), info.to_json().as_bytes(), true)?;
        match response.status {
            412 | 429 => claim(info, self.holder(workspace)?),
            _ => field(&json_answer(response)?, "/generation"),
        }
    }

    fn unlock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<()> {
        expect_holder(&info.id, self.holder(workspace)?.as_ref())?;
        let url =
            format!("{}?ifGenerationMatch={}", self.object_url("", &self.key(workspace, ".tflock")), escape(&info.id));
        let response = self.send(Request::new("DELETE", url))?;
        if response.status == 412 { Ok(()) } else { if_found(response).map(drop) }
    }

    fn holder(&self, workspace: &str) -> ServiceResult<Option<LockInfo>> {
        let key = self.key(workspace, ".tflock");
        // In this order, a newer holder's note may get an older ID, which breaks nothing, but never the reverse.
        let Some(about) = if_found(self.send(Request::get(self.object_url("", &key)))?)? else { return Ok(None) };
        let id = field(&json_answer(about)?, "/generation")?;
        let note = if_found(self.send(self.download(&key))?)?;
        Ok(note.map(|note| LockInfo { id, ..serde_json::from_slice(&note.body).unwrap_or_default() }))
    }

    fn annex(&self) -> Option<&dyn Annex> {
        Some(self)
    }
}

impl Annex for Gcs {
    /// An object takes only one write a second.
    fn part_size(&self) -> usize {
        0
    }

    fn journal_key(&self, workspace: &str) -> String {
        self.key(workspace, ".tfstate.journal")
    }

    fn get(&self, key: &str) -> ServiceResult<Option<Vec<u8>>> {
        Ok(if_found(self.send(self.with_own_key(self.download(key)))?)?.map(|response| response.body))
    }

    fn put(&self, key: &str, bytes: &[u8]) -> ServiceResult<()> {
        success(self.upload(key, bytes, false)?).map(drop)
    }

    fn remove(&self, key: &str) -> ServiceResult<()> {
        if_found(self.send(Request::new("DELETE", self.object_url("", key)))?).map(drop)
    }
}
