//! How a dialect is chosen, and that working in a Terraform project changes nothing that Terraform relies on.
//!
//! The scripts are like those of `cli.rs`. What each dialect does is recorded in `tests/conformance/cases/terraform`.

use libtest_mimic::Trial;

const PRELUDE: &str = r#"
L=.terraform.lock.hcl
mkdir ../bin; ln -s "$TF" ../bin/terraform; ln -s "$TF" ../bin/tofu
lab() { echo 'resource "lab_thing" "a" { name = "a" }' > main.tf; }
needs() { echo "terraform { required_version = \"$1\" }" > versions.tf; }
"#;

const SCRIPTS: &[(&str, &str)] = &[
    (
        "the-strongest-reason-chooses",
        r#"lab; t version | has 'opentofu, because nothing'
        ../bin/terraform version | has 'terraform, because the program runs'
        ../bin/terraform init > /dev/null; t version | has "terraform, because $L"
        ../bin/tofu version | has 'opentofu, because the program runs'
        TEMPEH_DIALECT=opentofu ../bin/terraform version | has 'opentofu, because TEMPEH_DIALECT'
        t apply -auto-approve > /dev/null; rm -r $L .terraform; t version | has 'terraform, because the state'
        t version -json | has '"tempeh_dialect": "terraform"'
        TEMPEH_DIALECT=pulumi fails 'is not a dialect' version"#,
    ),
    (
        "a-terraform-project-keeps-its-files",
        r#"lab; ../bin/terraform init > /dev/null; ../bin/terraform apply -auto-approve > /dev/null
        # The provider's first read changes its private data.
        ../bin/terraform refresh > /dev/null
        has '"terraform init"' < $L; cp $L ../lock; cp terraform.tfstate ../state
        t init > /dev/null; t apply -auto-approve > /dev/null; cmp $L ../lock; cmp terraform.tfstate ../state
        echo 'resource "lab_thing" "b" { name = "b" }' >> main.tf; t apply -auto-approve > /dev/null; cmp $L ../lock
        has '"terraform_version": "1.15.5"' < terraform.tfstate
        [ -z "$(grep -rl opentofu $L terraform.tfstate; find .terraform -name '*opentofu*')" ]"#,
    ),
    (
        "a-state-is-not-written-only-to-list-what-is-concealed",
        r#"echo 'resource "terraform_data" "a" { input = sensitive("hunter2") }' > main.tf; ../bin/terraform apply -auto-approve > /dev/null
        sed -i -z 's/,\n  "tempeh_concealed": .*/\n}\n/' terraform.tfstate; cp terraform.tfstate ../state; [ -z "$(grep tempeh ../state)" ]
        t apply -auto-approve > /dev/null; cmp terraform.tfstate ../state; [ -z "$(t show | grep hunter2)" ]"#,
    ),
    (
        "a-clone-without-a-lock-file-keeps-its-dialect",
        r#"printf 'terraform {\nbackend "local" { path = "../a.tfstate" }\n}\n' > b.tf; ../bin/terraform init > /dev/null
        ../bin/terraform apply -auto-approve > /dev/null; rm -r .terraform; t init > /dev/null; t version | has 'is terraform'
        rm -r .terraform b.tf; lab; ../bin/terraform init > /dev/null; rm $L; t version | has 'terraform, because the installed'"#,
    ),
    (
        "init-learns-from-a-backend",
        r#"lab; printf 'terraform {\nbackend "local" {\npath = "../a.tfstate"\nworkspace_dir = "../others"\n}\n}\n' > b.tf
        ../bin/terraform init > /dev/null; t workspace new blue > /dev/null; t apply -auto-approve > /dev/null
        rm -r $L .terraform; t init > /dev/null; has registry.terraform.io < $L
        t workspace select blue > /dev/null; t plan -detailed-exitcode > /dev/null
        rm -r $L .terraform; TF_WORKSPACE=blue t init > /dev/null; has registry.terraform.io < $L"#,
    ),
    (
        "moving-upgrades-no-provider",
        r#"lab; printf 'terraform {\nrequired_providers {\nlab = { version = "5.0.0" }\n}\n}\n' > versions.tf
        ../bin/terraform init > /dev/null; t apply -auto-approve > /dev/null; rm versions.tf
        for dialect in opentofu terraform; do
          TEMPEH_DIALECT=$dialect t init > /dev/null; has '"5.0.0"' < $L; [ $(grep -c ^provider $L) = 1 ]
          t version | has "is $dialect,"; t apply -auto-approve | has '0 added, 0 changed, 0 destroyed'
          has registry.$dialect < terraform.tfstate; [ $(grep -o 'registry\.[a-z]*' terraform.tfstate | wc -l) = 1 ]
        done"#,
    ),
    (
        "a-required-version-that-was-met-stays-met",
        r#"../bin/terraform apply -auto-approve > /dev/null; t version | has 'is terraform,'
        for wanted in '~> 1.11.0' '~> 1.15.0'; do needs "$wanted"; t validate > /dev/null; done
        needs '= 1.9.8'; fails TEMPEH_DIALECT validate
        export TEMPEH_DIALECT=terraform-1.9.8; t validate > /dev/null; t version | has v1.9.8
        needs '>= 1.10'; fails 'Unsupported core version' validate"#,
    ),
    (
        "a-saved-plan-keeps-its-dialect",
        r#"../bin/tofu apply -auto-approve > /dev/null; echo 'removed { from = terraform_data.a }' > main.tf
        TEMPEH_DIALECT=terraform t plan -out p > /dev/null; t show -json p | has '"applyable":true'
        t apply p | has '1 destroyed'"#,
    ),
    (
        "check-switch-names-each-thing-and-changes-nothing",
        r#"cat > main.tf <<'END'
terraform {
  backend "cos" {}
}
module "mercurial" { source = "hg::https://example.com/a.zip" }
module "later" { source = "example.com/a/b/c" }
module "inner" { source = "./inner" }
data "terraform_remote_state" "r" { backend = "oss" }
novelty "a" {}
END
        mkdir inner; printf 'resource "terraform_data" "a" {\nconnection {\ntype = "winrm"\n}\n}\n' > inner/main.tf
        echo 'run "a" { novelty = 1 }' > a.tftest.hcl; touch a.tfdeploy.hcl; find . | sort > ../before
        fails 'The dialect is opentofu' check-switch; has 'Not checked: module.later' < ../log; has Stacks < ../log
        for place in 'main.tf line '{2,4,7,8} 'inner/main.tf line 3' 'a.tftest.hcl line 1'; do has "on $place" < ../log; done
        find . | sort | cmp - ../before
        rm -r ./*; echo 'data "terraform_remote_state" "r" { backend = "remote" }' > main.tf
        for block in 'cloud {}' 'backend "consul" {}' 'backend "kubernetes" {}'; do
            printf 'terraform {\n%s\n}\n' "$block" > backend.tf; t check-switch | has 'Found nothing'
        done
        rm -r ./*; lab; t check-switch | has 'providers are not installed'
        t init > /dev/null; t check-switch | has 'Found nothing'
        echo 'output "a" { value = novelty() }' >> main.tf; fails 'main.tf line 2' check-switch"#,
    ),
    (
        "check-switch-compares-plans",
        r#"echo 'variable "v" {}' > v.tf; echo 'resource "terraform_data" "b" { input = sensitive(var.v) }' >> main.tf
        export PATH=$PWD/../bin:$PWD/../peer:/usr/bin:/bin TEMPEH_DIALECT=terraform; mkdir ../peer
        # The peer is tempeh in disguise, with its plan's JSON edited by $EDIT.
        cat > ../peer/terraform <<'END'
#!/bin/bash
set -o pipefail
if [ $1 = version ]; then echo '{"terraform_version": "1.2.3"}'; else "$TF" "$@" | sed "${EDIT:-}"; fi
END
        chmod +x ../peer/terraform; find . | sort > ../before
        t check-switch -compare -var v=SECRET > ../log; has '1.2.3 took' < ../log; has 'plans agree' < ../log
        EDIT=s/SECRET/OTHER/g fails 'terraform_data.b: the planned value differs in input' check-switch -compare -var v=SECRET
        [ -z "$(grep 'SECRET\|OTHER' ../log)" ]
        EDIT='s/"create"/"update"/' fails 'terraform_data.a: update in' check-switch -compare -var v=1
        fails 'could not plan' check-switch -compare; find . | sort | cmp - ../before
        printf 'action "lab_signal" "s" {\nconfig { name = "ours" }\n}\nresource "terraform_data" "c" {\nlifecycle {\n' > act.tf
        printf 'action_trigger {\nevents = [after_create]\nactions = [action.lab_signal.s]\n}\n}\n}\n' >> act.tf
        t init > /dev/null; t check-switch -compare -var v=1 | has 'plans agree'
        EDIT=s/ours/theirs/g fails 'their arguments differ' check-switch -compare -var v=1
        EDIT=s/AfterCreate/BeforeCreate/ fails '(AfterCreate of terraform_data.c): runs only in tempeh' check-switch -compare -var v=1"#,
    ),
];

pub(crate) fn trials() -> Vec<Trial> {
    let play = |script| crate::cli::play(&format!("{PRELUDE}{script}"));
    SCRIPTS.iter().map(|(name, script)| Trial::test(format!("dialects/{name}"), move || play(script))).collect()
}
