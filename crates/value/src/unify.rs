//! Finding one type that several can be converted to.

use rustc_hash::FxHashSet;

use crate::Type;
use crate::convert::can_convert;

/// The most general of the types, or a collection type that covers them all. `convert` gets each value there.
///
/// The answer is dynamic when it depends on a type that is not decided yet.
pub fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let types = distinct(types);
    if types.len() <= 1 {
        return types.first().map(|&ty| ty.clone());
    }
    let decided = || types.iter().copied().filter(|ty| !ty.is_dynamic());
    let first = decided().next()?;
    if !first.is_primitive() && decided().all(|ty| std::mem::discriminant(ty) == std::mem::discriminant(first)) {
        return if decided().count() < types.len() { Some(Type::Dynamic) } else { unify_one_kind(&types) };
    }
    if decided().all(Type::is_mapping) || decided().all(|ty| matches!(ty, Type::List(_) | Type::Tuple(_))) {
        if let Some(collection) = unify_structures_with_collections(&types) {
            return Some(collection);
        }
    } else if decided().any(|ty| matches!(ty, Type::Object(_))) && decided().any(|ty| matches!(ty, Type::Tuple(_))) {
        return None;
    }
    most_general(&types)
}

fn distinct<'a>(types: impl IntoIterator<Item = &'a Type>) -> Vec<&'a Type> {
    let mut seen = FxHashSet::default();
    let mut distinct: Vec<&Type> = Vec::new();
    for ty in types {
        // Nearly always there are only a few, and comparing is cheaper than hashing.
        let (few, _) = distinct.split_at(distinct.len().min(4));
        if !few.contains(&ty) && (few.len() < 4 || seen.insert(ty)) {
            distinct.push(ty);
        }
    }
    distinct
}

fn accepted_by_all(candidate: Type, types: &[&Type]) -> Option<Type> {
    types.iter().all(|ty| can_convert(ty, &candidate)).then_some(candidate)
}

fn unify_one_kind(types: &[&Type]) -> Option<Type> {
    let first = types[0];
    if types.iter().all(|ty| ty.has_shape_of(first)) {
        let column = |index| unify(types.iter().map(|ty| &ty.children()[index]));
        let unified = first.with_children((0..first.children().len()).map(column).collect::<Option<_>>()?);
        let unified = accepted_by_all(unified, types);
        if unified.is_some() || first.is_collection() {
            return unified;
        }
    }
    as_collection(types)
}

/// The list that covers some tuples, or the map that covers some objects.
fn as_collection(structures: &[&Type]) -> Option<Type> {
    let element = unify(structures.iter().flat_map(|ty| ty.children()))?;
    accepted_by_all(if structures[0].is_mapping() { Type::map(element) } else { Type::list(element) }, structures)
}

fn unify_structures_with_collections(types: &[&Type]) -> Option<Type> {
    let is_structure = |ty: &Type| matches!(ty, Type::Tuple(_) | Type::Object(_));
    let structures: Vec<&Type> = types.iter().copied().filter(|ty| is_structure(ty)).collect();
    let collection = as_collection(&structures)?;
    unify(types.iter().map(|&ty| if is_structure(ty) { &collection } else { ty })).filter(Type::is_collection)
}

/// The first of the types that all others convert to, trying general types before specific ones.
fn most_general(types: &[&Type]) -> Option<Type> {
    let mut candidates = types.to_vec();
    candidates.sort_by_cached_key(|ty| Generality::of(ty));
    candidates.into_iter().find_map(|candidate| accepted_by_all(candidate.clone(), types))
}

/// Sorts a type before those that it can stand in for without loss.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Generality(u8, Vec<Generality>);

impl Generality {
    fn of(ty: &Type) -> Self {
        let rank = match ty {
            Type::String | Type::List(_) | Type::Map(_) => 0,
            Type::Bool | Type::Number | Type::Tuple(_) | Type::Object(_) => 1,
            Type::Set(_) => 2,
            Type::Dynamic => 3,
        };
        Self(rank, ty.children().iter().map(Self::of).collect())
    }
}
