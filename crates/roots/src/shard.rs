//! Dividing roots among machines that do not talk to each other.
//!
//! Each machine must come to the same division, or a root would be left out. So it rests only on the repository's files,
//! and not on which roots a machine has initialised.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};
use tempeh_syntax::Diagnostic;

use crate::roots::{Links, in_order, nearest_kept, renumbered, reversed};
use crate::select::Chosen;
use crate::{Repository, RootId, settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub number: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err(format!("-shard takes K/N, with K from 1 to N, not {text:?}.")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl Repository {
    /// One shard's part of the chosen roots. With `needs_followers`, each root that follows one of them must be in it.
    pub(crate) fn share_of(&self, shard: Shard, chosen: &Chosen, needs_followers: bool) -> Result<Chosen, Diagnostic> {
        let mut groups = linked_groups(&self.upstream_in_files, chosen);
        // Ids are no tie-break, since their order follows the links that `init` has revealed.
        groups.sort_by_cached_key(|group| (Reverse(group.len()), group.iter().map(|&id| self.roots[id].name()).min()));
        let mut loads: BTreeSet<(usize, usize)> =
            (1..=shard.count.min(groups.len())).map(|number| (0, number)).collect();
        let mut is_ours: Chosen = chosen.iter().map(|_| false).collect();
        for group in groups {
            let Some((load, number)) = loads.pop_first() else { break };
            loads.insert((load + group.len(), number));
            for id in group {
                is_ours[id] = number == shard.number;
            }
        }
        for id in self.roots.ids() {
            let is_parted = |first: &&RootId| {
                is_ours[id] != is_ours[**first]
                    && chosen[**first]
                    && (chosen[id] || needs_followers && !self.has_file_link(id, **first))
            };
            if let Some(&first) = self.roots.upstream(id).iter().find(is_parted) {
                return Err(self.parted(id, first));
            }
        }
        Ok(is_ours)
    }

    fn has_file_link(&self, id: RootId, first: RootId) -> bool {
        self.upstream_in_files[id].binary_search(&first).is_ok()
    }

    fn parted(&self, id: RootId, first: RootId) -> Diagnostic {
        let (root, first) = (&self.roots[id], self.roots[first].name());
        let detail = format!(
            "{} reads {first}, which shows only after init, so other machines cannot know it. Add this to {}:\n  \
             [[root]]\n  path = {:?}\n  after = [{first:?}]",
            root.name(),
            settings::FILE,
            root.folder
        );
        Diagnostic::error("Linked roots are in different shards", detail)
    }
}

/// The chosen roots, in groups between which there is no order.
fn linked_groups(upstream: &Links, chosen: &Chosen) -> Vec<Vec<RootId>> {
    // These links may run against the order of the ids. If they form a cycle, they are followed as far as they do not.
    let order = in_order(upstream).unwrap_or_else(|_| upstream.indices().collect());
    let is_chosen = |position: RootId| chosen[order[position.index()]];
    let mut nearest = nearest_kept(&renumbered(upstream, &order), is_chosen);
    for position in nearest.indices().filter(|&position| !is_chosen(position)) {
        nearest[position].clear();
    }
    let followers = reversed(&nearest);
    let mut is_placed: IndexVec<RootId, bool> = nearest.indices().map(|position| !is_chosen(position)).collect();
    let mut groups = Vec::new();
    for start in nearest.indices() {
        let (mut group, mut pending) = (Vec::new(), vec![start]);
        while let Some(position) = pending.pop() {
            if !std::mem::replace(&mut is_placed[position], true) {
                group.push(order[position.index()]);
                pending.extend(nearest[position].iter().chain(&followers[position]));
            }
        }
        if !group.is_empty() {
            groups.push(group);
        }
    }
    groups
}
