//! The checks of the HTML page, which need Node.js and Chromium.

use std::process::Command;

use crate::{Result, build, root, run};

pub(crate) fn check() -> Result<()> {
    let (tempeh, folder) = (build("dev")?, root().join("tests/page"));
    run(Command::new("npm").current_dir(&folder).args(["ci", "--no-audit", "--no-fund"]))?;
    let tool = |name: &str| Command::new(folder.join("node_modules/.bin").join(name));
    let sources = ["crates/render/src/review/page", "tests/page"];
    run(tool("eslint")
        .current_dir(root())
        .args(["--max-warnings=0", "-c", "tests/page/eslint.config.js"])
        .args(sources))?;
    run(tool("tsc").current_dir(&folder))?;
    run(Command::new("node").current_dir(&folder).args(["--test", "page.test.js"]).env("TEMPEH", tempeh))
}
