//! Times a realistic AWS configuration on an emulator, in a network namespace that has only loopback.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::trial::{Engine, Trial, times};
use super::workloads::Files;
use super::{heading, row};
use crate::{Result, lab, release, root, run, servers};

/// Set inside the namespace, to the binary that is timed.
const INSIDE: &str = "TEMPEH_BENCH_ISOLATED";
const EMULATOR: &str = "127.0.0.1:5000";
const PLAN: &[&str] = &["plan", "-no-color", "-out=saved"];

pub(super) fn bench() -> Result<()> {
    let (lab, cli_config, programs) = (lab::install()?, lab::aws_provider()?, servers::install()?);
    let Some(tempeh) = std::env::var_os(INSIDE).map(PathBuf::from) else {
        let mut isolated = Command::new("unshare");
        isolated.args(["--map-root-user", "--net"]).arg(std::env::current_exe()?).args(["bench", "aws"]);
        return run(isolated.env(INSIDE, release()?));
    };
    let _emulator = Emulator::start(&programs[0].join("moto_server"))?;
    let [tempeh, tofu] = [tempeh, lab.tofu].map(|program| on_emulator(&Engine::new(&program, &cli_config)));
    let folder = root().join("xtask/bench/aws");
    let mut trial = Trial::new(&tempeh, read_tree(&folder, &folder)?)?;
    heading(&["command", "tempeh", "cold", "OpenTofu", "quiet", "ratio"]);
    let compare = |trial: &Trial, title: &str, command: &[&str]| -> Result<()> {
        let (cold, ours) = (trial.cold(&tempeh, command)?, trial.median(&tempeh, command)?);
        // An engine shows only its own saved plans.
        command.contains(&"show").then(|| trial.run(&tofu, PLAN)).transpose()?;
        let (quiet, theirs) = (trial.run(&tofu.with("TF_LOG_SDK", "off"), command)?, trial.median(&tofu, command)?);
        let (theirs_time, lead) = (theirs.time(), times(ours.lead_over(&[theirs])?));
        row(&[&title, &ours.time(), &cold.time(), &theirs_time, &quiet.time(), &lead]);
        Ok(())
    };
    compare(&trial, "`validate`", &["validate", "-no-color"])?;
    compare(&trial, "`plan`, to create", PLAN)?;
    trial.run(&tempeh, PLAN)?;
    compare(&trial, "`show -json` of that plan", &["show", "-json", "saved"])?;
    trial.apply(&tempeh)?;
    compare(&trial, "`plan`, no changes", PLAN)
}

fn on_emulator(engine: &Engine) -> Engine {
    let url = format!("http://{EMULATOR}");
    // S3 Control puts the account in front of the host's name, and only a proxy keeps that on loopback.
    let engine = engine.with("AWS_ENDPOINT_URL", &url).with("HTTP_PROXY", &url);
    let engine = engine.with("AWS_ACCESS_KEY_ID", "test").with("AWS_SECRET_ACCESS_KEY", "test");
    engine.with("AWS_EC2_METADATA_DISABLED", "true").with("AWS_MAX_ATTEMPTS", "2")
}

fn read_tree(top: &Path, path: &Path) -> Result<Files> {
    if !path.is_dir() {
        return Ok(vec![(path.strip_prefix(top)?.display().to_string(), fs::read_to_string(path)?)]);
    }
    Ok(fs::read_dir(path)?.map(|entry| read_tree(top, &entry?.path())).collect::<Result<Vec<_>>>()?.concat())
}

struct Emulator(Child);

impl Emulator {
    fn start(moto: &Path) -> Result<Self> {
        run(Command::new("ip").args(["link", "set", "lo", "up"]))?;
        let mut command = Command::new(moto);
        command.args(["-H", "127.0.0.1", "-p", "5000"]).env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true");
        let emulator = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let answers = |_| {
            std::thread::sleep(Duration::from_millis(200));
            TcpStream::connect(EMULATOR).is_ok()
        };
        if (0..300).any(answers) { Ok(emulator) } else { Err("the emulator did not start".into()) }
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
