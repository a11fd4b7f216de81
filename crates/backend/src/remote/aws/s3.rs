//! States in a bucket, locked by a file beside each, by a table, or by both.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tempeh_http::{Request, Response, form, redact};
use tempeh_signin::Aws;

use super::dynamo::Items;
use crate::remote::arguments::Arguments;
use crate::remote::wire::{
    base64, escape_path, from_base64, hex, join_path, md5, sha256, success, xml_text, xml_texts,
};
use crate::remote::{Annex, Fault, Service, ServiceResult, claim, expect_holder, guard};
use crate::{DEFAULT_WORKSPACE, Error, LockInfo};

/// How often to read again a state that does not match its digest.
const REREADS: u32 = 4;

type Headers = Vec<(&'static str, String)>;

struct S3 {
    aws: Aws,
    arguments: Arguments,
    bucket: String,
    /// Of the bucket, without a slash at its end.
    url: String,
    key: String,
    workspace_prefix: String,
    table: Option<String>,
    uses_lock_file: bool,
    sends_checksum: bool,
    read_headers: Headers,
    write_headers: Headers,
    /// Of each workspace's snapshot, when it was last read or written.
    digests: Mutex<BTreeMap<String, String>>,
    /// Those of them that the table has not taken.
    owed_digests: Mutex<BTreeMap<String, String>>,
    /// Without locks, the `ETag` of each key when it was last read, or `None` if it was missing.
    versions: Mutex<BTreeMap<String, Option<String>>>,
}

pub(super) fn open(arguments: &Arguments) -> Result<Arc<dyn Service>, Error> {
    let (bucket, key) = (arguments.required("bucket", &[])?, arguments.required("key", &[])?);
    let workspace_prefix =
        arguments.get("workspace_key_prefix").and_then(|it| it.as_str()).unwrap_or("env:").to_owned();
    for (name, path) in [("key", &key), ("workspace_key_prefix", &workspace_prefix)] {
        if path.starts_with('/') || path.ends_with('/') {
            return Err(arguments.invalid(name, "must not start or end with a slash"));
        }
    }
    arguments.exclusive("force_path_style", "use_path_style")?;
    let aws = Aws::new(arguments)?;
    let is_in_path = arguments.is_on("use_path_style", &[])? || arguments.is_on("force_path_style", &[])?;
    let (read_headers, mut write_headers) = encryption(arguments)?;
    write_headers.extend(arguments.text("acl", &[]).map(|acl| ("x-amz-acl", acl)));
    Ok(Arc::new(S3 {
        url: aws.bucket_url(&bucket, is_in_path),
        table: arguments.text("dynamodb_table", &[]),
        uses_lock_file: arguments.is_on("use_lockfile", &[])?,
        sends_checksum: !arguments.is_on("skip_s3_checksum", &[])?,
        digests: Mutex::default(),
        owed_digests: Mutex::default(),
        versions: Mutex::default(),
        arguments: arguments.clone(),
        aws,
        bucket,
        key,
        workspace_prefix,
        read_headers,
        write_headers,
    }))
}

/// The headers for reading and for writing.
fn encryption(arguments: &Arguments) -> Result<(Headers, Headers), Error> {
    const METHOD: &str = "x-amz-server-side-encryption";
    let own_key = arguments.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]);
    Ok(match (arguments.text("kms_key_id", &[]), own_key) {
        (Some(_), Some(_)) => return Err(arguments.invalid("kms_key_id", "cannot be used with a customer's own key")),
        _ if !arguments.is_on("encrypt", &[])? => Default::default(),
        (None, None) => (Vec::new(), vec![(METHOD, "AES256".into())]),
        (Some(id), None) => {
            (Vec::new(), vec![(METHOD, "aws:kms".into()), ("x-amz-server-side-encryption-aws-kms-key-id", id)])
        }
        (None, Some(key)) => {
            let key = from_base64(&key).filter(|key| key.len() == 32);
            let key = key.ok_or_else(|| arguments.invalid("sse_customer_key", "must be 32 bytes in base64"))?;
            let headers = vec![
                ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                ("x-amz-server-side-encryption-customer-key-md5", base64(md5(&key))),
                ("x-amz-server-side-encryption-customer-key", base64(key)),
            ];
            (headers.clone(), headers)
        }
    })
}

impl S3 {
    fn state_key(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE {
            self.key.clone()
        } else {
            join_path(&[&self.workspace_prefix, workspace, &self.key])
        }
    }

    fn lock_key(&self, workspace: &str) -> String {
        self.state_key(workspace) + ".tflock"
    }

