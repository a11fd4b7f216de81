//! Telling the user how an installation goes.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use tempeh_addr::ModulePath;
use tempeh_install::{Event, LockFile, LockFileChange, Trust};
use tempeh_syntax::Diagnostic;
use tempeh_workdir::downloads::Downloads;

use crate::ui::{Bars, Ui};

/// Gives `work` leave to download modules, and tells the user how that goes.
pub(crate) fn with_downloads<T>(ui: &Ui, upgrade: bool, work: impl FnOnce(Downloads<'_>) -> T) -> T {
    let on_placed = |module: &ModulePath, folder: &Path| {
        ui.say(format!("- {} in {}", module.names().join("."), folder.display()));
    };
    work(Downloads { upgrade, report: &reporter(ui), on_placed: &on_placed })
}

pub(crate) fn reporter(ui: &Ui) -> impl Fn(Event<'_>) + Sync {
    let bars = Mutex::new(Bars::default());
    move |event| {
        let mut bars = bars.lock().unwrap_or_else(PoisonError::into_inner);
        let line = match event {
            Event::Downloading { .. } | Event::DownloadEnded { .. } if !ui.owns_screen() => return,
            Event::Downloading { name, done, total } => return bars.advance(name, done, total),
            Event::DownloadEnded { name } => return bars.end(name),
            Event::RegistryWarning { source, text } => {
                return ui.report(Diagnostic::warning(format!("The registry warns about {}", source.short()), text));
            }
            Event::Finding { source, locked: true, .. } => {
                format!("- Reusing the locked version of {}", source.short())
            }
            Event::Finding { source, constraints, .. } if constraints.is_empty() => {
                format!("- Finding latest version of {}...", source.short())
            }
            Event::Finding { source, constraints, .. } => {
                format!("- Finding {} versions matching \"{constraints}\"...", source.short())
            }
            Event::AlreadyInstalled { source, version } => {
                format!("- Using previously-installed {} v{version}", source.short())
            }
            Event::Installing { source, version } => format!("- Installing {} v{version}...", source.short()),
            Event::Installed { source, version, trust } => {
                format!("- Installed {} v{version} ({})", source.short(), describe(trust))
            }
            Event::Retrieved { source, version, platform, trust } => {
                format!("- Retrieved {} v{version} for {platform} ({})", source.short(), describe(trust))
            }
            Event::FetchingModule { path, source, version } => {
                let version = version.map(|version| format!(" {version}")).unwrap_or_default();
                format!("Downloading {source}{version} for {}...", path.names().join("."))
            }
        };
        bars.erase();
        ui.say(tempeh_render::printable(&line));
    }
}

fn describe(trust: &Trust) -> String {
    match trust {
        Trust::Unauthenticated => "unauthenticated".into(),
        Trust::Checksum => "verified checksum".into(),
        Trust::Unsigned => "unsigned: the registry has no key for it".into(),
        Trust::Signed { key_id, has_expired: false } => format!("signed, key ID {key_id}"),
        Trust::Signed { key_id, has_expired: true } => format!("signed, key ID {key_id}, which has expired"),
    }
}

pub(crate) fn announce(ui: &Ui, change: LockFileChange) {
    match change {
        LockFileChange::None => {}
        LockFileChange::Created => {
            ui.say(format!("\nThe choices are in {}. Keep it in version control.", LockFile::NAME));
        }
        LockFileChange::Updated => ui.say(format!("\n{} has changed. Review it, and commit it.", LockFile::NAME)),
        LockFileChange::Withheld => ui.report(Diagnostic::warning(
            "Provider lock file not updated",
            "There are new checksums to record. Run init without -lockfile=readonly to do so.",
        )),
    }
}
