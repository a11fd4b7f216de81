//! Credentials that expire, as they may in the middle of a long apply.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::Failure;

/// How long before its end a credential is renewed, unless that is over half of its life.
const MARGIN: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub struct Expiring<T> {
    pub value: T,
    pub until: Option<SystemTime>,
}

pub(crate) type Token = Expiring<String>;

pub struct Cache<T>(Mutex<Option<Entry<T>>>);

struct Entry<T> {
    credential: Expiring<T>,
    renewal: Option<SystemTime>,
}

impl<T> Expiring<T> {
    pub fn lasting(value: T) -> Self {
        Self { value, until: None }
    }
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Cache<T> {
    /// If a renewal fails, the old credential serves until it expires.
    pub fn get(&self, fetch: impl FnOnce() -> Result<Expiring<T>, Failure>) -> Result<T, Failure> {
        let is_ahead = |time: Option<SystemTime>| time.is_none_or(|time| SystemTime::now() < time);
        let mut cached = self.0.lock();
        if let Some(fresh) = cached.as_ref().filter(|old| is_ahead(old.renewal)) {
            return Ok(fresh.credential.value.clone());
        }
        let explain = |problem| format!("there are no usable credentials: {problem}");
        match (fetch(), cached.as_ref().filter(|old| is_ahead(old.credential.until))) {
            (Ok(credential), _) => {
                let renewal = credential.until.map(renewal);
                Ok(cached.insert(Entry { credential, renewal }).credential.value.clone())
            }
            (Err(_), Some(old)) => Ok(old.credential.value.clone()),
            (Err(Failure::Unavailable(problem)), None) => Err(Failure::Unavailable(explain(problem))),
            // Not `Denied`, which is about what was asked for with the credentials.
            (Err(Failure::Denied(problem) | Failure::Other(problem)), None) => Err(Failure::Other(explain(problem))),
        }
    }
}

fn renewal(end: SystemTime) -> SystemTime {
    let life = end.duration_since(SystemTime::now()).unwrap_or_default();
    end - MARGIN.min(life / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ending(value: u8, until: SystemTime) -> impl FnOnce() -> Result<Expiring<u8>, Failure> {
        move || Ok(Expiring { value, until: Some(until) })
    }

    #[test]
    fn a_short_lived_credential_is_kept_and_an_expired_one_is_not() {
        let (cache, soon) = (Cache::default(), SystemTime::now() + Duration::from_mins(4));
        assert_eq!(cache.get(ending(1, SystemTime::UNIX_EPOCH)).unwrap(), 1);
        assert!(cache.get(|| Err(Failure::other("away"))).is_err());
        assert_eq!(cache.get(ending(2, soon)).unwrap(), 2);
        assert_eq!(cache.get(ending(3, soon)).unwrap(), 2);
    }
}
