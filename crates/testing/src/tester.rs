//! What one run does, and what the runs of a file leave for each other.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tempeh_addr::{InstanceAddr, ModulePath};
use tempeh_config::testing::{During, Fakes, TestFile, TestRun};
use tempeh_config::{Config, Input, Inputs};
use tempeh_engine::{Engine, PlanOptions, Refresh};
use tempeh_lang::Scope;
use tempeh_plan::{Addresses, Change, Plan, PlanMode, Selection};
use tempeh_state::{ObjectAddr, State};
use tempeh_syntax::{Diagnostic, Diagnostics};
use tempeh_value::{Marks, Value};
use tempeh_workdir::{Outcome, modules};

use crate::expectations::{assert_all, is_failure, settle_failures};
use crate::leftovers::{TestJournal, rescue};
use crate::order::state_key;
use crate::scope::{TestScope, Values};
use crate::{Reporter, RunProduct, Runner, Status, Verdict, variables};

/// One file, part of the way through its runs. Runs that overlap never share a state.
pub(crate) struct Tester<'a> {
    runner: Runner<'a>,
    file: &'a TestFile,
    inputs: &'a Inputs,
    /// The values of the file's `variable` blocks.
    declared: Values,
    /// The values of its `variables` block, as far as they have been evaluated.
    settled: Mutex<Values>,
    /// By the name of the run.
    outputs: Mutex<Values>,
    /// By their keys.
    states: Mutex<BTreeMap<String, ModuleState<'a>>>,
}

/// A module's state, and the run that applied it last.
struct ModuleState<'a> {
    state: State,
    journal: TestJournal<'a>,
    setup: Setup,
    run_position: usize,
}

/// A module, ready to be run.
struct Setup {
    config: Config,
    inputs: Inputs,
    fakes: Fakes,
    variables: Values,
    earlier_outputs: Values,
    warnings: Diagnostics,
}

impl<'a> Tester<'a> {
    pub(crate) fn new(runner: Runner<'a>, file: &'a TestFile, inputs: &'a Inputs) -> Outcome<Self> {
        Ok(Self {
            runner,
            file,
            inputs,
            declared: variables::declared(runner.workdir, inputs, file)?,
            settled: Mutex::default(),
            outputs: Mutex::default(),
            states: Mutex::default(),
        })
    }

    pub(crate) fn run(&self, position: usize) -> Verdict {
        let start = Instant::now();
        let run = &self.file.runs[position];
        let verdict = self.set_up(run).and_then(|setup| {
            if run.only_plans { self.plan_and_judge(run, setup) } else { self.apply_and_judge(position, setup) }
        });
        let verdict = verdict.unwrap_or_else(|errors| Verdict::new(Status::Error, errors));
        Verdict { elapsed: start.elapsed(), ..verdict }
    }

    /// Destroys what the runs have made, the latest state first.
    pub(crate) fn clean_up(&self, reporter: &mut dyn Reporter) {
        let mut states: Vec<_> = std::mem::take(&mut *lock(&self.states)).into_values().collect();
        states.sort_by_key(|module| std::cmp::Reverse(module.run_position));
        for ModuleState { state, journal, mut setup, run_position } in states {
            let run = &self.file.runs[run_position];
            if state.manages_objects() {
                reporter.clean_up_started(self.file, run);
            }
            setup.fakes.lifts_protection = self.runner.workdir.dialect().tests.cleans_up_protected;
            let (errors, left) = self.destroy(&state, &setup, &journal);
            reporter.clean_up_finished(self.file, run, &errors, &left);
        }
    }

    /// A provider may refuse a mocked value that the plan passes on, such as an id that is no ARN. The run then gets a
    /// second try in which such values are unknown, as they are in Terraform, and that counts unless it errs too.
    fn plan_and_judge(&self, run: &TestRun, setup: Setup) -> Outcome<Verdict> {
        let (plan, diagnostics) = self.plan(run, &setup);
        if setup.fakes.during == During::Plan && setup.fakes.was_refused.load(Ordering::Relaxed) {
            let mut late = self.set_up(run)?;
            late.fakes.during = During::Apply;
            if let (Some(plan), diagnostics) = self.plan(run, &late) {
                let verdict = self.judge_plan(run, late, plan, diagnostics);
                if verdict.status != Status::Error {
                    return Ok(verdict);
                }
            }
        }
        match plan {
            Some(plan) => Ok(self.judge_plan(run, setup, plan, diagnostics)),
            None => Err(diagnostics),
        }
    }

