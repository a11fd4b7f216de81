//! The values that the user gives for the root module's variables.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use tempeh_config::addr::Name;
use tempeh_config::module::Variable;
use tempeh_config::{Inputs, Prompt};

use crate::Outcome;
use crate::context::Context;

/// What the environment, the automatic files and the flags set.
pub(crate) fn given(context: &Context) -> Outcome<Inputs> {
    collect(context, None)
}

/// The same, with the automatic files of the test folder over those of the module.
pub(crate) fn for_tests(context: &Context, test_folder: &Path) -> Outcome<Inputs> {
    collect(context, Some(test_folder))
}

fn collect(context: &Context, test_folder: Option<&Path>) -> Outcome<Inputs> {
    let (sources, folder) = (context.sources, &context.environment.working_dir);
    let environment =
        std::env::vars_os().filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()));
    let mut inputs = Inputs::default();
    inputs.add_environment(environment);
    context.ui.gather(|diagnostics| {
        inputs.add_automatic_files(sources, folder, diagnostics);
        if let Some(tests) = test_folder {
            inputs.add_automatic_files(sources, &folder.join(tests), diagnostics);
        }
        for (flag, value) in &context.args.flags {
            match *flag {
                "var" => diagnostics.extend(inputs.add_flag(value).err()),
                "var-file" => inputs.add_file(sources, folder, Path::new(value), diagnostics),
                _ => {}
            }
        }
        Some(inputs)
    })
}

/// Has the user asked for required variables that are not set, where asking is allowed.
pub(crate) fn or_asked(context: &'static Context, mut inputs: Inputs) -> Inputs {
    if context.may_ask() {
        inputs.set_prompt(Arc::new(Asker { context, answers: Mutex::default() }));
    }
    inputs
}

struct Asker {
    context: &'static Context,
    answers: Mutex<BTreeMap<Name, Option<String>>>,
}

impl Prompt for Asker {
    fn ask(&self, variable: &Variable) -> Option<String> {
        let Variable { name, description, .. } = variable;
        let description = description.as_deref().unwrap_or_default();
        let ask = || self.context.ask(&format!("var.{name}"), description, !variable.marks().is_empty());
        self.answers.lock().ok()?.entry(name.clone()).or_insert_with(ask).clone()
    }
}
