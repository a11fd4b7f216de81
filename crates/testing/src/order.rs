//! Which runs of a file may overlap.

use std::collections::BTreeMap;
use std::ops::Range;

use tempeh_addr::Name;
use tempeh_config::testing::{TestFile, TestModule, TestRun};
use tempeh_syntax::{Body, Expr};

use crate::variables::names_under;

/// The positions of the runs, in groups that follow each other: neighbours that are parallel, or one run that is not.
pub(crate) fn groups(file: &TestFile) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    file.runs.chunk_by(|left, right| left.is_parallel && right.is_parallel).map(move |group| {
        end += group.len();
        end - group.len()..end
    })
}

/// For each run of a group, the earlier ones of that group whose state or outputs it may use.
pub(crate) fn awaited(file: &TestFile, group: &[TestRun]) -> Vec<Vec<usize>> {
    let mut shared: Vec<&Expr> = file.variables.values().collect();
    for provider in file.providers.values() {
        shared.extend(&provider.for_each);
        add_expressions(&provider.body, &mut shared);
    }
    let named_by_file: Vec<Name> = shared.into_iter().flat_map(|expr| names_under("run", expr)).collect();

    let mut by_name = BTreeMap::new();
    let mut by_state = BTreeMap::new();
    let mut all = Vec::new();
    for (position, run) in group.iter().enumerate() {
        let asserted = run.asserts.iter().flat_map(|assert| [&assert.test, &assert.message]);
        let named = run.variables.values().chain(asserted).flat_map(|expr| names_under("run", expr));
        let named = named.chain(named_by_file.iter().cloned());
        let mut awaited: Vec<usize> = named.filter_map(|name| by_name.get(&name).copied()).collect();
        awaited.extend(by_state.insert(state_key(run), position));
        by_name.insert(run.name.clone(), position);
        all.push(awaited);
    }
    all
}

/// Runs with the same key share a state. A module's is its source, and that of the module under test is empty.
pub(crate) fn state_key(run: &TestRun) -> String {
    match (&run.state_key, &run.module) {
        (Some(key), _) => key.clone(),
        (None, Some(TestModule { source, version: Some(version), .. })) => format!("{source} {version}"),
        (None, Some(TestModule { source, .. })) => source.clone(),
        (None, None) => String::new(),
    }
}

fn add_expressions<'a>(body: &'a Body, found: &mut Vec<&'a Expr>) {
    found.extend(body.attributes.iter().map(|attribute| &attribute.expr));
    for block in &body.blocks {
        add_expressions(&block.body, found);
    }
}
