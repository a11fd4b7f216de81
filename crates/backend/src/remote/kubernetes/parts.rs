//! A compressed state in as many secrets as it takes: `NAME`, `NAME-part-1` and so on, as Terraform lays them out.
//!
//! Several secrets cannot be written in one step. So such a state is first written to spare secrets, which are removed
//! when it is in place. A reader who finds the state torn takes the spare copy, if that starts as the state does.

use std::time::Duration;

use super::api::Api;
use super::secrets::{self, LARGEST, Labels};
use super::{STATE_LABEL, SUFFIX_LABEL};
use crate::remote::{Fault, ServiceResult, gzip};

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
            if let Some(snapshot) = self.spare_starting_with(&first)?.as_deref().and_then(gzip::decompress) {
                return Ok(Some(Found { snapshot, is_torn: true }));
            }
            std::thread::sleep(READ_PAUSE);
        }
        Err(Fault::other("its compressed data is damaged, or a part of it is missing"))
    }

    pub(super) fn write(&self, snapshot: &[u8]) -> ServiceResult<()> {
        let payload = gzip::compress(snapshot)?;
        if payload.len() > LARGEST {
            self.finish_earlier_write()?;
            self.spare().write(&payload)?;
        }
        self.main().write(&payload)?;
        self.main().remove_from(payload.len().div_ceil(LARGEST))?;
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

    /// The spare copy may be the only whole one, and is about to be replaced.
    fn finish_earlier_write(&self) -> ServiceResult<()> {
        let first = self.main().part(0)?.unwrap_or_default();
        match self.spare_starting_with(&first)? {
            Some(payload) if gzip::decompress(&payload).is_some() => self.main().write(&payload),
            _ => Ok(()),
        }
    }

    fn spare_starting_with(&self, first: &[u8]) -> ServiceResult<Option<Vec<u8>>> {
        match self.spare().part(0) {
            Ok(Some(part)) if part == first => self.spare().join(part).map(Some),
            Ok(_) | Err(Fault::Denied(_)) => Ok(None),
            Err(fault) => Err(fault),
        }
    }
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

    fn write(&self, payload: &[u8]) -> ServiceResult<()> {
        for (number, part) in payload.chunks(LARGEST).enumerate() {
            secrets::update(self.api, &self.name(number), self.labels, part)?;
        }
        Ok(())
    }

    /// Removes this part and all later ones. The last goes first, so that there is never a gap.
    fn remove_from(&self, first: usize) -> ServiceResult<()> {
        let suffix = self.labels.get(SUFFIX_LABEL).map(String::as_str);
        let mut end = first;
        loop {
            match secrets::get(self.api, &self.name(end)) {
                // With another suffix, it is the state of a configuration whose suffix ends like the name of a part.
                Ok(Some(secret)) if secret.label(SUFFIX_LABEL) == suffix => end += 1,
                // A role may be held to the state's own secret.
                Ok(_) | Err(Fault::Denied(_)) => break,
                Err(fault) => return Err(fault),
            }
        }
        (first..end).rev().try_for_each(|number| secrets::delete(self.api, &self.name(number)))
    }
}
