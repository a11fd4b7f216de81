//! The `DynamoDB` table that holds each state's lock and digest.

use serde_json::{Value as Json, json};
use tempeh_http::Request;
use tempeh_signin::Aws;

use crate::LockInfo;
use crate::remote::wire::{field, json_answer};
use crate::remote::{Fault, ServiceResult, claim, expect_holder};

/// The items about one state.
pub(super) struct Items<'a> {
    pub(super) aws: &'a Aws,
    pub(super) table: &'a str,
    /// `BUCKET/KEY`.
    pub(super) path: String,
}

impl Items<'_> {
    pub(super) fn lock(&self, info: &LockInfo) -> ServiceResult<()> {
        let item = json!({ "LockID": { "S": self.path }, "Info": { "S": info.to_json() } });
        match self.call("PutItem", json!({ "Item": item, "ConditionExpression": "attribute_not_exists(LockID)" }))? {
            Some(_) => Ok(()),
            None => claim(info, self.holder()?).map(drop),
        }
    }

    pub(super) fn holder(&self) -> ServiceResult<Option<LockInfo>> {
        Ok(self.note()?.map(|note| serde_json::from_str(&note).unwrap_or_default()))
    }

    pub(super) fn unlock(&self, id: &str) -> ServiceResult<()> {
        let note = self.note()?;
        expect_holder(id, note.as_ref().and_then(|note| serde_json::from_str(note).ok()).as_ref())?;
        let request = json!({
            "Key": key(&self.path),
            "ConditionExpression": "Info = :info",
            "ExpressionAttributeValues": { ":info": { "S": note } },
        });
        self.call("DeleteItem", request).map(drop)
    }

    /// The digests that the state may have. With none, it may have any.
    ///
    /// A digest is only a cross-check, so one that cannot be read, or is no digest, counts as none.
    pub(super) fn digests(&self) -> Vec<String> {
        let item = self.item(&self.digest_id()).unwrap_or_default();
        let is_digest = |text: &String| text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let digest = |pointer| field(&item, pointer).ok().filter(is_digest).map(|text| text.to_ascii_lowercase());
        let Some(current) = digest("/Digest/S") else { return Vec::new() };
        [current].into_iter().chain(digest("/NextDigest/S")).collect()
    }

    /// `next` is that of a snapshot about to be written. The peers do not read it.
    pub(super) fn set_digest(&self, digest: &str, next: Option<&str>) -> ServiceResult<()> {
        let mut item = json!({ "LockID": { "S": self.digest_id() }, "Digest": { "S": digest } });
        if let Some(next) = next {
            item["NextDigest"] = json!({ "S": next });
        }
        self.call("PutItem", json!({ "Item": item })).map(drop)
    }

    pub(super) fn remove_digest(&self) -> ServiceResult<()> {
        self.call("DeleteItem", json!({ "Key": key(&self.digest_id()) })).map(drop)
    }

    fn digest_id(&self) -> String {
        format!("{}-md5", self.path)
    }

    fn note(&self) -> ServiceResult<Option<String>> {
        Ok(field(&self.item(&self.path)?, "/Info/S").ok())
    }

    fn item(&self, id: &str) -> ServiceResult<Json> {
        let answer = self.call("GetItem", json!({ "Key": key(id), "ConsistentRead": true }))?;
        Ok(answer.ok_or_else(|| Fault::other("DynamoDB refused a read"))?["Item"].clone())
    }

    /// `None` when the request's condition does not hold.
    fn call(&self, action: &str, mut parameters: Json) -> ServiceResult<Option<Json>> {
        parameters["TableName"] = self.table.into();
        let body = parameters.to_string();
        let request = Request::new("POST", self.aws.endpoint("dynamodb") + "/")
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", format!("DynamoDB_20120810.{action}"));
        let response = self.aws.send("dynamodb", &request.body(body.as_bytes()))?;
        if response.status == 400 && String::from_utf8_lossy(&response.body).contains("ConditionalCheckFailed") {
            return Ok(None);
        }
        json_answer(response).map(Some)
    }
}

fn key(id: &str) -> Json {
    json!({ "LockID": { "S": id } })
}
