//! Joining the explanations of several roots' plans, so that a chain of causes goes on where it leaves a root.

use std::collections::{BTreeMap, HashMap};

use tempeh_addr::Name;
use tempeh_plan::{Explanations, Link, LinkId};

use crate::Root;
use crate::discover::place_from_top;

/// The links of all the roots that have been added.
#[derive(Default)]
pub struct Chains {
    pub links: Vec<Link>,
    /// By the root's name: the link that states each change of an output.
    outputs: HashMap<String, BTreeMap<Name, LinkId>>,
}

impl Chains {
    /// Takes the links of a root, after those of the roots that it follows. What is returned has none of its own: its ids
    /// are positions in [`Self::links`].
    pub fn add(&mut self, root: &Root, mut explanations: Explanations) -> Explanations {
        let offset = self.links.len();
        for mut link in std::mem::take(&mut explanations.links) {
            link.causes.iter_mut().chain(&mut link.lesser_causes).for_each(|cause| *cause += offset);
            link.place = link.place.map(|place| place_from_top(root, &place));
            self.links.push(link);
        }
        for crossing in std::mem::take(&mut explanations.crossings) {
            let change = self.outputs.get(&crossing.root).and_then(|outputs| outputs.get(&crossing.output));
            // The crossing says already that the output changes.
            if let Some(Link { causes, lesser_causes, .. }) = change.map(|&change| self.links[change].clone()) {
                let link = &mut self.links[offset + crossing.link];
                (link.causes, link.lesser_causes) = (causes, lesser_causes);
            }
        }
        let subjects = explanations.subjects.iter_mut().map(|(link, _)| link);
        for link in explanations.changes.values_mut().chain(explanations.outputs.values_mut()).chain(subjects) {
            *link += offset;
        }
        self.outputs.insert(root.name(), explanations.outputs.clone());
        explanations
    }
}
