//! `.terraform/terraform.tfstate`: the backend that `init` set up, in the peers' format.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tempeh_config::Dialect;
use tempeh_state::Revision;
use tempeh_syntax::Diagnostic;
use tempeh_value::{Kind, Value, text};

use super::Settings;
use super::shapes::as_peer_has_them;
use crate::{cannot, files};

#[derive(PartialEq)]
pub struct Record {
    /// With what `-backend-config` added.
    pub settings: Settings,
    /// Of the `backend` block alone.
    hash: u64,
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    /// Terraform writes this, and OpenTofu the next two.
    #[serde(skip_serializing_if = "Option::is_none")]
    terraform_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    serial: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backend: Option<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    r#type: String,
    config: Box<RawValue>,
    #[serde(default)]
    hash: u64,
}

impl Record {
    pub fn new(settings: Settings, block: &Settings, dialect: Dialect) -> Self {
        Self { settings, hash: hash(block, dialect) }
    }

    /// Whether it was made from this block, in either dialect.
    pub fn is_of(&self, block: &Settings) -> bool {
        self.settings.kind == block.kind && Dialect::ALL.into_iter().any(|dialect| self.hash == hash(block, dialect))
    }

    pub fn path(data_dir: &Path) -> PathBuf {
        data_dir.join("terraform.tfstate")
    }

    pub fn read(data_dir: &Path) -> Result<Option<Self>, Diagnostic> {
        let path = Self::path(data_dir);
        let Some(bytes) = files::read_if_present(&path)?.filter(|bytes| !bytes.is_empty()) else { return Ok(None) };
        let file: File = serde_json::from_slice(&bytes).map_err(cannot("understand", &path))?;
        let Some(entry) = file.backend.filter(|entry| !entry.r#type.is_empty()) else { return Ok(None) };
        Ok(Some(Self { settings: Settings::from_json(&entry.r#type, entry.config.get())?, hash: entry.hash }))
    }

    /// The dialect that the record in `data_dir` shows, if any.
    pub fn dialect_in(data_dir: &Path) -> Option<Dialect> {
        let file: File = serde_json::from_slice(&std::fs::read(Self::path(data_dir)).ok()?).ok()?;
        file.terraform_version?;
        Dialect::ALL.into_iter().find(|dialect| dialect.signs_backend_record)
    }

    pub fn write(record: Option<&Self>, data_dir: &Path, dialect: Dialect) -> Result<(), Diagnostic> {
        let path = Self::path(data_dir);
        let entry = |record: &Self| -> Result<Entry, Diagnostic> {
            let saved = as_peer_has_them(&record.settings, dialect).to_saved()?;
            let config = RawValue::from_string(saved.config).map_err(cannot("write", &path))?;
            Ok(Entry { r#type: saved.kind, config, hash: record.hash })
        };
        let backend = record.map(entry).transpose()?;
        let mut file = File { version: 3, terraform_version: None, serial: None, lineage: None, backend };
        if dialect.signs_backend_record {
            file.terraform_version = Some(dialect.level.to_string());
        } else {
            let Revision { lineage, serial } = Revision::first();
            (file.lineage, file.serial) = (Some(lineage), Some(serial));
        }
        files::rewrite(&path, &serde_json::to_vec_pretty(&file).map_err(cannot("write", &path))?)
    }
}

/// The number that the peers compute, so that neither side asks for `init` after the other ran it.
fn hash(block: &Settings, dialect: Dialect) -> u64 {
    let block = as_peer_has_them(block, dialect);
    let mut outline = String::new();
    write_outline(&Value::tuple([Value::string(block.kind.as_str()), block.arguments]), &mut outline);
    crc32fast::hash(outline.as_bytes()).into()
}

fn write_outline(value: &Value, out: &mut String) {
    let (open, close) = match value.kind() {
        Kind::Null(_) => return out.push('~'),
        Kind::Unknown(..) => return out.push('?'),
        Kind::Bool(value) => return out.push(if value { 'T' } else { 'F' }),
        Kind::Number(number) => return out.push_str(&number.to_general(Some(10))),
        Kind::String(string) => return text::write_quoted(out, string),
        Kind::List(_) | Kind::Set(_) => ('[', ']'),
        Kind::Tuple(_) | Kind::Object(_) => ('<', '>'),
        Kind::Map(_) => ('{', '}'),
    };
    out.push(open);
    for (position, child) in value.children().iter().enumerate() {
        if let Kind::Map(entries) = value.kind() {
            text::write_quoted(out, &entries.keys()[position]);
            out.push(':');
        }
        write_outline(child, out);
        out.push(';');
    }
    out.push(close);
}

#[cfg(test)]
mod tests {
    use super::{Dialect, Settings, hash};

    /// The numbers are from the records that OpenTofu 1.11.5 and Terraform 1.15.5 wrote.
    #[test]
    fn the_hash_is_the_one_that_each_peer_records() {
        let s3 = r#"{
            "bucket": "states", "key": "a", "region": "us-east-1", "use_path_style": true, "max_retries": 3,
            "endpoints": {"s3": "http://127.0.0.1:5000"},
            "allowed_account_ids": ["123456789012", "023456789012"],
            "assume_role": {
                "role_arn": "arn:aws:iam::123456789012:role/a",
                "tags": {"a": "b"},
                "policy_arns": ["arn:aws:iam::aws:policy/b", "arn:aws:iam::aws:policy/a"]
            }
        }"#;
        let exec = r#"{
            "secret_suffix": "s",
            "exec": [{"api_version": "client.authentication.k8s.io/v1beta1", "args": ["a"], "command": "true"}]
        }"#;
        for (kind, arguments, expected) in [
            ("local", r#"{"path": "x"}"#, [173_457_266, 173_457_266]),
            ("http", r#"{"address": "http://127.0.0.1:5000/none/x", "retry_max": 0}"#, [3_524_381_198, 4_093_440_537]),
            ("kubernetes", r#"{"secret_suffix": "s"}"#, [120_958_938, 4_173_086_191]),
            ("kubernetes", exec, [461_956_955, 902_487_695]),
            ("s3", s3, [3_031_214_653, 1_973_775_724]),
        ] {
            let block = Settings::from_json(kind, arguments).unwrap();
            assert_eq!(Dialect::ALL.map(|dialect| hash(&block, dialect)), expected, "{kind}");
        }
    }
}
