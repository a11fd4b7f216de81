//! The values that the user gives for the root module's variables.

use std::path::{Path, PathBuf};

use tempeh_config::{Input, Inputs};
use tempeh_value::Value;

use crate::{Outcome, Workdir};

#[derive(Clone)]
pub enum Assignment {
    /// `NAME=TEXT`.
    Flag(String),
    File(PathBuf),
    Value(String, Value),
}

/// What the environment, the automatic files and the assignments set.
pub fn given(workdir: &Workdir) -> Outcome<Inputs> {
    collect(workdir, None)
}

/// The same, with the automatic files of the test folder over those of the module.
pub fn for_tests(workdir: &Workdir, test_folder: &Path) -> Outcome<Inputs> {
    collect(workdir, Some(test_folder))
}

fn collect(workdir: &Workdir, test_folder: Option<&Path>) -> Outcome<Inputs> {
    let (sources, folder) = (&workdir.sources, &workdir.environment.working_dir);
    let mut inputs = Inputs::default();
    inputs.add_environment(workdir.env_vars().texts());
    workdir.gather(|diagnostics| {
        inputs.add_automatic_files(sources, folder, diagnostics);
        let tests = test_folder.map(|tests| folder.join(tests));
        let tests_win = workdir.dialect().tests.folder_variables_win;
        if let Some(tests) = tests.as_ref().filter(|_| !tests_win) {
            inputs.add_automatic_files(sources, tests, diagnostics);
        }
        for assignment in &workdir.options.variables {
            match assignment {
                Assignment::Flag(text) => diagnostics.extend(inputs.add_flag(text).err()),
                Assignment::File(path) => inputs.add_file(sources, folder, path, diagnostics),
                Assignment::Value(name, value) => inputs.set(name.as_str(), Input::Value(value.clone())),
            }
        }
        if let Some(tests) = tests.as_ref().filter(|_| tests_win) {
            inputs.add_automatic_files(sources, tests, diagnostics);
        }
        Some(inputs)
    })
}

/// Has the user asked for required variables that are not set, where asking is allowed.
pub fn or_asked(workdir: &Workdir, mut inputs: Inputs) -> Inputs {
    if let Some(prompt) = workdir.host.prompt() {
        inputs.set_prompt(prompt);
    }
    inputs
}
