//! `tempeh all` over a generated repository, at two sizes.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use super::trial::times;
use super::{heading, row};
use crate::{Result, output, release};

const ROOTS: usize = 500;
const GROWTH: usize = 4;
const RUNS: usize = 3;

const MODULE: &str = r#"
variable "parent" {}
resource "terraform_data" "this" {
  count            = 5
  triggers_replace = var.parent
}
output "id" { value = terraform_data.this[0].id }
"#;

/// The first root's variable reaches every other root.
const COMMANDS: [(&str, &[&str]); 3] = [
    ("`all plan`, without changes", &["all", "plan"]),
    ("`all plan`, replacing everything", &["all", "plan", "-var=seed=2"]),
    ("`all list -changed`", &["all", "list", "-changed=HEAD"]),
];

pub(super) fn bench() -> Result<()> {
    let tempeh = release()?;
    let (small, large) = (measure(&tempeh, ROOTS)?, measure(&tempeh, GROWTH * ROOTS)?);
    heading(&["command", &format!("{ROOTS} roots"), &format!("{} roots", GROWTH * ROOTS), "growth"]);
    for (((name, _), small), large) in COMMANDS.iter().zip(small).zip(large) {
        row(&[name, &format!("{small:.2} s"), &format!("{large:.2} s"), &times(large / small)]);
    }
    Ok(())
}

/// The median seconds of each command.
fn measure(tempeh: &Path, roots: usize) -> Result<Vec<f64>> {
    let top = tempfile::tempdir()?;
    let quietly = |program: &Path, arguments: &[&str]| {
        output(Command::new(program).args(arguments).current_dir(&top).stdout(Stdio::null())).map(drop)
    };
    generate(top.path(), roots)?;
    let git = Path::new("git");
    quietly(git, &["init", "--quiet"])?;
    quietly(git, &["add", "."])?;
    quietly(git, &["-c", "user.name=bench", "-c", "user.email=bench@example.com", "commit", "--message=roots"])?;
    quietly(tempeh, &["all", "apply", "-auto-approve"])?;
    fs::write(top.path().join("roots/7/more.tf"), "locals {}\n")?;

    let median = |(_, arguments): &(&str, &[&str])| {
        let mut seconds = Vec::new();
        for _ in 0..RUNS {
            let start = Instant::now();
            quietly(tempeh, arguments)?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[RUNS / 2])
    };
    COMMANDS.iter().map(median).collect()
}

/// A binary tree, in which each root reads its parent, and calls one shared module.
fn generate(top: &Path, roots: usize) -> Result<()> {
    let write = |folder: &str, text: &str| {
        fs::create_dir_all(top.join(folder))?;
        fs::write(top.join(folder).join("main.tf"), text)
    };
    fs::write(top.join(".gitignore"), "*.tfstate*\n")?;
    write("module", MODULE)?;
    for root in 1..=roots {
        let (source, parent) = if root == 1 {
            ("variable \"seed\" { default = \"1\" }".into(), "var.seed")
        } else {
            let arguments = format!("backend = \"local\"\nconfig = {{ path = \"../{}/terraform.tfstate\" }}", root / 2);
            let block = format!("data \"terraform_remote_state\" \"parent\" {{\n{arguments}\n}}");
            (block, "data.terraform_remote_state.parent.outputs.id")
        };
        let call = format!("module \"m\" {{\nsource = \"../../module\"\nparent = {parent}\n}}");
        write(&format!("roots/{root}"), &format!("{source}\n{call}\noutput \"id\" {{ value = module.m.id }}\n"))?;
    }
    Ok(())
}
