//! A state that is too large for one key. Its own key then holds a list of the keys that hold its pieces.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::agent::Agent;
use crate::remote::wire::{hex, md5};
use crate::remote::{Fault, ServiceResult};

/// The most that a key may hold.
const CHUNK_SIZE: usize = 512 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    chunks: Vec<String>,
    /// The MD5 of the state before any compression.
    #[serde(rename = "current-hash")]
    hash: String,
}

impl Manifest {
    /// `None` for the value of a key that holds a state itself.
    pub(super) fn parse(value: &[u8]) -> Option<Self> {
        serde_json::from_slice(value).ok()
    }

    pub(super) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// Writes the chunks of `payload`, which is `snapshot` as it is to be stored.
    pub(super) fn store(agent: &Agent, folder: &str, snapshot: &[u8], payload: &[u8]) -> ServiceResult<Self> {
        let mut manifest = Self { chunks: Vec::new(), hash: hex(md5(snapshot)) };
        for (number, chunk) in payload.chunks(CHUNK_SIZE).enumerate() {
            let key = format!("{}{number}", manifest.prefix(folder));
            agent.put(&key, chunk)?;
            manifest.chunks.push(key);
        }
        Ok(manifest)
    }

    /// The chunks, joined. `None` if one is missing.
    pub(super) fn fetch(&self, agent: &Agent) -> ServiceResult<Option<Vec<u8>>> {
        let mut payload = Vec::new();
        for key in &self.chunks {
            let Some(chunk) = agent.get(key)? else { return Ok(None) };
            payload.extend(chunk.value);
        }
        Ok(Some(payload))
    }

    pub(super) fn is_of(&self, snapshot: &[u8]) -> bool {
        self.hash == hex(md5(snapshot))
    }

    pub(super) fn verify(&self, snapshot: Vec<u8>) -> ServiceResult<Vec<u8>> {
        if self.is_of(&snapshot) { Ok(snapshot) } else { Err(Fault::other("its chunks do not match their checksum")) }
    }

    /// The operation that removes the chunks.
    pub(super) fn removal(&self, folder: &str) -> Json {
        json!({ "Verb": "delete-tree", "Key": self.prefix(folder) })
    }

    fn prefix(&self, folder: &str) -> String {
        format!("{folder}/tfstate.{}/", self.hash)
    }
}