    fn items(&self, workspace: &str) -> Option<Items<'_>> {
        let path = format!("{}/{}", self.bucket, self.state_key(workspace));
        Some(Items { aws: &self.aws, table: self.table.as_ref()?, path })
    }

    fn request<'a>(&self, method: &str, key: &str, headers: &Headers) -> Request<'a> {
        let request = Request::new(method, format!("{}/{}", self.url, escape_path(key)));
        headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// `tags` names the argument that holds them.
    fn upload<'a>(&self, key: &str, bytes: &'a [u8], tags: &str) -> Request<'a> {
        let mut request = self.request("PUT", key, &self.write_headers).header("content-type", "application/json");
        if self.sends_checksum {
            request = request.header("x-amz-sdk-checksum-algorithm", "SHA256");
            request = request.header("x-amz-checksum-sha256", base64(sha256(bytes)));
        }
        let tags = self.arguments.map(tags);
        if !tags.is_empty() {
            request = request.header("x-amz-tagging", form(tags.iter().map(|(key, value)| (&**key, &**value))));
        }
        request.body(bytes)
    }

    fn send(&self, request: &Request) -> ServiceResult<Response> {
        Ok(self.aws.send("s3", request)?)
    }

    fn download(&self, key: &str) -> ServiceResult<Option<Response>> {
        let response = self.send(&self.request("GET", key, &self.read_headers))?;
        // A missing bucket, or a server that is no S3, must not pass for an empty state.
        if response.status == 404 && xml_text(&response.body, "Code").is_some_and(|code| code == "NoSuchKey") {
            return Ok(None);
        }
        success(response).map(Some)
    }

    /// Reads an object, and notes its version for [`Self::put_unless_changed`].
    fn get_with_version(&self, key: &str) -> ServiceResult<Option<Vec<u8>>> {
        let response = self.download(key)?;
        guard(&self.versions).insert(key.into(), response.as_ref().map(version_of));
        Ok(response.map(|response| response.body))
    }

    fn put_unless_changed(&self, key: &str, bytes: &[u8]) -> ServiceResult<()> {
        let Some(version) = guard(&self.versions).remove(key) else { return self.put(key, bytes) };
        let request = self.upload(key, bytes, "state_tags");
        let response = self.send(&match &version {
            Some(etag) if etag.is_empty() => request,
            Some(etag) => request.header("if-match", etag),
            None => request.header("if-none-match", "*"),
        })?;
        if !matches!(response.status, 400 | 404 | 409 | 412 | 501) {
            return success(response).map(drop);
        }
        let now = self.download(key)?;
        if now.as_ref().map(version_of) == version {
            // Not every server that speaks S3 understands the condition.
            return self.put(key, bytes);
        }
        // A first try may have got through, and only its answer been lost.
        if now.is_some_and(|now| now.body == bytes) { Ok(()) } else { Err(Fault::Overtaken) }
    }

    /// The state is saved, so a table that does not take its digest fails nothing. The old digest would make the next
    /// read fail, so it is removed if it can be. If not, this is tried again before unlocking.
    fn settle_digest(&self, workspace: &str, items: &Items<'_>) {
        let Some(digest) = guard(&self.owed_digests).remove(workspace) else { return };
        if items.set_digest(&digest, None).or_else(|_| items.remove_digest()).is_err() {
            guard(&self.owed_digests).insert(workspace.into(), digest);
        }
    }

    fn lock_file(&self, workspace: &str, info: &LockInfo) -> ServiceResult<()> {
        let note = info.to_json();
        let request = self.upload(&self.lock_key(workspace), note.as_bytes(), "lock_tags");
        let response = self.send(&request.header("if-none-match", "*"))?;
        match response.status {
            409 | 412 => claim(info, self.file_holder(workspace)?).map(drop),
            _ => success(response).map(drop),
        }
    }

    fn file_holder(&self, workspace: &str) -> ServiceResult<Option<LockInfo>> {
        Ok(self.get(&self.lock_key(workspace))?.map(|note| serde_json::from_slice(&note).unwrap_or_default()))
    }

    fn unlock_file(&self, workspace: &str, id: &str) -> ServiceResult<()> {
        expect_holder(id, self.file_holder(workspace)?.as_ref())?;
        self.remove(&self.lock_key(workspace))
    }
}

fn version_of(response: &Response) -> String {
    response.header("etag").unwrap_or_default().into()
}

impl Service for S3 {
    fn location(&self, workspace: &str) -> String {
        let server = self.aws.custom_endpoint("s3").map(|url| format!(" at {}", redact(&url)));
        format!("s3://{}/{}{}", self.bucket, self.state_key(workspace), server.unwrap_or_default())
    }

    fn workspaces(&self) -> ServiceResult<Vec<String>> {
        let prefix =
            if self.workspace_prefix.is_empty() { String::new() } else { format!("{}/", self.workspace_prefix) };
        let (mut names, mut next) = (Vec::new(), None);
        loop {
            let page = next.as_deref().map(|token| ("continuation-token", token));
            let query = form([("list-type", "2"), ("prefix", &prefix)].into_iter().chain(page));
            let response = self.send(&Request::get(format!("{}/?{query}", self.url)))?;
            // A policy that covers only the default workspace need not allow this.
            if xml_text(&response.body, "Code").is_some_and(|code| code == "AccessDenied") {
                return Ok(names);
            }
            let page = success(response)?.body;
            for key in xml_texts(&page, "Key") {
                let parts = key.strip_prefix(&prefix).and_then(|rest| rest.split_once('/'));
                names.extend(parts.filter(|(_, key)| *key == self.key).map(|(name, _)| name.to_owned()));
            }
            next = xml_text(&page, "NextContinuationToken");
            if next.is_none() {
                return Ok(names);
            }
        }
    }

