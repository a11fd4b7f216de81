//! Matches each resource's bodies with their schemas, once for all of its instances.

use std::sync::Arc;

use tempeh_config::addr::Mode;
use tempeh_config::module::{self, IgnoreChanges, Module};
use tempeh_lang::Decoder;
use tempeh_platform::workers;
use tempeh_provider::{ProviderSchema, provisioner};
use tempeh_syntax::{Block, Diagnostic, Diagnostics, StepKind, Traversal};
use tempeh_value::Path;
use tempeh_value::schema;

use super::{Body, Builder, PreparedProvisioner, Purpose, ResourceNode, static_checks};
use crate::object::path_of;

pub(super) fn resources(builder: &mut Builder<'_, '_>) {
    let graph = &builder.graph;
    let resources = graph.nodes().filter_map(|(id, node)| Some((id, node, node.resource()?)));
    let prepared = workers::map(resources, 128, |(id, node, resource)| {
        let mut diagnostics = Diagnostics::new();
        let provider = graph[resource.binding.as_ref()?.node].provider()?;
        let body = body(resource, &graph.config[node.module].module, &provider.schema, &mut diagnostics);
        if graph.purpose == Purpose::Import && resource.mode() == Mode::Managed {
            diagnostics = Diagnostics::new();
        }
        Some((id, body, provisioners(resource, &mut diagnostics), diagnostics))
    });
    for (id, body, provisioners, diagnostics) in prepared.into_iter().flatten() {
        builder.report(id, diagnostics);
        if let Some(resource) = builder.graph[id].resource_mut() {
            (resource.body, resource.provisioners) = (body, provisioners);
        }
    }
}

fn decoder(body: &tempeh_syntax::Body, schema: &Arc<schema::Block>, diagnostics: &mut Diagnostics) -> Decoder {
    let (decoder, problems) = Decoder::new(body, schema);
    diagnostics.extend(problems);
    decoder
}

fn body(
    node: &ResourceNode<'_>,
    module: &Module,
    provider: &ProviderSchema,
    diagnostics: &mut Diagnostics,
) -> Option<Body> {
    let (config, binding) = (node.config?, node.binding.as_ref()?);
    let mut metas = module.provider_metas.iter();
    let meta = metas.find(|(name, _)| module.provider_source(name) == binding.addr.source).and_then(|(name, block)| {
        let unsupported = || Diagnostic::error("Unsupported provider_meta", format!("{name} takes no such block."));
        let schema = diagnostics.ok(provider.provider_meta().ok_or_else(|| unsupported().at(block.header_span)))?;
        Some(Box::new(decoder(&block.body, schema, diagnostics)))
    });
    let ignored = match &config.lifecycle.ignore_changes {
        IgnoreChanges::Paths(paths) => {
            paths.iter().map(|path| ignored_path(path, config, &binding.schema.block, diagnostics)).collect()
        }
        IgnoreChanges::All => Vec::new(),
    };
    let (decoder, problems) = Decoder::sharing(Arc::clone(&config.body), &binding.schema.block);
    diagnostics.extend(problems);
    Some(Body { decoder, meta, ignored })
}

fn ignored_path(
    path: &Traversal,
    config: &module::Resource,
    schema: &schema::Block,
    diagnostics: &mut Diagnostics,
) -> Path {
    let root = tempeh_syntax::Step { kind: StepKind::Attr(path.root.clone()), span: path.span_through(0) };
    let steps: Vec<_> = [root].into_iter().chain(path.steps.iter().cloned()).collect();
    diagnostics.extend(static_checks::attribute_path(schema, &steps).into_iter().filter(Diagnostic::is_error));
    if schema.attribute(&path.root).is_some_and(|attribute| attribute.computed && !attribute.optional) {
        let detail = format!("Only the provider sets {}, so there is no change of yours to ignore.", path.root);
        diagnostics.push(Diagnostic::warning("Redundant ignore_changes element", detail).at(config.type_span));
    }
    path_of(steps.iter().map(|step| &step.kind))
}

fn provisioners<'a>(node: &ResourceNode<'a>, diagnostics: &mut Diagnostics) -> Vec<PreparedProvisioner<'a>> {
    let (provisioners, shared) = match (node.config, node.removed) {
        (Some(config), _) => (&config.provisioners, config.connection.as_deref()),
        (None, Some(removed)) => (&removed.provisioners, removed.connection.as_ref()),
        (None, None) => return Vec::new(),
    };
    provisioners.iter().filter_map(|config| provisioner(config, shared, diagnostics)).collect()
}

fn provisioner<'a>(
    config: &'a module::Provisioner,
    shared: Option<&Block>,
    diagnostics: &mut Diagnostics,
) -> Option<PreparedProvisioner<'a>> {
    let unknown = |why| Diagnostic::from(why).at(config.span);
    let runner = diagnostics.ok(provisioner::lookup(&config.kind).map_err(unknown))?;
    let connection = match (shared, &config.connection) {
        (Some(shared), Some(own)) => Some(shared.body.overridden_by(&own.body)),
        (shared, own) => shared.or(own.as_ref()).map(|block| block.body.as_ref().clone()),
    };
    let connection = connection.map(|body| decoder(&body, provisioner::connection_schema(), diagnostics));
    Some(PreparedProvisioner {
        config,
        decoder: decoder(&config.body, runner.schema(), diagnostics),
        connection,
        runner,
    })
}
