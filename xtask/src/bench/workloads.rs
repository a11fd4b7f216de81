//! The configurations that are timed. Each stresses one part of an engine.

pub(super) type Files = Vec<(String, String)>;

pub(super) struct Workload {
    pub name: &'static str,
    pub size: usize,
    pub files: fn(usize) -> Files,
    /// Whether the timed command starts from the state that applying the files leaves.
    pub is_applied: bool,
    pub command: &'static [&'static str],
}

const PLAN: &[&str] = &["plan", "-no-color"];
const APPLY: &[&str] = &["apply", "-no-color", "-auto-approve"];
const DESTROY: &[&str] = &["destroy", "-no-color", "-auto-approve"];

const fn fresh(name: &'static str, size: usize, files: fn(usize) -> Files, command: &'static [&str]) -> Workload {
    Workload { name, size, files, is_applied: false, command }
}

const fn applied(name: &'static str, size: usize, files: fn(usize) -> Files, command: &'static [&str]) -> Workload {
    Workload { is_applied: true, ..fresh(name, size, files, command) }
}

pub(super) const WORKLOADS: [Workload; 14] = [
    fresh("tiny", 5, instances, PLAN),
    fresh("count", 8000, instances, PLAN),
    applied("noop", 2000, instances, PLAN),
    fresh("blocks", 3000, layers, PLAN),
    fresh("pairs", 400, pairs, PLAN),
    fresh("modules", 200, services, PLAN),
    fresh("depends", 50, stages, PLAN),
    fresh("exprs", 400, expressions, PLAN),
    fresh("apply", 1000, instances, APPLY),
    applied("destroy", 1000, instances, DESTROY),
    applied("provider-noop", 2000, plugins, PLAN),
    fresh("provider-apply", 1000, plugins, APPLY),
    fresh("validate", 400, library, &["validate", "-no-color"]),
    fresh("fmt", 1500, library, &["fmt", "-check", "-recursive"]),
];

fn file(path: &str, text: impl Into<String>) -> (String, String) {
    (path.into(), text.into())
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// An expression for a set of that many strings. `range` alone stops at 1,024.
fn keys(count: usize) -> String {
    let pages = count.div_ceil(1000);
    format!("toset(slice([for it in setproduct(range({pages}), range(1000)) : join(\"-\", it)], 0, {count}))")
}

fn data(name: &str, input: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  input = {input}\n}}\n")
}

fn repeated(name: &str, repetition: &str, input: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  {repetition}\n  input = {input}\n}}\n")
}

fn instances(count: usize) -> Files {
    vec![file("main.tf", repeated("it", &format!("count = {count}"), "\"number ${count.index}\""))]
}

/// Ten files of blocks, each of which refers to two of the file before.
fn layers(count: usize) -> Files {
    let width = count.div_ceil(10);
    let input = |layer: usize, index: usize| match layer.checked_sub(1) {
        None => format!("\"{index}\""),
        Some(below) => {
            format!("[terraform_data.l{below}_{index}.id, terraform_data.l{below}_{}.id]", (index + 1) % width)
        }
    };
    let blocks = |layer| each(width, |index| data(&format!("l{layer}_{index}"), &input(layer, index)));
    (0..10).map(|layer| file(&format!("l{layer}.tf"), blocks(layer))).collect()
}

fn pairs(count: usize) -> Files {
    let first = repeated("first", &format!("for_each = {}", keys(count)), "each.key");
    let second = repeated("second", &format!("for_each = {}", keys(count)), "terraform_data.first[each.key].id");
    vec![file("main.tf", first + &second)]
}

/// Module instances with a nested module, each read by an instance of another module.
fn services(count: usize) -> Files {
    let call = |name: &str, input: &str| {
        format!("module \"{name}\" {{\n  source = \"./{name}\"\n  for_each = local.keys\n  in = {input}\n}}\n")
    };
    let module =
        |body: String, result: &str| format!("variable \"in\" {{}}\n{body}output \"out\" {{ value = {result} }}\n");
    let root = format!("locals {{ keys = {} }}\n", keys(count));
    let service = "module \"net\" {\n  source = \"./net\"\n  in = { name = var.in }\n}\n".to_owned()
        + &repeated("host", "count = 4", "[module.net.out[count.index], var.in]")
        + &data("front", "terraform_data.host[*].id")
        + &data("name", "terraform_data.front.id");
    let net = repeated("subnet", "count = 4", "merge(var.in, { range = cidrsubnet(\"10.0.0.0/16\", 8, count.index) })");
    vec![
        file("main.tf", root + &call("service", "each.key") + &call("alarm", "module.service[each.key].out")),
        file("service/main.tf", module(service, "terraform_data.name.id")),
        file("service/net/main.tf", module(net, "terraform_data.subnet[*].id")),
        file("alarm/main.tf", module(data("it", "var.in"), "terraform_data.it.id")),
    ]
}

/// A chain of modules of ten resources, joined by `depends_on`.
fn stages(count: usize) -> Files {
    let call = |index: usize| {
        let before = index.checked_sub(1).map(|before| format!("module.s{before}")).unwrap_or_default();
        format!("module \"s{index}\" {{\n  source = \"./stage\"\n  depends_on = [{before}]\n}}\n")
    };
    let stage = each(10, |index| data(&format!("r{index}"), "path.module"));
    vec![file("main.tf", each(count, call)), file("stage/main.tf", stage)]
}

fn expressions(count: usize) -> Files {
    let text = r#"
      sites  = { for it in setproduct(local.apps, range(12)) : join("/", it) => { app = it[0], ports = [80, 443, 8000 + it[1]] } }
      rules  = flatten([for key, it in local.sites : [for port in it.ports : { key = key, range = cidrsubnet("10.0.0.0/8", 16, port) }]])
      groups = { for rule in local.rules : rule.range => rule.key... }
      names  = merge([for key, it in local.sites : { (replace(key, "/", "_")) = "%{for port in it.ports}${it.app}:${port} %{endfor}" }]...)
    }
    output "digest" { value = sha256(jsonencode([local.groups, local.names, jsondecode(jsonencode(local.sites))])) }
    "#;
    vec![file("main.tf", format!("locals {{\n  apps = {}{text}", keys(count)))]
}

fn plugins(count: usize) -> Files {
    let block =
        |kind: &str, body: &str| format!("resource \"{kind}\" \"it\" {{\n  count = {}\n  {body}\n}}\n", count / 2);
    let null = block("null_resource", "triggers = { index = count.index }");
    vec![file("main.tf", null + &block("random_integer", "min = 0\n  max = count.index + 1"))]
}

/// Distinct modules, each with ten variables, resources and outputs in three formatted files.
fn library(count: usize) -> Files {
    let calls = each(count, |module| format!("module \"m{module}\" {{\n  source = \"./m{module}\"\n}}\n"));
    let module = |module: usize| {
        let variable = |it| format!("variable \"v{it}\" {{\n  default = {{ name = \"{module}-{it}\" }}\n}}\n");
        let input = |it| format!("{{ for key, text in var.v{it} : upper(key) => \"${{text}}!\" if text != \"\" }}");
        let output = |it| format!("output \"o{it}\" {{\n  value = terraform_data.r{it}.output\n}}\n");
        [
            file(&format!("m{module}/variables.tf"), each(10, variable)),
            file(&format!("m{module}/main.tf"), each(10, |it| data(&format!("r{it}"), &input(it)))),
            file(&format!("m{module}/outputs.tf"), each(10, output)),
        ]
    };
    (0..count).flat_map(module).chain([file("main.tf", calls)]).collect()
}