    fn plan(&self, run: &TestRun, setup: &Setup) -> (Option<Plan>, Diagnostics) {
        let state = lock(&self.states).get(&state_key(run)).map(|module| module.state.clone()).unwrap_or_default();
        let mut diagnostics = setup.warnings.clone();
        let plan = self.engine(setup).plan(&state, &options(run), &mut diagnostics);
        (plan, diagnostics)
    }

    fn judge_plan(&self, run: &TestRun, setup: Setup, plan: Plan, diagnostics: Diagnostics) -> Verdict {
        let outputs = plan.outputs.iter().map(|it| (it.name.clone(), marked(&it.after, it.sensitive))).collect();
        let verdict = self.judge(run, &setup, outputs, diagnostics, |assert| {
            self.engine(&setup).inspect_plan(&plan, &mut Diagnostics::new(), assert)
        });
        Verdict { product: Some(RunProduct::Plan(Box::new(plan), Box::new(setup.config))), ..verdict }
    }

    fn apply_and_judge(&self, position: usize, setup: Setup) -> Outcome<Verdict> {
        let run = &self.file.runs[position];
        let (plan, mut diagnostics) = self.plan(run, &setup);
        let Some(plan) = plan.filter(|plan| !plan.errored) else { return Err(diagnostics) };
        // The apply evaluates the check blocks again.
        diagnostics.retain(|it| !is_failure(it));
        let previous = lock(&self.states).remove(&state_key(run));
        let journal = previous.map_or_else(|| TestJournal::new(self.runner.workdir), |module| module.journal);
        journal.leave_out(faked_instances(&plan, &setup));
        let engine = self.engine(&setup);
        let state = engine.apply(&plan, &journal, &mut diagnostics);
        let outputs = state.outputs.iter().map(|(name, it)| (name.clone(), marked(&it.value, it.sensitive))).collect();
        let verdict = self.judge(run, &setup, outputs, diagnostics, |assert| {
            engine.inspect(&state, Some(&plan), &mut Diagnostics::new(), assert)
        });
        let applied = ModuleState { state: state.clone(), journal, setup, run_position: position };
        lock(&self.states).insert(state_key(run), applied);
        Ok(Verdict { product: Some(RunProduct::State(state)), ..verdict })
    }

    /// Also keeps the run's outputs for later ones. `inspect` must give the module's scope to its argument.
    fn judge(
        &self,
        run: &TestRun,
        setup: &Setup,
        outputs: Values,
        diagnostics: Diagnostics,
        inspect: impl FnOnce(&mut dyn FnMut(&dyn Scope) -> Status) -> Option<Status>,
    ) -> Verdict {
        let nulls = setup.config.root().outputs.keys().map(|name| (name.clone(), Value::NULL));
        let outputs = Value::object(nulls.chain(outputs));
        let (mut diagnostics, missing) = settle_failures(run, diagnostics);
        let goes_on = !run.only_plans && self.runner.workdir.dialect().tests.goes_on_after_missing_failure;
        let has_erred = diagnostics.has_errors() || (missing.has_errors() && !goes_on);
        let least = if missing.has_errors() { Status::Fail } else { Status::Pass };
        diagnostics.extend(missing);
        let status = match (has_erred, run.asserts.is_empty()) {
            (true, _) => Some(Status::Error),
            (false, true) => Some(Status::Pass),
            (false, false) => inspect(&mut |module| {
                let mut scope = TestScope::new(self.runner.workdir, setup.variables.clone(), &setup.earlier_outputs);
                scope.module = Some((module, outputs.clone()));
                assert_all(run, &scope, &mut diagnostics)
            }),
        };
        lock(&self.outputs).insert(run.name.clone(), outputs);
        Verdict::new(status.unwrap_or(Status::Error).max(least), diagnostics)
    }

