//! What Terraform 1.15 and 1.16, and OpenTofu 1.12 and 1.13, have and OpenTofu 1.11 lacks.
//!
//! The scripts are like those of `cli.rs`. `put FILE` writes its input there, `is EXPRESSION TEXT` asks the console, and
//! `warned` lists the lines that `validate` warns of.

use libtest_mimic::Trial;

const PRELUDE: &str = r#"
put() { mkdir -p "$(dirname "$1")"; cat > "$1"; }
lacks() { local text; text=$(cat); [[ $text != *"$1"* ]] || { echo "'$1' is in: $text"; return 1; }; }
is() { local got; got=$(t console "${@:3}" <<< "$1" 2>&1) || got=error; [[ $got == "$2" ]] || { echo "$1: $got"; return 1; }; }
up() { t apply -auto-approve -no-color "$@"; }
warned() {
  t validate -no-color -consolidate-warnings=false "$@" | sed -n 's/^ *on \([^ ]*\) line \([0-9]*\).*/\1:\2/p' | sort -Vu | xargs
}
"#;

const SCRIPTS: &[(&str, &str)] = &[
    (
        "convert-takes-a-type",
        r#"is 'jsonencode(convert({ a = 1 }, object({ a = string, b = optional(list(number), []) })))' '"{\"a\":\"1\",\"b\":[]}"'
        is 'issensitive(convert({ a = sensitive(1) }, map(string)))' true
        is '[for string in [1] : core::convert(string, string)][0]' '"1"'
        is 'try(convert("x", number), 0)' 0
        for wrong in '1, "string"' '[], list' 1 '[1, 2]...' '1, string, 2'; do is "convert($wrong)" error; done
        echo 'locals { a = convert(sensitive({ hunter2 = [] }), map(string)) }' > main.tf
        fails 'Invalid function argument' plan; grep -v 'locals {' ../log | lacks hunter2"#,
    ),
    (
        "assumptions-are-relied-on-and-then-checked",
        r#"put main.tf <<'END'
        variable "id" {}
        resource "terraform_data" "a" { input = var.id }
        locals { id = assumenotnull(assumestringprefix(terraform_data.a.output, "vpc-")) }
        resource "terraform_data" "b" {
          count = local.id != null && startswith(local.id, "vpc-") ? length(assumelistlength(split("-", local.id), 2, 2)) : 0
          input = local.id
        }
END
        fails 'does not start as was assumed' apply -auto-approve -var id=sub-1
        up -var id=vpc-1 | has '2 added'
        is 'issensitive(assumeequal(sensitive("1"), 1))' false
        is 'assumestringprefix(null, "a") == null' true
        for wrong in 'notnull(null)' 'equal([], 1)' 'listlength([1], 2, 1)' 'setlengthmin([], -1)' 'maplengthmax({ a = 1 }, 0)'; do
          is "assume$wrong" error
        done
        printf 'resource "terraform_data" "c" { input = 1 }\nlocals { c = assumenotnull(terraform_data.c.output) }' > main.tf
        fails 'convert(VALUE, TYPE)' plan"#,
    ),
    (
        "small-fixes-to-functions",
        r#"is '[contains([tostring(null)], null), contains(["a"], null)] == [true, false]' true
        is 'cidrsubnets("fd00::/16", 112, 48)[1]' '"fd00:0:0:1::/64"'; is 'cidrsubnets("10.0.0.0/0", 33)' error
        is 'yamldecode("<<: [{a: 1, b: 1}, {a: 2}]\nb: 3") == { a = 2, b = 3 }' true; is 'yamldecode("<<: [1]")' error
        is 'merge(true ? null : { a = 1 })' '{}'
        is 'issensitive({ a = sensitive(1) } == null)' false; is 'issensitive(sensitive({}) != null)' true
        TEMPEH_DIALECT=terraform is 'issensitive({ a = sensitive(1) } == null)' true"#,
    ),
    (
        "outputs-have-types",
        r#"put m/main.tf <<'END'
        variable "v" {}
        output "o" {
          type  = object({ ports = set(number), note = optional(string, "none") })
          value = { ports = var.v }
        }
END
        put main.tf <<'END'
        variable "v" { default = ["2", 1] }
        module "m" {
          source = "./m"
          count  = 1
          v      = var.v
        }
        output "o" { value = module.m }
END
        up > /dev/null; t output -json o | has '[{"o":{"note":"none","ports":[1,2]}}]'; t output o | has 'tolist(['
        t plan | has 'No changes'; fails 'm/main.tf line 4' plan -no-color -var v=x
        sed 's/var.v$/sensitive(var.v)/' main.tf > ../secret; cp main.tf ../plain; cp ../secret main.tf
        fails 'refers to sensitive values' plan; cp ../plain main.tf
        echo 'locals { a = module.m[0].o.prots }' >> main.tf; fails 'Unsupported attribute' validate"#,
    ),
    (
        "const-variables-are-known-early",
        r#"echo 'variable "v" { const = true }' | put m/main.tf
        call() { printf 'resource "terraform_data" "a" {}\nmodule "m" {\nsource = "./m"\nv = %s\n}\n' "$1" > main.tf; }
        call 'upper("a")'; t plan > /dev/null; call terraform_data.a.id; fails 'Const variable is not known' validate
        cp m/main.tf .; fails 'No value for required variable' init; t init -var v=1 > /dev/null
        printf 'variable "v" {\nconst = false\ndefault = "m"\n}\nmodule "m" { source = "./${var.v}" }' > main.tf
        fails 'const = false' init; sed -i.old s/false/true/ main.tf; echo > m/main.tf; cp -r m other
        t init > /dev/null; t plan -var v=other > /dev/null; TEMPEH_DIALECT=terraform fails 'source has changed' plan -var v=other
        printf 'variable "v" {\nconst = true\nsensitive = true\n}' > main.tf; t validate > /dev/null
        TEMPEH_DIALECT=terraform fails 'cannot be sensitive' validate"#,
    ),
    (
        "deprecations-are-followed",
        r#"printf 'output "old" {\nvalue = 1\ndeprecated = "use new"\n}\noutput "new" { value = 1 }' | put m/main.tf
        put main.tf <<'END'
        module "m" { source = "./m" }
        resource "lab_thing" "all" {
          count = 2
          name  = "a"
        }
        locals {
          all    = { for index, it in lab_thing.all : index => it }
          whole  = module.m
          sound  = [local.all[*], [for it in lab_thing.all : it.name], local.whole.new]
          splat  = lab_thing.all[*].old
          loop   = [for it in values(local.all) : it.old]
          output = local.whole.old
        }
        resource "terraform_data" "a" {
          for_each = local.all
          input = {
            attribute = each.value.old
            output    = module.m.old
          }
        }
        output "whole" { value = module.m }
END
        t init > /dev/null; warned | has 'main.tf:10 main.tf:11 main.tf:12 main.tf:14 main.tf:17 main.tf:21'
        warned | lacks 'main.tf:9'; [ -z "$(warned -deprecation=module:none)" ]
        put outer/main.tf <<< $'module "m" { source = "../m" }\nlocals { a = module.m.old }'
        printf 'module "outer" { source = "./outer" }' > main.tf; [ "$(warned)" = outer/main.tf:2 ]
        printf 'module "outer" {\nsource = "./outer"\nignore_nested_deprecations = true\n}' > main.tf; [ -z "$(warned)" ]
        rm .terraform.lock.hcl; export TEMPEH_DIALECT=terraform
        printf 'module "m" { source = "./m" }\nresource "terraform_data" "a" {\ninput = [1,\nmodule.m.old]\n}' > main.tf
        [ "$(warned)" = main.tf:4 ]; fails 'Root module output deprecated' -chdir=m validate"#,
    ),
    (
        "modules-import-for-each-instance",
        r#"put m/main.tf <<'END'
        variable "id" {}
        module "inner" { source = "../inner" }
        import {
          to = module.inner.terraform_data.a
          id = "${var.id}-inner"
        }
        import {
          for_each = toset(["k"])
          to       = terraform_data.a[each.key]
          id       = "${var.id}-${each.key}"
        }
        resource "terraform_data" "a" { for_each = toset(["k"]) }
END
        put inner/main.tf < main.tf; put main.tf <<'END'
        module "m" {
          source   = "./m"
          for_each = toset(["x", "y"])
          id       = each.key
        }
        import {
          to = module.m["y"].terraform_data.a["k"]
          id = "the-callers"
        }
END
        t plan -explain | has 'm/main.tf'; up | has '4 imported, 0 added'; t plan | has 'No changes'
        for id in x-inner y-inner x-k the-callers; do t state list -id $id | has terraform_data.a; done
        printf 'import {\nto = terraform_data.b\nid = "b"\n}' >> inner/main.tf; fails 'does not exist' plan -generate-config-out=new.tf"#,
    ),
    (
        "prevent-destroy-is-computed",
        r#"put m/main.tf <<'END'
        variable "keep" {}
        resource "terraform_data" "a" {
          lifecycle { prevent_destroy = var.keep }
        }
END
        call() { printf 'resource "terraform_data" "b" {}\nmodule "m" {\nsource = "./m"\ncount = %s\nkeep = %s\n}\n' "$1" "$2" > main.tf; }
        call 1 true; up > /dev/null
        for command in 'plan -destroy' 'plan -destroy -refresh=false' 'plan -replace=module.m[0].terraform_data.a'; do
          call 1 'count.index == 0'; fails 'cannot be destroyed' $command
          call 1 null; fails 'is null' $command
          call 1 'terraform_data.b.id == ""'; t $command | has 'to destroy'
        done
        call 1 null; t plan | has 'No changes'; call 1 'sensitive(false)'; fails 'cannot be sensitive' plan
        call 1 'terraform_data.b.id == ""'; fails 'not known' plan -replace=terraform_data.b '-replace=module.m[0].terraform_data.a'
        call 0 true; fails 'cannot be destroyed' plan; call 0 'count.index > 0'; fails 'destroy -target' plan
        call 0 false; up | has '1 destroyed'"#,
    ),
    (
        "destroy-false-forgets",
        r#"put main.tf <<'END'
        variable "n" { default = 2 }
        resource "terraform_data" "a" {
          count = var.n
          lifecycle {
            destroy         = false
            prevent_destroy = true
          }
          provisioner "local-exec" {
            when    = destroy
            command = "touch destroyed"
          }
        }
        resource "terraform_data" "follower" {
          lifecycle { replace_triggered_by = [terraform_data.a[0]] }
        }
END
        up > /dev/null; replace='-replace=terraform_data.a[0]'; fails 'forget: terraform_data.a[0]' plan $replace -forbid=forget
        t plan $replace -out p | has './+ resource'; t show -json p | has '["forget","create"]'
        t apply p | has '2 added, 0 changed, 1 destroyed, 1 forgotten'; t plan | has 'No changes'
        up -var n=1 | has 'because lifecycle.destroy = false is set'
        fails 'left behind' destroy -auto-approve; [ -z "$(t state list)" ]
        up > /dev/null; t destroy -auto-approve -suppress-forget-errors > /dev/null; [ ! -e destroyed ]
        up > /dev/null; cp main.tf ../kept; echo > main.tf; t plan | has '1 to destroy, 2 to forget'
        printf 'removed {\nfrom = terraform_data.a\nlifecycle { destroy = true }\n}' > main.tf; t plan | has '3 to destroy'
        grep -v 'destroy  *=' ../kept > main.tf; up > /dev/null; lacks skip_destroy < terraform.tfstate"#,
    ),
    (
        "a-language-block-is-checked",
        r#"language() { printf 'language {\n%s\n}\n' "$1" > ${2:-language.tf}; }
        language $'edition = tofu2024\ncompatible_with {\nopentofu = "~> 1.13"\nother = var.x\n}'; [ -z "$(warned)" ]
        language 'compatible_with { opentofu = "> 1" }'; [ "$(warned)" = language.tf:2 ]
        language 'compatible_with { opentofu = "> 9" }'; fails 'Unsupported core version' validate
        language 'edition = TF2021'; fails edition validate; language 'experiments = [a]'; fails experiment validate
        language '' ; language '' override.tf; fails 'Unsupported override' validate"#,
    ),
    (
        "json-goes-into-a-file-too",
        r#"echo 'output "o" { value = terraform_data.a.id }' >> main.tf
        kinds() { sed 's/.*"type":"\([a-z_]*\)"}$/\1/' "$1" | xargs; }
        t plan -json > ../events; t plan -json-into=j -out p | has 'Plan: 1 to add'; [ "$(kinds j)" = "$(kinds ../events)" ]
        t show -json-into=j p | has 'will be created'; t show -json p | cmp - j
        t apply -json-into=j p | has 'Apply complete'
        kinds j | has 'version planned_change apply_start apply_complete change_summary outputs'
        for command in output 'output o' show validate; do
          set -- $command; t $1 -json-into=j ${2:-} | lacks '{"'; t $1 -json ${2:-} | cmp - j
        done
        [ -n "$(find j -perm 600)" ]; t taint -json-into=j terraform_data.a | has tainted; has tainted < j
        [ "$(t state list -json-into=j)" = terraform_data.a ]; [ "$(kinds j)" = 'version resource_address' ]
        t workspace list -json | has '"workspaces":["default"]'; t workspace list -json-into=j | has '* default'
        t state show -json-into=j terraform_data.a | lacks '{"'; t state show -json terraform_data.a | cmp - j
        has '"address":"terraform_data.a"' < j; [ "$(echo 1+1 | t console -json-into=j)" = 2 ]; has '"@message":"2"' < j
        echo 'run "r" {}' > a.tftest.hcl; t test -verbose -json > ../events
        t test -verbose -json-into=j | has 'run "r"... pass'; [ "$(kinds j)" = "$(kinds ../events)" ]; has test_summary < j
        fails 'together' plan -json -json-into=j; fails 'no/j' plan -json-into=no/j
        echo '}' >> main.tf; fails Error plan -json-into=j; kinds j | has diagnostic"#,
    ),
    (
        "show-sensitive-shows-a-provisioner",
        r#"provision() { printf 'variable "v" {\ndefault = "A"\n%s = true\n}\nresource "terraform_data" "%s" {\nprovisioner "local-exec" { command = "echo ${var.v}-$((1+1))" }\n}' $1 $2 > main.tf; }
        provision sensitive a; up | lacks A-2; provision sensitive b; up -show-sensitive | has A-2
        provision ephemeral c; up -show-sensitive | lacks A-2"#,
    ),
    (
        "the-console-sees-a-plan",
        r#"echo 'resource "terraform_data" "b" { input = "planned" }' >> main.tf
        is terraform_data.b.input '"planned"' -plan; is terraform_data.b.id '(known after apply)' -plan; [ ! -e terraform.tfstate ]
        echo 'locals { a = tonumber(terraform_data.b.input) }' >> main.tf; is 1 error -plan"#,
    ),
    (
        "modules-are-listed",
        r#"t modules | has 'No modules'; echo 'module "leaf" { source = "../leaf" }' | put m/main.tf; put leaf/main.tf < main.tf
        printf 'module "a" { source = "./m" }\nmodule "b" { source = "./leaf" }' > main.tf; fails init modules
        t init > /dev/null; t modules | has $'├── "a"[./m]\n│   └── "leaf"[../leaf]\n└── "b"[./leaf]'
        t modules -json | has '{"key":"leaf","source":"../leaf","version":""}'"#,
    ),
    (
        "stacks-are-refused",
        r"fails 'not supported' stacks init; fails 'not supported' init -create-default-workspace
        touch a.tfcomponent.hcl; t validate > /dev/null; rm main.tf
        for command in init validate plan; do fails 'Stacks are not supported' $command; done",
    ),
];

pub(crate) fn trials() -> Vec<Trial> {
    let play = |script| crate::cli::play(&format!("{PRELUDE}{script}"));
    SCRIPTS.iter().map(|(name, script)| Trial::test(format!("language/{name}"), move || play(script))).collect()
}
