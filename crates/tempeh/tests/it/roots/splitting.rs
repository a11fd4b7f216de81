//! A random configuration, whole and split into roots, must be planned alike through a series of edits.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use libtest_mimic::Trial;
use serde_json::Value;

use crate::TEMPEH;
use crate::folder::wait_until;

const SEEDS: u64 = 16;
const EDITS: usize = 4;
const ROOTS: usize = 4;

/// One `terraform_data` block, which uses only earlier ones.
struct Block {
    /// It is never before that of a block which this one uses.
    root: usize,
    count: usize,
    input: u8,
    trigger: u8,
    uses: Vec<Use>,
}

struct Use {
    block: usize,
    /// `input` is known when planning, and `id` and `output` may not be.
    attribute: &'static str,
    forces_replacement: bool,
}

pub(super) fn trials() -> impl Iterator<Item = Trial> {
    (0..SEEDS).map(|seed| {
        Trial::test(format!("roots/split-{seed}"), move || {
            play(&mut Rng::with_seed(seed));
            Ok(())
        })
    })
}

fn play(rng: &mut Rng) {
    let folder = tempfile::tempdir().unwrap();
    let (whole, split) = (&folder.path().join("whole"), &folder.path().join("split"));
    let mut blocks = generate(rng);
    for _ in 0..EDITS {
        write(&blocks, whole, false);
        write(&blocks, split, true);
        let expected = changes(&run(whole, &["plan", "-json"]));
        assert_eq!(changes(&run(split, &["all", "plan", "-json", "-out=../set"])), expected);
        run(whole, &["apply", "-auto-approve"]);
        match rng.usize(..3) {
            0 => run(split, &["all", "apply", "../set"]),
            1 => run(split, &["all", "apply", "-auto-approve"]),
            _ => {
                kill_an_apply(split, rng.usize(..ROOTS));
                run(split, &["all", "apply", "-auto-approve"])
            }
        };
        run(split, &["all", "plan", "-detailed-exitcode"]);
        edit(&mut blocks, rng);
    }
}

fn generate(rng: &mut Rng) -> Vec<Block> {
    let length = rng.usize(6..14);
    let mut roots: Vec<usize> = (0..length).map(|_| rng.usize(..ROOTS)).collect();
    roots.sort_unstable();
    let block =
        |(position, root)| Block { root, count: rng.usize(1..3), input: 0, trigger: 0, uses: uses(position, rng) };
    roots.into_iter().enumerate().map(block).collect()
}

fn uses(position: usize, rng: &mut Rng) -> Vec<Use> {
    let length = if position == 0 { 0 } else { rng.usize(..3) };
    let attributes = ["id", "input", "output"];
    let one =
        |_| Use { block: rng.usize(..position), attribute: attributes[rng.usize(..3)], forces_replacement: rng.bool() };
    (0..length).map(one).collect()
}

fn edit(blocks: &mut [Block], rng: &mut Rng) {
    for _ in 0..rng.usize(1..3) {
        let position = rng.usize(..blocks.len());
        let block = &mut blocks[position];
        match rng.usize(..4) {
            0 => block.input += 1,
            1 => block.trigger += 1,
            2 => block.count = rng.usize(..4),
            _ => block.uses = uses(position, rng),
        }
    }
}

fn write(blocks: &[Block], folder: &Path, is_split: bool) {
    let root_of = |block: &Block| if is_split { block.root } else { 0 };
    let mut texts = vec![String::new(); if is_split { ROOTS } else { 1 }];
    let mut reads = BTreeSet::new();
    for (number, block) in blocks.iter().enumerate() {
        let mut list = |forces_replacement: bool, own: u8| {
            let used = block.uses.iter().filter(|it| it.forces_replacement == forces_replacement);
            let reference = |Use { block: other, attribute, .. }: &Use| match root_of(&blocks[*other]) {
                root if root == root_of(block) => format!(", terraform_data.b{other}[*].{attribute}"),
                root => {
                    reads.insert((root_of(block), root));
                    format!(", data.terraform_remote_state.r{root}.outputs.b{other}_{attribute}")
                }
            };
            format!("jsonencode([{own}{}])", used.map(reference).collect::<String>())
        };
        let (input, trigger) = (list(false, block.input), list(true, block.trigger));
        let text = &mut texts[root_of(block)];
        writeln!(text, "resource \"terraform_data\" \"b{number}\" {{\ncount = {}", block.count).unwrap();
        writeln!(text, "input = {input}\ntriggers_replace = {trigger}\n}}").unwrap();
        for attribute in ["id", "input", "output"] {
            writeln!(text, "output \"b{number}_{attribute}\" {{ value = terraform_data.b{number}[*].{attribute} }}")
                .unwrap();
        }
    }
    for (reader, root) in reads {
        let arguments = format!("backend = \"local\"\nconfig = {{ path = \"../r{root}/terraform.tfstate\" }}");
        writeln!(texts[reader], "data \"terraform_remote_state\" \"r{root}\" {{\n{arguments}\n}}").unwrap();
    }
    for (root, text) in texts.iter().enumerate() {
        let folder = if is_split { folder.join(format!("r{root}")) } else { folder.into() };
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("main.tf"), text).unwrap();
    }
}

/// Kills an apply while it is at work in one root. What held it there is then taken out of the configuration.
fn kill_an_apply(split: &Path, root: usize) {
    let root = split.join(format!("r{root}"));
    let provisioner =
        r#"provisioner "local-exec" { command = "touch started; while [ -e trap.tf ]; do sleep 0.02; done" }"#;
    fs::write(root.join("trap.tf"), format!("resource \"terraform_data\" \"trap\" {{\n{provisioner}\n}}\n")).unwrap();
    let mut apply = command(split, &["all", "apply", "-auto-approve"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the provisioner", || root.join("started").exists());
    apply.kill().unwrap();
    apply.wait().unwrap();
    for file in ["trap.tf", "started"] {
        fs::remove_file(root.join(file)).unwrap();
    }
}

/// The action that is planned for each managed instance.
fn changes(events: &str) -> BTreeSet<String> {
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let planned = events.filter(|event| event["type"] == "planned_change" && event["change"]["action"] != "read");
    planned.map(|event| format!("{} {}", event["change"]["resource"]["addr"], event["change"]["action"])).collect()
}

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(TEMPEH);
    command.args(arguments).current_dir(folder).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

fn run(folder: &Path, arguments: &[&str]) -> String {
    let output = command(folder, arguments).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{arguments:?} failed:\n{printed}");
    printed
}