    fn set_up(&self, run: &TestRun) -> Outcome<Setup> {
        let (workdir, file) = (self.runner.workdir, self.file);
        run.check_expected_failures()?;
        file.check_passed_providers(run)?;
        let folder = self.runner.suite.subject(run).map_or(Path::new("."), |subject| &subject.root().dir);
        let mut root = modules::load_root(workdir, self.inputs, folder)?;

        let earlier_outputs = lock(&self.outputs).clone();
        let mut scope = TestScope::new(workdir, variables::given(workdir, self.inputs, root.root()), &earlier_outputs);
        scope.variables.extend(self.declared.clone());
        let defined = variables::define(file, run, root.root(), &mut scope, &mut lock(&self.settled))?;
        let mut inputs = self.inputs.clone();
        for (name, value) in self.declared.clone().into_iter().chain(defined) {
            inputs.set(name, Input::Value(value));
        }
        inputs.keep_declared(root.root());

        let fakes = file.install(run, &mut root, &scope);
        let stubs = fakes.whole_modules();
        let key = run.module.as_ref().map_or_else(ModulePath::root, |module| module.key.clone());
        let config = modules::load_stubbed(workdir, &inputs, root, &key, &stubs)?;
        let mut warnings = Diagnostics::new();
        file.warn_of_hidden_overrides(run, &mut warnings);
        for overrides in [&file.overrides, &run.overrides] {
            overrides.check(&config, &stubs, &mut warnings);
        }
        if warnings.has_errors() {
            return Err(warnings);
        }
        let mut variables = scope.variables;
        for (name, variable) in config.root().variables.iter().filter(|(_, variable)| !variable.marks().is_empty()) {
            variables.entry(name.clone()).and_modify(|value| *value = value.clone().with_marks(variable.marks()));
        }
        Ok(Setup { config, inputs, fakes, variables, earlier_outputs, warnings })
    }

    fn engine<'s>(&self, setup: &'s Setup) -> Engine<'s>
    where
        'a: 's,
    {
        let mut engine = self.runner.workdir.engine(&setup.config, &setup.inputs, self.runner.providers);
        engine.parallelism.shared = self.runner.parallelism;
        Engine { fakes: Some(&setup.fakes), ..engine }
    }

    /// An interrupt does not stop this: what a test has made must not be lost track of. Also returns what is left.
    fn destroy(&self, state: &State, setup: &Setup, journal: &TestJournal<'_>) -> (Diagnostics, Vec<ObjectAddr>) {
        let stop = tempeh_engine::Stop::default();
        let mut diagnostics = Diagnostics::new();
        let engine = Engine { stop: &stop, ..self.engine(setup) };
        let plan = |refresh, diagnostics: &mut Diagnostics| {
            let options = PlanOptions { mode: PlanMode::Destroy, refresh, ..PlanOptions::default() };
            engine.plan(state, &options, diagnostics).filter(|plan: &Plan| !plan.errored)
        };
        // A run that failed may have left a configuration that cannot be refreshed.
        let plan = plan(Refresh::All, &mut Diagnostics::new()).or_else(|| plan(Refresh::None, &mut diagnostics));
        let mut left = match plan {
            Some(plan) => {
                journal.leave_out(faked_instances(&plan, setup));
                engine.apply(&plan, journal, &mut diagnostics)
            }
            None => state.clone(),
        };
        diagnostics.retain(Diagnostic::is_error);
        // What is left is written to a file, and these may hold ephemeral values.
        left.outputs.retain(|name, _| setup.config.root().outputs.get(name).is_some_and(|output| !output.ephemeral));
        let managed = left.instances().filter(|(addr, ..)| addr.mode() == tempeh_addr::Mode::Managed);
        let objects = managed.flat_map(|(addr, _, instance)| {
            instance.objects().map(move |(key, _)| ObjectAddr { instance: addr.clone(), deposed: key.cloned() })
        });
        let objects: Vec<_> = objects.collect();
        if objects.is_empty() {
            journal.remove();
        } else if let Some(detail) = diagnostics.ok(rescue(self.runner.workdir, left)) {
            diagnostics.push(Diagnostic::error("Test objects were left behind", detail));
            journal.remove();
        }
        (diagnostics, objects)
    }
}

/// The instances of a plan that a mock provider or an override stands in for.
fn faked_instances(plan: &Plan, setup: &Setup) -> HashSet<InstanceAddr> {
    let is_faked = |change: &&Change| setup.fakes.stand_in(&change.addr.instance, &change.provider).is_some();
    plan.changes.iter().filter(is_faked).map(|change| change.addr.instance.clone()).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn marked(value: &Value, is_sensitive: bool) -> Value {
    value.clone().with_marks(if is_sensitive { Marks::SENSITIVE } else { Marks::NONE })
}

fn options(run: &TestRun) -> PlanOptions {
    let targets = Addresses { targets: run.targets.clone(), patterns: Vec::new() };
    PlanOptions {
        mode: if run.only_refreshes { PlanMode::RefreshOnly } else { PlanMode::Normal },
        refresh: if run.refreshes { Refresh::All } else { Refresh::None },
        selection: if targets.is_empty() { Selection::Everything } else { Selection::Only(targets) },
        replace: run.replace.iter().cloned().filter_map(tempeh_addr::Target::into_instance).collect(),
        ..PlanOptions::default()
    }
}
