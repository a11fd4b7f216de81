//! Which repository of an `oci_mirror` holds a provider.

use std::collections::BTreeSet;
use std::fmt;

use tempeh_addr::ProviderSource;
use tempeh_lang::{MapScope, eval_as, visit_variables};
use tempeh_syntax::{Diagnostics, Expr, SourceMap, parse_template};
use tempeh_value::Type;

use super::Repository;
use crate::Pattern;

/// The template's variables: the parts of a provider's address, in their order.
const VARIABLES: [&str; 3] = ["hostname", "namespace", "type"];

/// A `repository_template`, which is a template of the language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepositoryTemplate(String);

impl RepositoryTemplate {
    /// Fails if two of the included providers could be given one repository, and so one be installed as the other.
    pub(crate) fn new(text: &str, include: &[Pattern]) -> Result<Self, String> {
        let template = Self(text.into());
        let mut used = BTreeSet::new();
        visit_variables(&template.parse()?, |traversal| used.extend([traversal.root.to_string()]));
        if let Some(unknown) = used.iter().find(|name| !VARIABLES.contains(&name.as_str())) {
            return Err(format!("The template can use hostname, namespace and type, but not {unknown}"));
        }
        for (position, name) in VARIABLES.into_iter().enumerate() {
            let included: BTreeSet<_> = include.iter().map(|pattern| pattern.part(position)).collect();
            let is_fixed = included.len() == 1 && !included.contains(&None);
            if !is_fixed && !used.contains(name) {
                return Err(format!("The template must use ${{{name}}}, unless \"include\" allows only one {name}"));
            }
        }
        Ok(template)
    }

    pub(crate) fn repository(&self, source: &ProviderSource) -> Result<Repository, String> {
        let parts = VARIABLES.into_iter().zip([source.host(), source.namespace(), source.name()]);
        let scope = parts.fold(MapScope::default(), |scope, (name, part)| scope.with(name, part.into()));
        let address = eval_as(&self.parse()?, &scope, &Type::String).map_err(|errors| describe(&errors))?;
        let repository = Repository::parse(address.as_str().unwrap_or_default());
        repository.map_err(|problem| format!("The oci_mirror's template gives no repository for it. {problem}"))
    }

    fn parse(&self) -> Result<Expr, String> {
        let source = SourceMap::default().add("repository_template", self.0.clone());
        parse_template(&source).map_err(|errors| describe(&errors))
    }
}

fn describe(errors: &Diagnostics) -> String {
    let first = errors.iter().next().map(|error| error.detail.trim_end_matches('.'));
    format!("The oci_mirror's template fails: {}", first.unwrap_or_default())
}

impl fmt::Display for RepositoryTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
