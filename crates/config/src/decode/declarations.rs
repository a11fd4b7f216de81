//! A module's top-level blocks, with its override files merged in.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tempeh_syntax::{Block, Body, Diagnostic, Diagnostics, Name};

/// Each top-level block type, with its number of labels.
const KINDS: [(&str, usize); 13] = [
    ("terraform", 0),
    ("provider", 1),
    ("variable", 1),
    ("locals", 0),
    ("output", 1),
    ("module", 1),
    ("resource", 2),
    ("data", 2),
    ("ephemeral", 2),
    ("check", 1),
    ("moved", 0),
    ("removed", 0),
    ("import", 0),
];

/// What an override block and its base have in common: the type, the labels and a provider's alias.
type Identity = Vec<Name>;

#[derive(Default)]
pub(crate) struct Declarations {
    pub(super) blocks: Vec<Block>,
}

impl Declarations {
    pub(crate) fn add_file(&mut self, body: &Body, diagnostics: &mut Diagnostics) {
        self.blocks.append(&mut top_level(body, diagnostics));
    }

    pub(crate) fn apply_overrides(&mut self, files: &[Body], diagnostics: &mut Diagnostics) {
        if files.is_empty() {
            return;
        }
        let mut index: FxHashMap<Identity, usize> = FxHashMap::default();
        for (position, block) in self.blocks.iter().enumerate() {
            index.extend(identities(block).into_iter().map(|identity| (identity, position)));
        }
        let overrides: Vec<_> = files.iter().flat_map(|file| top_level(file, diagnostics)).collect();
        for over in overrides {
            refuse_unmergeable(&over, diagnostics);
            match over.kind.as_str() {
                "terraform" => self.override_settings(over),
                "check" | "moved" | "removed" | "import" => {}
                _ => self.override_named(&over, &mut index, diagnostics),
            }
        }
    }

    fn override_named(&mut self, over: &Block, index: &mut FxHashMap<Identity, usize>, diagnostics: &mut Diagnostics) {
        for (nth, identity) in identities(over).into_iter().enumerate() {
            // Each local value is overridden by itself, in whichever block declared it.
            let local = over.body.attributes.get(nth).filter(|_| over.kind == "locals");
            if let Some(&position) = index.get(&identity) {
                let only = local.map(|local| Body { attributes: vec![local.clone()], ..Body::empty(over.body.span) });
                let base = &mut self.blocks[position].body;
                *base = Arc::new(merge(base, only.as_ref().unwrap_or(&over.body)));
            } else if over.kind == "provider" && identity.len() == 2 {
                // A default provider configuration exists without being declared.
                index.insert(identity, self.blocks.len());
                self.blocks.push(over.clone());
            } else {
                let detail = format!("No other file declares {}, so there is nothing to override.", identity.join("."));
                let span = local.map_or(over.header_span, |local| local.name_span);
                diagnostics.push(Diagnostic::error("Missing base for override", detail).at(span));
            }
        }
    }

    /// Takes from the `terraform` blocks whatever this one sets again, and adds it beside them.
    fn override_settings(&mut self, mut over: Block) {
        let mut ignored = Diagnostics::new();
        let sets = |kind: &str| over.body.attribute(kind).is_some() || over.body.blocks.iter().any(|b| b.kind == kind);
        let sets_store = sets("backend") || sets("cloud");
        let replaced = |kind: &str| if matches!(kind, "backend" | "cloud") { sets_store } else { sets(kind) };
        let mut merged = over.body.as_ref().clone();
        for base in self.blocks.iter_mut().filter(|block| block.kind == "terraform") {
            for kind in ["required_providers", "encryption"].into_iter().filter(|kind| sets(kind)) {
                merge_nested(&mut merged, &base.body, &over.body, kind, &mut ignored);
            }
            let body = Arc::make_mut(&mut base.body);
            body.attributes.retain(|attribute| !replaced(&attribute.name));
            body.blocks.retain(|block| !replaced(&block.kind));
        }
        over.body = Arc::new(merged);
        self.blocks.push(over);
    }
}

fn top_level(body: &Body, diagnostics: &mut Diagnostics) -> Vec<Block> {
    let mut reader = body.reader();
    let blocks = KINDS.iter().flat_map(|&(kind, labels)| reader.blocks(kind, labels)).collect();
    reader.finish(diagnostics);
    blocks
}

fn identities(block: &Block) -> Vec<Identity> {
    if block.kind == "locals" {
        return block.body.attributes.iter().map(|local| vec!["local".into(), local.name.clone()]).collect();
    }
    let alias = block.body.attribute("alias").filter(|_| block.kind == "provider");
    let labels = block.labels.iter().map(|label| &label.name).chain(alias.and_then(|alias| alias.expr.as_string()));
    vec![[&block.kind].into_iter().chain(labels).cloned().collect()]
}

/// `lifecycle` merges argument by argument, unlike other nested blocks.
fn merge(base: &Body, over: &Body) -> Body {
    let mut merged = base.overridden_by(over);
    merge_nested(&mut merged, base, over, "lifecycle", &mut Diagnostics::new());
    merged
}

/// Puts into `merged` the merge of the two bodies' blocks of one kind, if both have one.
fn merge_nested(merged: &mut Body, base: &Body, over: &Body, kind: &str, diagnostics: &mut Diagnostics) {
    if let ([base], [over]) = (&base.blocks_of(kind, 0, diagnostics)[..], &over.blocks_of(kind, 0, diagnostics)[..]) {
        merged.attributes.retain(|attribute| attribute.name != kind);
        merged.blocks.retain(|block| block.kind != kind);
        merged.blocks.push(Block { body: Arc::new(base.body.overridden_by(&over.body)), ..base.clone() });
    }
}

fn refuse_unmergeable(over: &Block, diagnostics: &mut Diagnostics) {
    let mut refuse = |what: &str, span| {
        let detail = format!("Only an ordinary file may hold {what}.");
        diagnostics.push(Diagnostic::error("Unsupported override", detail).at(span));
    };
    if matches!(over.kind.as_str(), "check" | "moved" | "removed" | "import") {
        refuse(&format!("a {} block", over.kind), over.header_span);
    }
    if let Some(depends_on) = over.body.attribute("depends_on").filter(|_| over.kind != "locals")
        && let Some(first) = depends_on.expr.as_list().unwrap_or_default().first()
    {
        refuse("depends_on", first.span);
    }
    let lifecycles = over.body.blocks.iter().filter(|block| block.kind == "lifecycle");
    for block in over.body.blocks.iter().chain(lifecycles.flat_map(|lifecycle| &lifecycle.body.blocks)) {
        let is_validation = over.kind == "variable" && block.kind == "validation";
        if is_validation || matches!(block.kind.as_str(), "precondition" | "postcondition") {
            refuse(&format!("a {} block", block.kind), block.header_span);
        }
    }
}
