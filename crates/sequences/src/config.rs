//! A configuration, and its files. Every value of these types is a valid configuration without cycles.

use std::collections::BTreeMap;

#[derive(Clone, Default, Hash, PartialEq)]
pub(crate) struct Module {
    /// Links to anything but an earlier item are not written.
    pub(crate) items: Vec<Item>,
    /// `moved` and `removed` blocks.
    pub(crate) refactorings: Vec<String>,
}

#[derive(Clone, Hash, PartialEq)]
pub(crate) struct Item {
    /// Stays the same through moves.
    pub(crate) number: u32,
    pub(crate) label: u32,
    pub(crate) repetition: Repetition,
    pub(crate) links: Vec<(Link, u32)>,
    /// Whether it uses what its module is given.
    pub(crate) uses_input: bool,
    pub(crate) kind: Kind,
}

#[derive(Clone, Hash, PartialEq)]
pub(crate) enum Kind {
    Thing(Thing),
    Data,
    Call(Module),
}

#[derive(Clone, Default, Hash, PartialEq)]
pub(crate) struct Thing {
    pub(crate) key: u32,
    pub(crate) value: u32,
    pub(crate) create_before_destroy: bool,
    pub(crate) prevent_destroy: bool,
    pub(crate) ignore_changes: Option<&'static str>,
}

#[derive(Clone, Copy, Hash, PartialEq)]
pub(crate) enum Repetition {
    Once,
    Count(u32),
    ForEach(&'static [&'static str]),
    Enabled(bool),
}

#[derive(Clone, Copy, Hash, PartialEq)]
pub(crate) enum Link {
    Direct,
    /// To the first instance alone.
    First,
    ThroughLocal,
    /// In the argument that forces replacement.
    InKey,
    DependsOn,
    Trigger,
}

impl Module {
    /// This module and those in it, each before its children.
    pub(crate) fn visit(&mut self, visit: &mut impl FnMut(&mut Module)) {
        visit(self);
        for item in &mut self.items {
            if let Kind::Call(module) = &mut item.kind {
                module.visit(visit);
            }
        }
    }

    /// By path. A module's folder is named by its call.
    pub(crate) fn files(&self, folder: &str) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        let mut blocks =
            vec![r#"variable "prefix" { default = "" }"#.into(), r#"variable "in" { default = [] }"#.into()];
        for (index, item) in self.items.iter().enumerate() {
            blocks.push(item.block(&self.items[..index]));
            if let Kind::Call(module) = &item.kind {
                files.extend(module.files(&format!("{folder}m{}/", item.label)));
            }
        }
        // Every other item, so that some things are used by nothing.
        let exported = self.items.iter().filter(|item| item.number % 2 == 0).map(Item::ids);
        blocks.push(format!("output \"ids\" {{ value = {} }}", flattened(exported)));
        blocks.extend(self.refactorings.iter().cloned());
        files.insert(format!("{folder}main.tf"), blocks.join("\n") + "\n");
        files
    }
}

impl Item {
    pub(crate) fn address(&self) -> String {
        match self.kind {
            Kind::Thing(_) => format!("lab_thing.r{}", self.label),
            Kind::Data => format!("data.lab_lookup.d{}", self.label),
            Kind::Call(_) => format!("module.m{}", self.label),
        }
    }

    pub(crate) fn first_instance(&self) -> Option<String> {
        match self.repetition {
            Repetition::Once | Repetition::Enabled(true) => Some(self.address()),
            Repetition::Count(1..) => Some(format!("{}[0]", self.address())),
            Repetition::ForEach([key, ..]) => Some(format!("{}[{key:?}]", self.address())),
            _ => None,
        }
    }

    fn attribute(&self) -> &str {
        if matches!(self.kind, Kind::Call(_)) { "ids" } else { "id" }
    }

