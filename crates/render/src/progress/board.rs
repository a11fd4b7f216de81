//! The lines that stay at the foot of a terminal during an apply: a bar, what runs, and what waits for it.

use std::fmt::Write;
use std::time::Instant;

use rustc_hash::FxHashMap;
use tempeh_plan::{Action, Drawing, NodeKind};
use tempeh_state::ObjectAddr;

use super::Running;
use super::words::{Activity, duration};
use crate::{Ink, Style};

const BAR_WIDTH: usize = 30;
/// How many running operations get a line.
const SHOWN: usize = 8;

pub(super) struct Board {
    style: Style,
    pub(super) finished: usize,
    total: usize,
    /// By the name of an operation: those that wait directly for it.
    waiters: FxHashMap<String, Vec<String>>,
    /// How many of its lines are on the screen.
    height: usize,
}

impl Board {
    pub(super) fn new(total: usize, schedule: &Drawing, style: Style) -> Self {
        let mut waiters: FxHashMap<String, Vec<String>> = FxHashMap::default();
        for edge in schedule.edges.iter().filter(|edge| schedule.nodes[edge.node].1 == NodeKind::Resource) {
            waiters
                .entry(schedule.nodes[edge.waits_for].0.clone())
                .or_default()
                .push(schedule.nodes[edge.node].0.clone());
        }
        Self { style, finished: 0, total, waiters, height: 0 }
    }

    /// The text that takes it off the screen.
    pub(super) fn erase(&mut self) -> String {
        match std::mem::take(&mut self.height) {
            0 => String::new(),
            height => format!("\x1b[{height}A\x1b[J"),
        }
    }

    pub(super) fn draw(&mut self, out: &mut String, running: &FxHashMap<ObjectAddr, Running>, now: Instant) {
        let (done, total) = (self.finished.min(self.total), self.total.max(1));
        let filled = done * BAR_WIDTH / total;
        let waiting = total.saturating_sub(done + running.len());
        let bar = format!("[{}{}]", "=".repeat(filled), " ".repeat(BAR_WIDTH - filled));
        let mut lines =
            vec![(Ink::Bold, format!("{bar} {done}/{total} done, {} running, {waiting} waiting", running.len()))];
        let mut oldest: Vec<_> = running.iter().collect();
        oldest.sort_by_key(|(addr, running)| (running.started, *addr));
        for (addr, running) in oldest.into_iter().take(SHOWN) {
            let elapsed = duration(now.saturating_duration_since(running.started));
            lines.push((Ink::Cyan, format!("  {elapsed:>5} {} {addr}", running.activity.words().ongoing)));
            lines.extend(self.waiting_for(addr, running.activity).map(|line| (Ink::Gray, line)));
        }
        self.height = lines.len();
        for (ink, line) in lines {
            // With wrapping off, each line takes one row, whatever the width of the terminal or its characters.
            let _ = writeln!(out, "\x1b[?7l{}\x1b[?7h", self.style.paint(ink, &line));
        }
    }

    fn waiting_for(&self, addr: &ObjectAddr, activity: Activity) -> Option<String> {
        let is_destroy = matches!(activity, Activity::Change(Action::Delete));
        let waiters = self.waiters.get(&format!("{addr}{}", if is_destroy { " (destroy)" } else { "" }))?;
        let more = if waiters.len() > 1 { format!(" and {} more", waiters.len() - 1) } else { String::new() };
        Some(format!("        holds up {}{more}", waiters.first()?))
    }
}
