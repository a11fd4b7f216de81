//! The file's field `tempeh_concealed`, which says what is to be hidden from view although it is not sensitive.
//!
//! It stands apart from the objects and outputs that it is about, which are stored exactly as the peers store them. The
//! peers ignore it, and drop it when they write. It is left out when nothing is concealed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempeh_addr::Name;
use tempeh_value::{Marks, Path, Step};

use super::layout::{JsonObject, Written, write_list};
use crate::{DeposedKey, FormatError, ObjectAddr, State};

/// It has either an `address` or an `output`.
#[derive(Deserialize)]
pub(super) struct ConcealedFields {
    address: Option<String>,
    deposed: Option<Name>,
    output: Option<Name>,
    paths: Vec<Vec<PlainStep>>,
}

/// A step of a path such as `["rules", 0, "token"]`.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum PlainStep {
    Name(Name),
    Position(i64),
}

enum Entry<'a> {
    Object(ObjectAddr, &'a [Path]),
    Output(&'a Name, Vec<Path>),
}

/// An entry whose object or output is gone, as after an edit by hand, has nothing left to hide.
pub(super) fn read(entries: Vec<ConcealedFields>, state: &mut State) -> Result<(), FormatError> {
    for entry in entries {
        let paths = read_paths(entry.paths);
        if let Some(output) = entry.output.and_then(|name| state.outputs.get_mut(&name)) {
            output.value = output.value.mark_each(&paths, Marks::CONCEALED);
        }
        if let Some(address) = entry.address {
            let addr = ObjectAddr { instance: address.parse()?, deposed: entry.deposed.map(DeposedKey) };
            if let Some(object) = state.object_mut(&addr) {
                Arc::make_mut(object).concealed_paths = paths;
            }
        }
    }
    Ok(())
}

/// An encoded state whose last field is this one, without it.
pub(super) fn without(content: &[u8]) -> Option<Vec<u8>> {
    let start = memchr::memmem::rfind(content, br#","tempeh_concealed":["#)?;
    Some([&content[..start], b"}\n"].concat())
}

pub(super) fn write(state: &State, file: &mut JsonObject<'_>) -> Written {
    let entries = entries(state);
    if entries.is_empty() {
        return Ok(());
    }
    write_list(file.key("tempeh_concealed"), &entries, |out, entry| {
        let mut fields = JsonObject::open(out);
        match entry {
            Entry::Object(addr, paths) => {
                fields.address(addr);
                write_paths(fields.key("paths"), paths)
            }
            Entry::Output(name, paths) => {
                fields.string("output", name);
                write_paths(fields.key("paths"), paths)
            }
        }
    })
}

fn entries(state: &State) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    for (resource_addr, resource) in &state.resources {
        for (key, instance) in &resource.instances {
            for (deposed, object) in instance.objects().filter(|(_, object)| !object.concealed_paths.is_empty()) {
                let addr = ObjectAddr { instance: resource_addr.instance(key.clone()), deposed: deposed.cloned() };
                entries.push(Entry::Object(addr, &object.concealed_paths));
            }
        }
    }
    for (name, output) in state.outputs.iter().filter(|(_, output)| output.value.deep_marks().is_concealed()) {
        entries.push(Entry::Output(name, output.value.paths_with(Marks::CONCEALED)));
    }
    entries
}

pub(super) fn read_paths(paths: Vec<Vec<PlainStep>>) -> Vec<Path> {
    let step = |step| match step {
        PlainStep::Name(name) => Step::Attr(name),
        PlainStep::Position(position) => Step::index(position),
    };
    paths.into_iter().map(|steps| steps.into_iter().map(step).collect()).collect()
}

/// A path ends before a step that is neither a name nor a position, and so hides all that is below it.
pub(crate) fn write_paths(out: &mut Vec<u8>, paths: &[Path]) -> Written {
    let plain = |step: &Step| match step {
        Step::Attr(name) => Some(PlainStep::Name(name.clone())),
        Step::Index(key) => match key.as_str() {
            Some(name) => Some(PlainStep::Name(name.into())),
            None => key.as_number()?.as_i64().map(PlainStep::Position),
        },
    };
    write_list(out, paths, |out, path| {
        let steps: Vec<_> = path.steps().iter().map_while(plain).collect();
        Ok(serde_json::to_writer(out, &steps)?)
    })
}
