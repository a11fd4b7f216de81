//! `plan -watch`: planning again whenever a file that the plan read is saved.
//!
//! It takes no lock, asks no question and saves no plan, since what it has read may be out of date.

mod files;
mod planner;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use tempeh_engine::{PlanOptions, Refresh};
use tempeh_plan::Plan;
use tempeh_render::review;
use tempeh_workdir::variables::Assignment;

use self::files::{Looks, Watched};
use self::planner::Planner;
use crate::context::Context;
use crate::planning::PlanningArgs;
use crate::{Outcome, cannot};

const FILE_POLL: Duration = Duration::from_millis(30);
/// An editor may save in several writes, so the files must stay as they are for this long.
const SETTLING_TIME: Duration = Duration::from_millis(10);
const REMOTE_STATE_POLL: Duration = Duration::from_secs(10);

struct Watch<'a> {
    context: &'a Context,
    args: &'a PlanningArgs,
    planner: Planner<'a>,
    looks: Looks,
    /// The last one without errors.
    last_plan: Option<Plan>,
    enter_pressed: Receiver<()>,
}

/// Runs until it is interrupted.
pub(crate) fn run(context: &Context, args: &PlanningArgs) -> Outcome {
    context.user.catch_interrupts();
    let planner = Planner::new(context);
    let mut watch = Watch { context, args, planner, looks: Looks::default(), last_plan: None, enter_pressed: keys()? };
    watch.plan();
    while let Some(cause) = watch.wait() {
        context.ui.say(format!("\n{} {}", "─".repeat(8), tempeh_render::printable(&cause)));
        watch.plan();
    }
    Ok(ExitCode::SUCCESS)
}

/// Gives a message for each line that is typed.
fn keys() -> Outcome<Receiver<()>> {
    let (sender, receiver) = channel();
    let read = move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|_| sender.send(()));
    std::thread::Builder::new().spawn(read).map_err(cannot("start", "a thread"))?;
    Ok(receiver)
}

impl Watch<'_> {
    fn plan(&mut self) {
        let ui = &self.context.ui;
        let start = Instant::now();
        let start_time = SystemTime::now();
        let looks = self.looks.again();
        let options = self.args.options(self.context);
        let planned = options.and_then(|options| Ok((self.planner.plan(&options)?, options)));
        let has_failed = planned.as_ref().map_or(true, |(plan, _)| plan.errored);
        self.looks = looks.after_plan(self.watched(has_failed), start_time);

        let outcome = match planned {
            Ok((plan, options)) if !plan.errored => {
                self.show(plan);
                format!("Planned in {} ms. {}", start.elapsed().as_millis(), self.age_of_reads(&options, start))
            }
            failure => {
                failure.err().into_iter().flatten().for_each(|diagnostic| ui.report(diagnostic));
                "Planning failed.".into()
            }
        };
        ui.show_diagnostics();
        ui.say(format!("\n{outcome}\nWatching. Press Enter to read everything again, or Ctrl-C to stop."));
    }

    fn show(&mut self, plan: Plan) {
        let ui = &self.context.ui;
        if let Some(last) = &self.last_plan {
            ui.print(review::difference(last, &plan, ui.style));
        }
        ui.print(review::summary(&review::Review::of_plan(&plan, None), ui.style));
        self.last_plan = Some(plan);
    }

    fn age_of_reads(&self, options: &PlanOptions, plan_start: Instant) -> String {
        let age = match self.planner.reading_since() {
            _ if options.refresh == Refresh::None => return "No object was read.".into(),
            Some(since) if since < plan_start => since.elapsed().as_secs(),
            _ => return "Its reads are fresh.".into(),
        };
        let age = if age < 120 { format!("{age} s") } else { format!("{} min", age / 60) };
        format!("Its reads are up to {age} old.")
    }

    fn watched(&self, has_failed: bool) -> BTreeSet<Watched> {
        let workdir = &self.planner.workdir;
        let root = &workdir.environment.working_dir;
        let mut files = workdir.files_read();
        files.extend(self.planner.state_file());
        // What `init` and `workspace select` write.
        files.insert(root.join(".terraform.lock.hcl"));
        files.extend(["terraform.tfstate", "environment", "modules/modules.json"].map(|it| workdir.data_dir.join(it)));
        for assignment in &workdir.options.variables {
            if let Assignment::File(path) = assignment {
                files.insert(root.join(path));
            }
        }
        let mut watched = Watched::around(files);
        // What a failed plan lacks may be a module that is yet to be written.
        watched.insert(if has_failed { Watched::Tree(root.clone()) } else { Watched::Module(root.clone()) });
        watched
    }

    /// Waits for a reason to plan again, and says what it is. There is none after an interrupt.
    fn wait(&mut self) -> Option<String> {
        let mut state_asked = Instant::now();
        while !self.context.stop.is_requested() {
            if self.enter_pressed.try_iter().count() > 0 {
                self.planner.forget();
                return Some("Reading everything again.".into());
            }
            let poll_start = Instant::now();
            if let Some(path) = self.looks.first_difference(&self.looks.again()) {
                let path = path.strip_prefix(&self.context.environment.working_dir).unwrap_or(path);
                self.wait_until_settled();
                return Some(format!("{} has changed.", path.display()));
            }
            // However many files there are, polling takes no more than a tenth of a core.
            std::thread::sleep(FILE_POLL.max(10 * poll_start.elapsed()));
            if state_asked.elapsed() >= REMOTE_STATE_POLL {
                if self.planner.has_remote_state_changed() {
                    return Some("The state has changed.".into());
                }
                state_asked = Instant::now();
            }
        }
        None
    }

    fn wait_until_settled(&self) {
        let mut looks = self.looks.again();
        while !self.context.stop.is_requested() {
            std::thread::sleep(SETTLING_TIME);
            let later = looks.again();
            if later == looks {
                return;
            }
            looks = later;
        }
    }
}
