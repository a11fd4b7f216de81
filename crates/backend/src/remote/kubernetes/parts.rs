//! A compressed state in as many secrets as it takes: `NAME`, `NAME-part-1` and so on, as Terraform lays them out.
//!
//! Several secrets cannot be written in one step. So such a state is first written to spare secrets, and while its parts
//! are being replaced, the first holds a note that names the spare copy. We follow the note. The peers fail on it,
//! which is as it should be: Terraform can take parts of two snapshots for one state, and plan from the wrong values.

use std::time::Duration;

use super::api::Api;
use super::secrets::{self, LARGEST, Labels, Secret};
use super::{STATE_LABEL, SUFFIX_LABEL};
use crate::remote::wire::{hex, md5};
use crate::remote::{Fault, ServiceResult, gzip};

const NOTE: &str = "tempeh has not finished writing this state. Run tempeh refresh. The spare copy has the MD5 ";
/// A reader without the lock may get parts of two snapshots, and then starts again.
const READ_ATTEMPTS: usize = 4;
const READ_PAUSE: Duration = Duration::from_millis(300);

pub(super) struct StoredState<'a> {
    pub(super) api: &'a Api,
    pub(super) name: String,
    pub(super) labels: Labels,
    pub(super) spare_labels: Labels,
}

pub(super) struct Found {
    pub(super) snapshot: Vec<u8>,
    /// It came from the spare copy, and the peers cannot read it until it is written again.
    pub(super) is_torn: bool,
}

/// One of the two series of secrets.
struct Series<'a> {
    api: &'a Api,
    name: String,
    labels: &'a Labels,
}

impl StoredState<'_> {
    fn main(&self) -> Series<'_> {
        Series { api: self.api, name: self.name.clone(), labels: &self.labels }
    }

    fn spare(&self) -> Series<'_> {
        Series { api: self.api, name: format!("spare-{}", self.name), labels: &self.spare_labels }
    }

    pub(super) fn read(&self) -> ServiceResult<Option<Found>> {
        for _ in 0..READ_ATTEMPTS {
            let first = self.main().part(0)?.unwrap_or_default();
            if first.is_empty() {
                return Ok(None);
            }
            if let Some(snapshot) = gzip::decompress(&self.main().join(first.clone())?) {
                return Ok(Some(Found { snapshot, is_torn: false }));
            }
            if let Some(snapshot) = self.spare_named_by(&first)?.as_deref().and_then(gzip::decompress) {
                return Ok(Some(Found { snapshot, is_torn: true }));
            }
            std::thread::sleep(READ_PAUSE);
        }
        Err(Fault::other("its compressed data is damaged, or a part of it is missing"))
    }

    pub(super) fn write(&self, snapshot: &[u8]) -> ServiceResult<()> {
        let payload = gzip::compress(snapshot)?;
        if payload.len() > LARGEST {
            self.main().check_room(payload.len().div_ceil(LARGEST))?;
            // After a write that was cut short, the spare copy is the only whole one.
            if let Some(earlier) = self.spare_named_by(&self.main().part(0)?.unwrap_or_default())? {
                self.put_in_place(&earlier)?;
            }
            self.spare().write_from(0, &payload)?;
            self.put_in_place(&payload)?;
        } else {
            self.main().write_part(0, &payload)?;
            self.main().remove_from(1)?;
        }
        // The state is saved, and a copy that stays behind is never taken for a later one.
        let _ = self.spare().remove_from(0);
        Ok(())
    }

    pub(super) fn delete(&self) -> ServiceResult<()> {
        if secrets::get(self.api, &self.name)?.is_some_and(|secret| secret.label(STATE_LABEL) != Some("true")) {
            return Err(Fault::Other(format!("the secret lacks the label {STATE_LABEL}=true")));
        }
        self.main().remove_from(0)?;
        self.spare().remove_from(0)
    }

    /// The note goes in first and out last, so that parts of two snapshots are never there to be joined.
    fn put_in_place(&self, payload: &[u8]) -> ServiceResult<()> {
        let main = self.main();
        main.write_part(0, note(payload).as_bytes())?;
        main.write_from(1, payload)?;
        main.remove_from(payload.len().div_ceil(LARGEST))?;
        main.write_part(0, &payload[..LARGEST.min(payload.len())])
    }

    /// The spare copy, if the state's first part is a note that names it.
    fn spare_named_by(&self, first: &[u8]) -> ServiceResult<Option<Vec<u8>>> {
        if !first.starts_with(NOTE.as_bytes()) {
            return Ok(None);
        }
        let payload = self.spare().join(self.spare().part(0)?.unwrap_or_default())?;
        Ok(if note(&payload).as_bytes() == first { Some(payload) } else { None })
    }
}

fn note(payload: &[u8]) -> String {
    format!("{NOTE}{}", hex(md5(payload)))
}

impl Series<'_> {
    fn name(&self, number: usize) -> String {
        if number == 0 { self.name.clone() } else { format!("{}-part-{number}", self.name) }
    }

    fn part(&self, number: usize) -> ServiceResult<Option<Vec<u8>>> {
        Ok(secrets::get(self.api, &self.name(number))?.map(|secret| secret.data))
    }

    /// The first part and those after it. Only a full part has another after it.
    fn join(&self, mut payload: Vec<u8>) -> ServiceResult<Vec<u8>> {
        let mut number = 1;
        while payload.len() == number * LARGEST
            && let Some(part) = self.part(number)?
        {
            payload.extend(part);
            number += 1;
        }
        Ok(payload)
    }

    fn write_part(&self, number: usize, part: &[u8]) -> ServiceResult<()> {
        secrets::update(self.api, &self.name(number), self.labels, part)
    }

    /// Writes this part of the payload and all later ones.
    fn write_from(&self, first: usize, payload: &[u8]) -> ServiceResult<()> {
        for (number, part) in payload.chunks(LARGEST).enumerate().skip(first) {
            self.write_part(number, part)?;
        }
        Ok(())
    }

    /// Fails if one of so many parts would replace another's secret.
    fn check_room(&self, count: usize) -> ServiceResult<()> {
        for name in (1..count).map(|number| self.name(number)) {
            if secrets::get(self.api, &name)?.is_some_and(|secret| !self.owns(&secret)) {
                return Err(Fault::Other(format!(
                    "it needs the secret {name} for a part, and that has another suffix"
                )));
            }
        }
        Ok(())
    }

    /// With another suffix, a secret is the state of a configuration whose suffix ends like the name of a part.
    fn owns(&self, secret: &Secret) -> bool {
        secret.label(SUFFIX_LABEL) == self.labels.get(SUFFIX_LABEL).map(String::as_str)
    }

    /// Removes this part and all later ones. The last goes first, so that there is never a gap.
    fn remove_from(&self, first: usize) -> ServiceResult<()> {
        let mut end = first;
        loop {
            match secrets::get(self.api, &self.name(end)) {
                Ok(Some(secret)) if self.owns(&secret) => end += 1,
                // A role may be held to the state's own secret.
                Ok(_) | Err(Fault::Denied(_)) => break,
                Err(fault) => return Err(fault),
            }
        }
        (first..end).rev().try_for_each(|number| secrets::delete(self.api, &self.name(number)))
    }
}
