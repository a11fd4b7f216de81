//! Where a run's time went.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempeh_config::addr::ProviderSource;

use crate::dag::Dag;

/// Collects the times of a command's walks. Displays as a short summary.
pub struct Profile {
    start: Instant,
    walks: Mutex<Vec<WalkTimes>>,
    provider_work: Mutex<Vec<(ProviderSource, Interval)>>,
}

#[derive(Clone)]
struct Interval {
    name: String,
    start: Instant,
    end: Instant,
}

struct WalkTimes {
    whole: Interval,
    /// The chain of steps, each released by the one before, that ended last.
    critical_path: Vec<Interval>,
}

/// Records, when dropped, how long a provider was busy with something.
pub(crate) struct Stopwatch<'a> {
    profile: &'a Profile,
    provider: ProviderSource,
    name: String,
    start: Instant,
}

impl Default for Profile {
    fn default() -> Self {
        Self { start: Instant::now(), walks: Mutex::default(), provider_work: Mutex::default() }
    }
}

impl Profile {
    pub(crate) fn time(&self, provider: &ProviderSource, name: &dyn fmt::Display) -> Stopwatch<'_> {
        Stopwatch { profile: self, provider: provider.clone(), name: name.to_string(), start: Instant::now() }
    }

    /// `times` has the start and end of each step that ran.
    pub(crate) fn add_walk(
        &self,
        title: &str,
        dag: &Dag,
        times: &[Option<(Instant, Instant)>],
        name: &dyn Fn(usize) -> Option<String>,
    ) {
        let Some(start) = times.iter().flatten().map(|(start, _)| *start).min() else { return };
        let last_of =
            |steps: &mut dyn Iterator<Item = usize>| steps.filter_map(|step| Some((times[step]?.1, step))).max();
        let chain = std::iter::successors(last_of(&mut (0..dag.len())), |(_, step)| {
            last_of(&mut dag.waits_for(*step).iter().copied())
        });
        let interval = |(end, step): (Instant, usize)| Some(Interval { name: name(step)?, start: times[step]?.0, end });
        let mut critical_path: Vec<_> = chain.filter_map(interval).collect();
        critical_path.reverse();
        self.walks
            .lock()
            .push(WalkTimes { whole: Interval { name: title.into(), start, end: Instant::now() }, critical_path });
    }

    /// The trace-event JSON that Perfetto opens. Each provider is a process, with a track for each concurrent operation.
    pub fn to_trace(&self) -> String {
        let micros = |from: Instant, to: Instant| to.saturating_duration_since(from).as_secs_f64() * 1e6;
        let slice = |process: usize, track: usize, it: &Interval| {
            let (ts, dur) = (micros(self.start, it.start), micros(it.start, it.end));
            serde_json::json!({"ph": "X", "pid": process, "tid": track, "name": it.name, "ts": ts, "dur": dur})
        };
        let title = |process: usize, name: &str| serde_json::json!({"ph": "M", "pid": process, "name": "process_name", "args": {"name": name}});
        let mut events = vec![title(1, "walks and their critical paths")];
        for walk in self.walks.lock().iter() {
            events.extend([&walk.whole].into_iter().chain(&walk.critical_path).map(|interval| slice(1, 1, interval)));
        }
        for ((provider, work), process) in self.by_provider().into_iter().zip(2..) {
            events.push(title(process, &provider.short()));
            let mut busy_until: Vec<Instant> = Vec::new();
            for interval in work {
                let track = busy_until.iter().position(|&end| end <= interval.start).unwrap_or(busy_until.len());
                busy_until.resize(busy_until.len().max(track + 1), interval.end);
                busy_until[track] = interval.end;
                events.push(slice(process, track + 1, &interval));
            }
        }
        serde_json::json!({"traceEvents": events, "displayTimeUnit": "ms"}).to_string()
    }

    fn by_provider(&self) -> BTreeMap<ProviderSource, Vec<Interval>> {
        let mut providers: BTreeMap<_, Vec<Interval>> = BTreeMap::new();
        for (provider, interval) in self.provider_work.lock().iter() {
            providers.entry(provider.clone()).or_default().push(interval.clone());
        }
        for work in providers.values_mut() {
            work.sort_by_key(|interval| interval.start);
        }
        providers
    }
}

impl Interval {
    fn length(&self) -> Duration {
        self.end.saturating_duration_since(self.start)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        writeln!(f, "Profile: {:.3}s in all.", self.start.elapsed().as_secs_f64())?;
        for WalkTimes { whole, critical_path } in self.walks.lock().iter() {
            writeln!(
                f,
                "  {} took {:.3}s. The longest steps on its critical path:",
                whole.name,
                whole.length().as_secs_f64()
            )?;
            let mut longest: Vec<_> = critical_path.iter().collect();
            longest.sort_by_key(|step| std::cmp::Reverse(step.length()));
            longest.truncate(SHOWN);
            longest.sort_by_key(|step| step.start);
            longest
                .iter()
                .try_for_each(|step| writeln!(f, "    {:8.3}s  {}", step.length().as_secs_f64(), step.name))?;
        }
        for (provider, work) in self.by_provider() {
            let total: Duration = work.iter().map(Interval::length).sum();
            writeln!(
                f,
                "  {} worked for {:.3}s, summed over {} operations.",
                provider.short(),
                total.as_secs_f64(),
                work.len()
            )?;
        }
        Ok(())
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let interval = Interval { name: std::mem::take(&mut self.name), start: self.start, end: Instant::now() };
        self.profile.provider_work.lock().push((self.provider.clone(), interval));
    }
}
