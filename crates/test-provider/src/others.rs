//! The data source, the ephemeral resource and the functions.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use prost::Message;
use tempeh_provider::wire;
use tempeh_value::{Type, Value};

use crate::Result;
use crate::codec::{decode, encode, json_type, text};
use crate::provider::Lab;
use crate::resource::tell;

impl Lab {
    pub(crate) async fn look_up(&self, request: wire::ReadDataRequest) -> Result<wire::ReadDataResponse> {
        let schema = &self.catalog.lookup;
        let config = decode(request.config.as_ref(), schema.ty())?;
        let meta = decode(request.provider_meta.as_ref(), self.catalog.meta.ty())?;
        let name = text(&config, "name");
        let lie = self.begin("lookup", name, &[("meta", text(&meta, "tag"))]).await?;
        if !config.is_wholly_known() {
            return Err("a data source was read with unknown arguments".into());
        }
        let found = config.with_attr("id", Value::string(format!("found-{name}")));
        Ok(wire::ReadDataResponse { state: Some(tell(&found, schema, lie)?), ..Default::default() })
    }

    /// The lease's private data is its name.
    pub(crate) async fn open(&self, request: wire::ConfigRequest) -> Result<wire::OpenResponse> {
        let schema = &self.catalog.lease;
        let config = decode(request.config.as_ref(), schema.ty())?;
        let name = text(&config, "name");
        let lie = self.begin("open", name, &[]).await?;
        // An earlier lease's renewal must not pass for this one's.
        drop(tokio::time::timeout(Duration::ZERO, self.renewed.notified()).await);
        let seconds = i64::try_from(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs())? + 1;
        let renews = config.attr("renew").and_then(Value::as_bool) == Some(true);
        Ok(wire::OpenResponse {
            result: Some(tell(&config.with_attr("token", Value::string(format!("token-of-{name}"))), schema, lie)?),
            renew_at: renews.then_some(wire::Timestamp { seconds, nanos: 0 }),
            private: Some(name.to_owned().into()),
            ..Default::default()
        })
    }

    pub(crate) async fn renew(&self, request: wire::LeaseRequest) -> Result<wire::RenewResponse> {
        let name = String::from_utf8(request.private.unwrap_or_default().into())?;
        self.begin("renew", &name, &[]).await?;
        self.renewed.notify_one();
        Ok(wire::RenewResponse { private: Some(format!("{name}-renewed").into()), ..Default::default() })
    }

    pub(crate) async fn close(&self, request: wire::LeaseRequest) -> Result<wire::DiagnosticsResponse> {
        self.begin("close", str::from_utf8(&request.private.unwrap_or_default())?, &[]).await?;
        Ok(wire::DiagnosticsResponse::default())
    }
}

/// `echo(anything)`, which takes null, and `join(separator, parts...)`, which refuses an empty part.
pub(crate) fn functions() -> BTreeMap<String, Bytes> {
    let parameter =
        |name: &str, ty| wire::Parameter { name: name.into(), json_type: json_type(ty), ..Default::default() };
    let function = |first, variadic, ty| {
        let result = Some(wire::Return { json_type: json_type(ty) });
        wire::Function { parameters: vec![first], variadic, result, ..Default::default() }.encode_to_vec().into()
    };
    let anything = wire::Parameter { allow_null: true, ..parameter("anything", &Type::Dynamic) };
    let (separator, parts) = (parameter("separator", &Type::String), parameter("parts", &Type::String));
    BTreeMap::from([
        ("echo".to_owned(), function(anything, None, &Type::Dynamic)),
        ("join".to_owned(), function(separator, Some(parts), &Type::String)),
    ])
}

pub(crate) fn call(request: &wire::CallRequest) -> Result<wire::CallResponse> {
    if request.name == "echo" {
        return Ok(wire::CallResponse { result: request.arguments.first().cloned(), error: None });
    }
    let word = |value| Ok(decode(Some(value), &Type::String)?.as_str().ok_or("not a string")?.to_owned());
    let words = request.arguments.iter().map(word).collect::<Result<Vec<_>>>()?;
    let (separator, parts) = words.split_first().ok_or("no separator")?;
    if let Some(index) = parts.iter().position(String::is_empty) {
        let error = wire::FunctionError { text: "a part is empty".into(), argument: Some(i64::try_from(index)? + 1) };
        return Ok(wire::CallResponse { result: None, error: Some(error) });
    }
    Ok(wire::CallResponse { result: Some(encode(&Value::string(parts.join(separator)), &Type::String)?), error: None })
}
