//! Reading a body whose arguments and blocks are known in advance.

use smallvec::SmallVec;

use crate::{Attribute, Block, Body, Diagnostic, Diagnostics, did_you_mean};

/// Takes a body's items by name. End with [`finish`](Self::finish) or [`remainder`](Self::remainder), which hand over
/// the problems met on the way.
#[must_use]
pub struct BodyReader<'a> {
    body: &'a Body,
    attribute_names: SmallVec<[&'a str; 8]>,
    block_kinds: SmallVec<[&'a str; 8]>,
    /// Most bodies have none, and are asked for many kinds.
    may_have_blocks: bool,
    diagnostics: Diagnostics,
}

impl Body {
    pub fn reader(&self) -> BodyReader<'_> {
        BodyReader {
            body: self,
            attribute_names: SmallVec::new(),
            block_kinds: SmallVec::new(),
            may_have_blocks: !self.blocks.is_empty() || self.attributes.iter().any(|attribute| attribute.from_json),
            diagnostics: Diagnostics::new(),
        }
    }
}

impl<'a> BodyReader<'a> {
    #[inline]
    pub fn attribute(&mut self, name: &'a str) -> Option<&'a Attribute> {
        self.attribute_names.push(name);
        let mut namesakes = self.body.attributes.iter().filter(|attribute| attribute.name == name);
        let first = namesakes.next()?;
        if first.from_json {
            self.diagnostics.extend(namesakes.map(Attribute::duplicate));
        }
        Some(first)
    }

    /// Reports the attribute if it is absent.
    pub fn required(&mut self, name: &'a str) -> Option<&'a Attribute> {
        let attribute = self.attribute(name);
        if attribute.is_none() {
            self.diagnostics.push(self.body.missing_argument(name));
        }
        attribute
    }

    /// Each block returned has exactly `label_count` labels.
    #[inline]
    pub fn blocks(&mut self, kind: &'a str, label_count: usize) -> Vec<Block> {
        self.block_kinds.push(kind);
        if self.may_have_blocks { self.body.blocks_of(kind, label_count, &mut self.diagnostics) } else { Vec::new() }
    }

    /// A block without labels that may appear once.
    #[inline]
    pub fn block(&mut self, kind: &'a str) -> Option<Block> {
        let mut blocks = self.blocks(kind, 0).into_iter();
        let first = blocks.next()?;
        self.diagnostics.extend(blocks.map(|extra| {
            let detail = format!("Only one {kind} block is allowed here.");
            Diagnostic::error(format!("Duplicate {kind} block"), detail).at(extra.header_span)
        }));
        Some(first)
    }

    /// Reports whatever was not taken.
    pub fn finish(mut self, diagnostics: &mut Diagnostics) {
        diagnostics.extend(std::mem::take(&mut self.diagnostics));
        let (names, kinds) = (&self.attribute_names, &self.block_kinds);
        diagnostics.extend(self.attributes_left().map(|attribute| attribute.unsupported(names, kinds)));
        diagnostics.extend(self.blocks_left().map(|block| block.unsupported(names, kinds)));
    }

    /// Whether nothing was taken or found wrong, so that the remainder is the body itself.
    pub fn is_untouched(&self) -> bool {
        self.diagnostics.is_empty()
            && self.attributes_left().count() == self.body.attributes.len()
            && self.blocks_left().count() == self.body.blocks.len()
    }

    /// Returns whatever was not taken.
    pub fn remainder(mut self, diagnostics: &mut Diagnostics) -> Body {
        diagnostics.extend(std::mem::take(&mut self.diagnostics));
        let mut attributes = Vec::with_capacity(self.body.attributes.len());
        attributes.extend(self.attributes_left().cloned());
        Body { attributes, blocks: self.blocks_left().cloned().collect(), span: self.body.span }
    }

    fn attributes_left(&self) -> impl Iterator<Item = &'a Attribute> {
        self.body.attributes.iter().filter(|attribute| {
            let name = attribute.name.as_str();
            !(self.attribute_names.contains(&name) || attribute.from_json && self.block_kinds.contains(&name))
        })
    }

    fn blocks_left(&self) -> impl Iterator<Item = &'a Block> {
        self.body.blocks.iter().filter(|block| !self.block_kinds.contains(&block.kind.as_str()))
    }
}

impl Body {
    /// Where to report something that the body lacks: its opening, or in JSON its closing.
    pub fn missing_item_span(&self) -> crate::Span {
        if self.attributes.first().is_some_and(|attribute| attribute.from_json) {
            crate::Span { start: self.span.end.saturating_sub(1), ..self.span }
        } else {
            self.span.at_start()
        }
    }

    pub fn missing_argument(&self, name: &str) -> Diagnostic {
        Diagnostic::error("Missing required argument", format!("This block must set {name:?}."))
            .at(self.missing_item_span())
    }
}

impl Attribute {
    /// The error for this attribute in a body that takes only the given arguments and blocks.
    pub fn unsupported(&self, attribute_names: &[&str], block_kinds: &[&str]) -> Diagnostic {
        let name = self.name.as_str();
        let hint = if block_kinds.contains(&name) {
            format!(" It is a block: write `{name} {{ ... }}`, with no equals sign.")
        } else {
            did_you_mean(name, attribute_names.iter().chain(block_kinds))
        };
        Diagnostic::error("Unsupported argument", format!("There is no argument {name:?} here.{hint}"))
            .at(self.name_span)
    }
}

impl Block {
    /// The error for this block in a body that takes only the given arguments and blocks.
    pub fn unsupported(&self, attribute_names: &[&str], block_kinds: &[&str]) -> Diagnostic {
        let kind = self.kind.as_str();
        let hint = if attribute_names.contains(&kind) {
            format!(" It is an argument: write `{kind} = ...`.")
        } else {
            did_you_mean(kind, block_kinds.iter().chain(attribute_names))
        };
        Diagnostic::error("Unsupported block type", format!("There is no block type {kind:?} here.{hint}"))
            .at(self.header_span)
    }
}