    fn read(&self, workspace: &str) -> ServiceResult<Option<Vec<u8>>> {
        if self.writes_conditionally() {
            return self.get_with_version(&self.state_key(workspace));
        }
        let Some(items) = self.items(workspace) else { return self.get(&self.state_key(workspace)) };
        let mut attempt = 0;
        loop {
            let (snapshot, expected) = (self.get(&self.state_key(workspace))?, items.digests());
            let digest = snapshot.as_ref().map(|bytes| hex(md5(bytes)));
            if expected.is_empty() || digest.as_ref().is_some_and(|digest| expected.contains(digest)) {
                guard(&self.digests).extend(digest.map(|digest| (workspace.into(), digest)));
                return Ok(snapshot);
            }
            if attempt == REREADS {
                let remedy = digest.map_or("delete that item".into(), |digest| format!("set that digest to {digest}"));
                return Err(Fault::Other(format!(
                    "it does not match the digest in the item \"{}-md5\" of the table {}, so it was changed or \
                     deleted behind the table's back. If it is right as it is, {remedy}",
                    items.path, items.table
                )));
            }
            std::thread::sleep(self.aws.pause(attempt));
            attempt += 1;
        }
    }

    fn write(&self, workspace: &str, snapshot: &[u8], _: Option<&str>) -> ServiceResult<()> {
        if self.writes_conditionally() {
            return self.put_unless_changed(&self.state_key(workspace), snapshot);
        }
        let Some(items) = self.items(workspace) else { return self.put(&self.state_key(workspace), snapshot) };
        let (old, new) = (guard(&self.digests).get(workspace).cloned(), hex(md5(snapshot)));
        // So that a crash between the two writes below leaves a state that can be read.
        if let Some(old) = old {
            let _ = items.set_digest(&old, Some(&new));
        }
        self.put(&self.state_key(workspace), snapshot)?;
        guard(&self.digests).insert(workspace.into(), new.clone());
        guard(&self.owed_digests).insert(workspace.into(), new);
        self.settle_digest(workspace, &items);
        Ok(())
    }

    fn writes_conditionally(&self) -> bool {
        !self.can_lock()
    }

    fn delete(&self, workspace: &str) -> ServiceResult<()> {
        guard(&self.owed_digests).remove(workspace);
        // As when writing, the state does not wait for its digest.
        let _ = self.items(workspace).map(|items| items.remove_digest());
        self.remove(&self.state_key(workspace))
    }

    fn can_lock(&self) -> bool {
        self.uses_lock_file || self.table.is_some()
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<String> {
        if self.uses_lock_file {
            self.lock_file(workspace, info)?;
        }
        let outcome = self.items(workspace).map_or(Ok(()), |items| items.lock(info));
        if outcome.is_err() && self.uses_lock_file {
            self.unlock_file(workspace, &info.id)?;
        }
        outcome.map(|()| info.id.clone())
    }

    fn unlock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<()> {
        let Some(items) = self.items(workspace) else { return self.unlock_file(workspace, &info.id) };
        // Once another holds the lock, the digest that we owe may be an old one.
        let owes_digest = guard(&self.owed_digests).contains_key(workspace);
        if owes_digest && items.holder()?.is_some_and(|holder| holder.id == info.id) {
            self.settle_digest(workspace, &items);
        }
        if !self.uses_lock_file {
            return items.unlock(&info.id);
        }
        // A holder that died between the two, or that uses only one, holds just that one.
        let is_it = |holder: Option<LockInfo>| holder.is_some_and(|holder| holder.id == info.id);
        if is_it(items.holder()?) {
            items.unlock(&info.id)?;
            if !is_it(self.file_holder(workspace)?) {
                return Ok(());
            }
        }
        self.unlock_file(workspace, &info.id)
    }

    fn holder(&self, workspace: &str) -> ServiceResult<Option<LockInfo>> {
        self.items(workspace).map_or_else(|| self.file_holder(workspace), |items| items.holder())
    }

    fn annex(&self) -> Option<&dyn Annex> {
        Some(self)
    }
}

impl Annex for S3 {
    fn journal_key(&self, workspace: &str) -> String {
        self.state_key(workspace) + ".journal"
    }

    fn get(&self, key: &str) -> ServiceResult<Option<Vec<u8>>> {
        Ok(self.download(key)?.map(|response| response.body))
    }

    fn put(&self, key: &str, bytes: &[u8]) -> ServiceResult<()> {
        success(self.send(&self.upload(key, bytes, "state_tags"))?).map(drop)
    }

    fn remove(&self, key: &str) -> ServiceResult<()> {
        let response = self.send(&self.request("DELETE", key, &Vec::new()))?;
        if response.status == 404 { Ok(()) } else { success(response).map(drop) }
    }
}
