//! Making a failing sequence small.

use std::collections::BTreeSet;
use std::io;

use crate::Verdict;
use crate::config::{Item, Kind, Repetition};
use crate::generate::Step;

type Simplification = Box<dyn Fn(&mut Vec<Step>)>;

/// Tries each simplification once, the boldest first, and keeps those under which something still fails.
pub(crate) fn smallest(
    mut steps: Vec<Step>,
    mut finding: String,
    test: impl Fn(&[Step]) -> io::Result<Verdict>,
) -> io::Result<String> {
    for simplify in simplifications(&mut steps) {
        let mut simpler = steps.clone();
        simplify(&mut simpler);
        if simpler != steps
            && let Verdict::Failed(found) = test(&simpler)?
        {
            (steps, finding) = (simpler, found);
        }
    }
    Ok(finding)
}

fn simplifications(steps: &mut [Step]) -> Vec<Simplification> {
    let mut numbers = BTreeSet::new();
    for step in &mut *steps {
        step.config.visit(&mut |module| numbers.extend(module.items.iter().map(|item| item.number)));
    }
    let mut all: Vec<Simplification> = Vec::new();
    for index in (0..steps.len()).rev() {
        all.push(Box::new(move |steps| drop(steps.remove(index))));
    }
    for &number in numbers.iter().rev() {
        all.push(each_step(move |step| step.config.visit(&mut |it| it.items.retain(|item| item.number != number))));
    }
    all.push(each_step(|step| step.flags.clear()));
    all.push(each_step(|step| step.drift = None));
    all.push(each_step(|step| step.fault = None));
    all.push(each_step(|step| step.config.visit(&mut |module| module.refactorings.clear())));
    let plainer: [fn(&mut Item); 3] = [
        |item| item.repetition = Repetition::Once,
        |item| item.links.clear(),
        |item| {
            if let Kind::Thing(thing) = &mut item.kind {
                (thing.create_before_destroy, thing.prevent_destroy, thing.ignore_changes) = (false, false, None);
            }
        },
    ];
    for (number, change) in numbers.into_iter().flat_map(|number| plainer.map(|change| (number, change))) {
        all.push(each_step(move |step| {
            step.config.visit(&mut |it| it.items.iter_mut().filter(|item| item.number == number).for_each(change));
        }));
    }
    all
}

fn each_step(change: impl Fn(&mut Step) + 'static) -> Simplification {
    Box::new(move |steps| steps.iter_mut().for_each(&change))
}
