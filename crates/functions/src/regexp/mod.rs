//! Regular expressions, in RE2's syntax.

mod translate;

use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use regex::{Captures, Regex, RegexBuilder};
use rustc_hash::FxHashMap;
use tempeh_value::{Type, Value};

use crate::call::{Call, Result, check_size, refuse};
use crate::function::string;
use crate::{Function, FunctionError, strings};

pub(crate) fn functions() -> Vec<Function> {
    let params = [string("pattern"), string("string")];
    vec![
        Function::generic("regex", params.clone(), match_type, first_match),
        Function::new("regexall", params, Type::list(Type::Dynamic), all_matches)
            .inferring(|call| match_type(call).map(Type::list)),
        Function::new("replace", [string("str"), string("substr"), string("replace")], Type::String, replace),
    ]
}

struct Pattern {
    regex: Regex,
    /// The name of each group from the first on; empty if it has none.
    names: Vec<String>,
    /// What a match is returned as. There is no such type when only some groups have names.
    ty: Option<Type>,
}

impl Pattern {
    fn compile(source: &str) -> std::result::Result<Self, &'static str> {
        let (translated, names) = translate::translate(source)?;
        let regex =
            RegexBuilder::new(&translated).size_limit(1 << 27).nest_limit(1000).build().map_err(
                |error| match error {
                    regex::Error::CompiledTooBig(_) => "it is too large",
                    _ => "it has unbalanced parentheses, an unknown Unicode class or nothing to repeat",
                },
            )?;
        let ty = match names.iter().filter(|name| !name.is_empty()).count() {
            _ if names.is_empty() => Some(Type::String),
            0 => Some(Type::tuple(vec![Type::String; names.len()])),
            count => {
                (count == names.len()).then(|| Type::object(names.iter().map(|name| (name.as_str(), Type::String))))
            }
        };
        Ok(Self { regex, names, ty })
    }

    /// Compiles the source, which is part of the argument at `index`, or finds it compiled.
    fn get(call: &Call<'_>, index: usize, source: &str) -> Result<Arc<Self>> {
        const MOST_KEPT: usize = 1024;
        static CACHE: LazyLock<RwLock<FxHashMap<String, Arc<Pattern>>>> = LazyLock::new(RwLock::default);
        if let Some(pattern) = CACHE.read().unwrap_or_else(PoisonError::into_inner).get(source) {
            return Ok(pattern.clone());
        }
        let pattern = Arc::new(
            Self::compile(source)
                .or_else(|why| refuse(index, format!("{} is not a valid pattern: {why}", call.quote(source))))?,
        );
        let mut cache = CACHE.write().unwrap_or_else(PoisonError::into_inner);
        if cache.len() >= MOST_KEPT {
            cache.clear();
        }
        cache.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    fn match_type(&self) -> Result<Type> {
        self.ty.clone().ok_or_else(|| FunctionError::at(0, "either all of a pattern's groups have names, or none does"))
    }

    fn value_of(&self, captures: &Captures<'_>) -> Value {
        let group = |index| captures.get(index).map_or(Value::null(Type::String), |found| found.as_str().into());
        let groups = (1..=self.names.len()).map(group);
        match self.ty {
            Some(Type::Tuple(_)) => Value::tuple(groups),
            Some(Type::Object(_)) => Value::object(self.names.iter().map(String::as_str).zip(groups)),
            _ => group(0),
        }
    }

    /// Appends the template, with `$1`, `$name` and `${name}` replaced by what those groups matched.
    fn expand(&self, mut template: &str, captures: &Captures<'_>, out: &mut String) -> Result<()> {
        while let Some((literal, after)) = template.split_once('$') {
            out.push_str(literal);
            let Some((name, rest)) = split_reference(after) else {
                out.push('$');
                template = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let found = match name.parse() {
                Ok(index) if name == "0" || !name.starts_with('0') => captures.get(index),
                _ => self
                    .names
                    .iter()
                    .zip(1..)
                    .filter(|(own, _)| *own == name)
                    .find_map(|(_, index)| captures.get(index)),
            };
            out.push_str(found.map_or("", |found| found.as_str()));
            check_size(out.len())?;
            template = rest;
        }
        out.push_str(template);
        check_size(out.len())
    }
}

/// The name after a `$`, and what follows it.
fn split_reference(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('{').unwrap_or(text);
    let (name, rest) = inside.split_at(inside.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inside.len()));
    let rest = if text.starts_with('{') { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}

fn match_type(call: &Call<'_>) -> Result<Type> {
    call[0].as_str().map_or(Ok(Type::Dynamic), |source| Pattern::get(call, 0, source)?.match_type())
}

fn first_match(call: &Call<'_>) -> Result<Value> {
    let pattern = Pattern::get(call, 0, call.str(0))?;
    pattern.match_type()?;
    let captures = pattern
        .regex
        .captures(call.str(1))
        .ok_or_else(|| FunctionError::new("the pattern matches no part of the string"))?;
    Ok(pattern.value_of(&captures))
}

fn all_matches(call: &Call<'_>) -> Result<Value> {
    let pattern = Pattern::get(call, 0, call.str(0))?;
    Ok(Value::list(
        pattern.match_type()?,
        pattern.regex.captures_iter(call.str(1)).map(|found| pattern.value_of(&found)),
    ))
}

fn replace(call: &Call<'_>) -> Result<Value> {
    let (text, old, new) = (call.str(0), call.str(1), call.str(2));
    let Some(source) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        return strings::replace_all(text, old, new);
    };
    let pattern = Pattern::get(call, 1, source)?;
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for captures in pattern.regex.captures_iter(text) {
        let Some(whole) = captures.get(0) else { continue };
        out.push_str(&text[copied..whole.start()]);
        pattern.expand(new, &captures, &mut out)?;
        copied = whole.end();
    }
    out.push_str(&text[copied..]);
    Ok(out.into())
}
