use std::fmt::Display;
use std::io::Write;

use serde_json::value::RawValue;
use tempeh_config::addr::{Checkable, InstanceKey, Mode, ResourceAddr};
use tempeh_value::json;

use super::write_object;
use crate::{CheckResult, FormatError, Output, Resource, State, Status, UnknownFields, Within};

type Written = Result<(), FormatError>;

/// The file from the comma after its lineage to its end.
pub(super) fn content(state: &State) -> Result<Vec<u8>, FormatError> {
    let mut out = Vec::new();
    let mut fields = JsonObject { out: &mut out, is_empty: false };
    let mut outputs = JsonObject::open(fields.key("outputs"));
    for (name, value) in &state.outputs {
        output(outputs.any_key(name), state, name, value)
            .map_err(|error| error.within(format_args!("the output {name:?}")))?;
    }
    drop(outputs);

    // The file sorts modules by their text. The sort is stable, and the rest is in order already.
    let stored = state.resources.iter().filter(|(addr, _)| addr.name.mode != Mode::Ephemeral);
    let mut resources: Vec<_> = stored.map(|(addr, resource)| (addr.module.to_string(), addr, resource)).collect();
    resources.sort_by(|a, b| a.0.cmp(&b.0));
    write_list(fields.key("resources"), resources, |out, (module, addr, stored)| {
        resource(out, &module, addr, stored).map_err(|error| error.within(addr))
    })?;
    list_or_null(fields.key("check_results"), &state.checks, |out, result| check(out, state, result))?;
    fields.unknown(&state.unknown);
    drop(fields);
    out.push(b'\n');
    Ok(out)
}

fn output(out: &mut Vec<u8>, state: &State, name: &str, output: &Output) -> Written {
    let mut fields = JsonObject::open(out);
    json::encode(&output.value, output.value.ty(), fields.key("value"))?;
    json::encode_type(output.value.ty(), fields.key("type"));
    fields.flag("sensitive", output.sensitive);
    fields.string_unless_empty("deprecated", output.deprecated.as_deref().unwrap_or_default());
    fields.unknown_within(state, Within::Output, name);
    Ok(())
}

fn resource(out: &mut Vec<u8>, module: &str, addr: &ResourceAddr, resource: &Resource) -> Written {
    let mut fields = JsonObject::open(out);
    fields.string_unless_empty("module", module);
    fields.string("mode", addr.name.mode.as_str());
    fields.string("type", &addr.name.ty);
    fields.string("name", &addr.name.name);
    let provider = resource.provider.to_string();
    let has_provider_keys = resource.instances.values().any(|instance| !instance.provider_key.is_none());
    if !has_provider_keys {
        fields.string("provider", &provider);
    }
    let objects = resource
        .instances
        .iter()
        .flat_map(|(key, instance)| instance.objects().map(move |object| (key, instance, object)));
    write_list(fields.key("instances"), objects, |out, (key, instance, (deposed, object))| {
        let mut fields = JsonObject::open(out);
        match key {
            InstanceKey::None => {}
            InstanceKey::Int(index) => fields.number("index_key", index),
            InstanceKey::Str(name) => fields.string("index_key", name),
        }
        fields.status(object.status);
        fields.string_unless_empty("deposed", deposed.map_or("", |key| &key.0));
        if has_provider_keys {
            fields.string("provider", &format!("{provider}{}", instance.provider_key));
        }
        write_object(object, &mut fields)
    })?;
    fields.unknown(&resource.unknown);
    Ok(())
}