    fn ids(&self) -> String {
        let (address, attribute) = (self.address(), self.attribute());
        match self.repetition {
            Repetition::Once => format!("{address}.{attribute}"),
            Repetition::Count(_) | Repetition::Enabled(_) => format!("{address}[*].{attribute}"),
            Repetition::ForEach(_) => format!("[for it in {address} : it.{attribute}]"),
        }
    }

    fn block(&self, earlier: &[Item]) -> String {
        let linked = |wanted: Link| {
            let numbers = self.links.iter().filter(move |(link, _)| *link == wanted);
            numbers.filter_map(|(_, number)| earlier.iter().find(|item| item.number == *number))
        };
        let (label, mut lines, mut lifecycle, mut locals) = (self.label, vec![], vec![], String::new());
        let mut name = format!("${{var.prefix}}n{}", self.number);
        match self.repetition {
            Repetition::Once => {}
            Repetition::Count(count) => {
                lines.push(format!("count = {count}"));
                name += "_${count.index}";
            }
            Repetition::ForEach(keys) => {
                lines.push(format!("for_each = toset({keys:?})"));
                name += "_${each.key}";
            }
            Repetition::Enabled(enabled) => lifecycle.push(format!("enabled = {enabled}")),
        }
        let mut uses: Vec<_> = linked(Link::Direct).map(Item::ids).collect();
        uses.extend(linked(Link::First).filter_map(|it| Some(format!("{}.{}", it.first_instance()?, it.attribute()))));
        uses.extend(self.uses_input.then(|| "var.in".to_owned()));
        if linked(Link::ThroughLocal).next().is_some() {
            locals = format!("locals {{ l{label} = {} }}\n", flattened(linked(Link::ThroughLocal).map(Item::ids)));
            uses.push(format!("local.l{label}"));
        }
        let (header, name_argument, uses_argument) = match &self.kind {
            Kind::Thing(thing) => {
                let key = flattened(linked(Link::InKey).map(Item::ids).chain([format!("\"{}\"", thing.key)]));
                lines.extend([format!("key = join(\",\", {key})"), format!("value = {}", thing.value)]);
                let triggers = linked(Link::Trigger).filter(|it| matches!(it.kind, Kind::Thing(_)));
                lifecycle.extend(list("replace_triggered_by", triggers.filter(|it| it.first_instance().is_some())));
                lifecycle.extend(thing.lifecycle());
                (format!("resource \"lab_thing\" \"r{label}\""), "name", "uses")
            }
            Kind::Data => (format!("data \"lab_lookup\" \"d{label}\""), "name", "uses"),
            Kind::Call(_) => {
                lines.push(format!("source = \"./m{label}\""));
                (format!("module \"m{label}\""), "prefix", "in")
            }
        };
        lines.push(format!("{name_argument} = \"{name}\""));
        lines.extend((!uses.is_empty()).then(|| format!("{uses_argument} = {}", flattened(uses.into_iter()))));
        lines.extend(list("depends_on", linked(Link::DependsOn)));
        lines.extend((!lifecycle.is_empty()).then(|| format!("lifecycle {{\n    {}\n  }}", lifecycle.join("\n    "))));
        format!("{locals}{header} {{\n  {}\n}}", lines.join("\n  "))
    }
}

impl Thing {
    fn lifecycle(&self) -> impl Iterator<Item = String> {
        let settings = [
            self.create_before_destroy.then(|| "create_before_destroy = true".to_owned()),
            self.prevent_destroy.then(|| "prevent_destroy = true".to_owned()),
            self.ignore_changes.map(|what| format!("ignore_changes = {what}")),
        ];
        settings.into_iter().flatten()
    }
}

fn flattened(expressions: impl Iterator<Item = String>) -> String {
    format!("flatten([{}])", expressions.collect::<Vec<_>>().join(", "))
}

fn list<'a>(argument: &str, items: impl Iterator<Item = &'a Item>) -> Option<String> {
    let addresses: Vec<_> = items.map(Item::address).collect();
    (!addresses.is_empty()).then(|| format!("{argument} = [{}]", addresses.join(", ")))
}
