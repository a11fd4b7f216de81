//! The proposed new state: the configuration, with what the provider computed last time filled in.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tempeh_value::schema::{Attribute, Block, Member, Nesting};
use tempeh_value::{Kind, Value};

use super::{counterpart, member, same_shape};

pub(crate) fn propose(schema: &Block, prior: &Value, config: &Value) -> Value {
    // With nothing to fill in, it is the configuration.
    if prior.is_null() { config.clone() } else { merge_object(schema, prior, config) }
}

/// What is known of a data source's or ephemeral resource's result before it is read.
pub(crate) fn propose_unknown(schema: &Block, config: &Value) -> Value {
    merge_object(schema, &Value::unknown(schema.ty().clone()), config)
}

fn merge_object(schema: &Block, prior: &Value, config: &Value) -> Value {
    if config.entries().is_none() {
        return if config.is_null() { config.clone() } else { prior_or_unknown(prior, config) };
    }
    let merged = schema.members().zip(config.children()).enumerate().map(|(index, ((_, kind), config))| {
        let prior = || member(prior, index, kind);
        match (kind, kind.nested()) {
            (Member::Attribute(attribute), _) if attribute.computed && config.is_null() => {
                Some(prior()).filter(|prior| !was_configured(attribute, prior)).unwrap_or_else(|| config.clone())
            }
            (_, Some((block, nesting))) => merge_nested(block, nesting, &prior(), config),
            (_, None) => config.clone(),
        }
    });
    Value::object_of(schema.object_type(), merged)
}

fn prior_or_unknown(prior: &Value, config: &Value) -> Value {
    if prior.is_null() { config.clone() } else { prior.clone() }
}

fn merge_nested(block: &Block, nesting: Nesting, prior: &Value, config: &Value) -> Value {
    if config.is_null() || config.is_unknown() || prior.is_null() {
        return config.clone();
    }
    let merge = |prior: Option<&Value>, config: &Value| match prior {
        Some(prior) => merge_object(block, prior, config),
        None => config.clone(),
    };
    let elements = config.children().iter();
    config.with_children(match nesting {
        Nesting::Single | Nesting::Group => return merge_object(block, prior, config),
        _ if prior.is_unknown() => elements.map(|config| propose_unknown(block, config)).collect(),
        Nesting::List | Nesting::Map => {
            elements.enumerate().map(|(at, element)| merge(counterpart(config, at, prior), element)).collect()
        }
        Nesting::Set => {
            let mut priors = PriorElements::new(block, prior);
            elements.map(|config| merge(priors.take(config), config)).collect()
        }
    })
}

/// Whether the prior value of an optional, computed nested attribute can only have come from a configuration.
fn was_configured(attribute: &Attribute, prior: &Value) -> bool {
    fn holds_uncomputed(block: &Block, nesting: Nesting, value: &Value) -> bool {
        let objects = if nesting.is_single() { std::slice::from_ref(value) } else { value.children() };
        let mut members = objects.iter().flat_map(|object| block.members().zip(object.children()));
        members.any(|((_, kind), value)| {
            let is_computed = kind.as_attribute().is_some_and(|attribute| attribute.computed);
            let inside = || kind.nested().is_some_and(|(block, nesting)| holds_uncomputed(block, nesting, value));
            !value.is_null() && (!is_computed || inside())
        })
    }
    attribute.optional && attribute.nested.as_ref().is_some_and(|it| holds_uncomputed(&it.block, it.nesting, prior))
}

/// The unused elements of a prior set, indexed so that matching a whole set takes linear time.
struct PriorElements<'a> {
    block: &'a Block,
    elements: &'a [Value],
    taken: Vec<bool>,
    /// For each choice of attributes that a configured element sets, the elements by their values there.
    indexes: FxHashMap<Vec<bool>, FxHashMap<Vec<&'a Value>, VecDeque<usize>>>,
}

impl<'a> PriorElements<'a> {
    fn new(block: &'a Block, prior: &'a Value) -> Self {
        Self { block, elements: prior.children(), taken: vec![false; prior.len()], indexes: FxHashMap::default() }
    }

    /// The first unused element that this configuration could have led to.
    fn take(&mut self, config: &'a Value) -> Option<&'a Value> {
        let must_equal = |((_, kind), value): ((_, &Member), &Value)| match kind.nested() {
            Some((_, nesting)) => nesting == Nesting::Set,
            None => !(value.is_null() && kind.as_attribute().is_some_and(|attribute| attribute.computed)),
        };
        let fixed: Vec<bool> = self.block.members().zip(config.children()).map(must_equal).collect();
        let key = |object: &'a Value| object.children().iter().zip(&fixed).filter(|it| *it.1).map(|it| it.0).collect();
        let index = self.indexes.entry(fixed.clone()).or_insert_with(|| {
            let mut index: FxHashMap<Vec<_>, VecDeque<_>> = FxHashMap::default();
            self.elements
                .iter()
                .enumerate()
                .for_each(|(at, element)| index.entry(key(element)).or_default().push_back(at));
            index
        });
        let candidates = index.get_mut(&key(config))?;
        let fits = |&at: &usize| !self.taken[at] && could_lead_to(self.block, config, &self.elements[at]);
        let at = candidates.remove(candidates.iter().position(fits)?)?;
        self.taken[at] = true;
        Some(&self.elements[at])
    }
}

/// Whether `prior` differs from `config` only in computed attributes that it leaves null.
fn could_lead_to(block: &Block, config: &Value, prior: &Value) -> bool {
    block.members().zip(config.children().iter().zip(prior.children())).all(|((_, kind), (config, prior))| {
        same_shape(config, prior)
            || match kind.nested() {
                _ if matches!(config.kind(), Kind::Set(_)) || matches!(prior.kind(), Kind::Set(_)) => false,
                None => config.is_null() && kind.as_attribute().is_some_and(|attribute| attribute.computed),
                Some(_) if prior.is_null() => true,
                Some((block, nesting)) if nesting.is_single() => {
                    !config.is_null() && could_lead_to(block, config, prior)
                }
                Some((block, _)) => prior.children().iter().enumerate().all(|(at, element)| {
                    counterpart(prior, at, config).is_some_and(|config| could_lead_to(block, config, element))
                }),
            }
    })
}