fn check(out: &mut Vec<u8>, state: &State, check: &CheckResult) -> Written {
    let mut fields = JsonObject::open(out);
    let kind = match check.subject {
        Checkable::Check(_) => "check",
        Checkable::Output(_) => "output",
        Checkable::Resource(_) => "resource",
        Checkable::Variable(_) => "var",
    };
    fields.string("object_kind", kind);
    let addr = format!("{}{}", check.module.prefix(), check.subject);
    fields.string("config_addr", &addr);
    fields.string("status", check.status.as_str());
    list_or_null(fields.key("objects"), &check.objects, |out, object| {
        let mut fields = JsonObject::open(out);
        let addr = format!("{}{}{}", object.module.prefix(), check.subject, object.key);
        fields.string("object_addr", &addr);
        fields.string("status", object.status.as_str());
        fields.strings_unless_empty("failure_messages", &object.failure_messages);
        fields.unknown_within(state, Within::CheckedObject, &addr);
        Ok(())
    })?;
    fields.unknown_within(state, Within::Check, &addr);
    Ok(())
}

/// Writes an object's fields in the order given, and closes it when dropped.
pub(crate) struct JsonObject<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> JsonObject<'a> {
    pub(crate) fn open(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, is_empty: true }
    }

    /// Starts a field whose name needs no escapes. The caller writes its value.
    pub(crate) fn key(&mut self, name: &'static str) -> &mut Vec<u8> {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(name.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }

    pub(crate) fn any_key(&mut self, name: &str) -> &mut Vec<u8> {
        self.separate();
        json::write_string(name, self.out);
        self.out.push(b':');
        self.out
    }

    pub(crate) fn string(&mut self, name: &'static str, text: &str) {
        json::write_string(text, self.key(name));
    }

    pub(crate) fn string_unless_empty(&mut self, name: &'static str, text: &str) {
        if !text.is_empty() {
            self.string(name, text);
        }
    }

    pub(crate) fn strings_unless_empty(&mut self, name: &'static str, texts: &[impl AsRef<str>]) {
        if texts.is_empty() {
            return;
        }
        let out = self.key(name);
        for (index, text) in texts.iter().enumerate() {
            out.push(if index == 0 { b'[' } else { b',' });
            json::write_string(text.as_ref(), out);
        }
        out.push(b']');
    }

    pub(crate) fn number(&mut self, name: &'static str, number: impl Display) {
        // A vector takes every write.
        let _ = write!(self.key(name), "{number}");
    }

    /// Is left out when false.
    pub(crate) fn flag(&mut self, name: &'static str, is_set: bool) {
        if is_set {
            self.key(name).extend_from_slice(b"true");
        }
    }

    pub(crate) fn status(&mut self, status: Status) {
        if status == Status::Tainted {
            self.string("status", "tainted");
        }
    }

    pub(super) fn unknown(&mut self, fields: &UnknownFields) {
        for (name, raw) in fields.0.iter().flat_map(|fields| fields.iter()) {
            write_compact(raw, self.any_key(name));
        }
    }

    fn unknown_within(&mut self, state: &State, kind: Within, name: &str) {
        if !state.unknown_within.is_empty()
            && let Some(fields) = state.unknown_within.get(&(kind, name.into()))
        {
            self.unknown(fields);
        }
    }

    fn separate(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
    }
}

impl Drop for JsonObject<'_> {
    fn drop(&mut self) {
        self.out.push(b'}');
    }
}

pub(super) fn write_list<T>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T) -> Written,
) -> Written {
    out.push(b'[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item)?;
    }
    out.push(b']');
    Ok(())
}

fn list_or_null<T>(out: &mut Vec<u8>, items: &[T], write: impl FnMut(&mut Vec<u8>, &T) -> Written) -> Written {
    if items.is_empty() {
        out.extend_from_slice(b"null");
        return Ok(());
    }
    write_list(out, items, write)
}

/// Copies JSON onto one line.
pub(super) fn write_compact(raw: &RawValue, out: &mut Vec<u8>) {
    let text = raw.get().as_bytes();
    if !text.contains(&b'\n') {
        return out.extend_from_slice(text);
    }
    let (mut in_string, mut escaped) = (false, false);
    for &byte in text {
        if in_string || !byte.is_ascii_whitespace() {
            out.push(byte);
        }
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
}
