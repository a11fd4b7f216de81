//! Choosing versions, and putting packages in place.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempeh_config::addr::ProviderSource;
use tempeh_config::version::{Constraints, Version};
use tempeh_syntax::{Diagnostic, Diagnostics};
use tempfile::TempDir;

use crate::files::{cannot, make_parent};
use crate::providers::executable_in;
use crate::source::{Package, package_folder};
use crate::{Location, Lock, LockFile, Method, Providers, Requirements, platform};

const MAX_UNPACKED_BYTES: u64 = 8 << 30;

#[derive(Clone, Debug, Default)]
pub struct InitOptions {
    /// Choose the newest allowed versions, whatever is locked.
    pub upgrade: bool,
    /// `-lockfile=readonly`
    pub readonly: bool,
    /// `-plugin-dir`: the only places to look in.
    pub plugin_dirs: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Finding { source: &'a ProviderSource, constraints: &'a Constraints, locked: bool },
    AlreadyInstalled { source: &'a ProviderSource, version: &'a Version },
    Installing { source: &'a ProviderSource, version: &'a Version },
    Installed { source: &'a ProviderSource, version: &'a Version },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockFileChange {
    None,
    Created,
    Updated,
    /// New checksums were not recorded, because the file is read-only. That deserves a warning.
    Withheld,
}

impl Providers<'_> {
    /// Installs what is required, and brings the lock file up to date.
    pub fn init(
        &mut self,
        requirements: &Requirements,
        options: &InitOptions,
        report: &mut dyn FnMut(Event<'_>),
    ) -> Result<LockFileChange, Diagnostics> {
        if options.upgrade && options.readonly {
            let detail = "An upgrade changes the lock file, so -upgrade cannot go with -lockfile=readonly.";
            return Err(Diagnostic::error("Conflicting options", detail).into());
        }
        let methods = match &options.plugin_dirs[..] {
            [] => self.config.methods(),
            folders => folders.iter().cloned().map(Location::Folder).map(Method::new).collect(),
        };
        let mut installer = Installer { providers: self, methods, upgrade: options.upgrade, report };
        let mut diagnostics = Diagnostics::new();
        let mut chosen = LockFile::default();
        for (source, constraints) in requirements {
            let previous = || self.lock_file.providers.get(source).cloned();
            let lock = match self.manages(source).then(|| installer.ensure(source, constraints)) {
                None => previous(),
                // A provider under development may not be published yet.
                Some(Err(_)) if self.config.dev_overrides.contains_key(source) => previous(),
                Some(result) => diagnostics.ok(result),
            };
            chosen.providers.extend(lock.map(|lock| (source.clone(), lock)));
        }
        let chosen = diagnostics.into_result(chosen)?;
        Ok(self.record(chosen, options.readonly)?)
    }

    fn record(&mut self, chosen: LockFile, readonly: bool) -> Result<LockFileChange, Diagnostic> {
        if chosen.selects_same(&self.lock_file) {
            return Ok(LockFileChange::None);
        }
        if readonly && chosen.providers.keys().eq(self.lock_file.providers.keys()) {
            return Ok(LockFileChange::Withheld);
        }
        if readonly {
            let detail = "The set of required providers has changed. Run init without -lockfile=readonly to record it.";
            return Err(Diagnostic::error("The lock file is out of date", detail));
        }
        chosen.write(&self.lock_path)?;
        let previous = std::mem::replace(&mut self.lock_file, chosen);
        Ok(if previous.providers.is_empty() { LockFileChange::Created } else { LockFileChange::Updated })
    }
}

struct Installer<'a> {
    providers: &'a Providers<'a>,
    methods: Vec<Method>,
    upgrade: bool,
    report: &'a mut dyn FnMut(Event<'_>),
}

impl Installer<'_> {
    fn ensure(&mut self, source: &ProviderSource, constraints: &Constraints) -> Result<Lock, Diagnostic> {
        let previous = self.providers.lock_file.inherited(source);
        let pinned = previous.as_ref().map(|lock| &lock.version).filter(|_| !self.upgrade);
        (self.report)(Event::Finding { source, constraints, locked: pinned.is_some() });
        let version = match pinned {
            Some(version) if constraints.is_empty() || constraints.allows(version) => version.clone(),
            Some(version) => {
                let advice = "Run \"tempeh init -upgrade\" to choose again.";
                let detail =
                    format!("It is locked at {version}, but the configuration asks for \"{constraints}\". {advice}");
                return Err(failure(source, detail));
            }
            None => self.newest(source, constraints)?,
        };
        let hashes = previous.filter(|lock| lock.version == version).map(|lock| lock.hashes).unwrap_or_default();
        let mut lock = Lock { version, constraints: constraints.clone(), hashes };

        let version = &lock.version;
        let target = package_folder(&self.providers.folder, source, version);
        if self.holds_locked(&target, &lock) {
            (self.report)(Event::AlreadyInstalled { source, version });
            return Ok(lock);
        }
        (self.report)(Event::Installing { source, version });
        let checksum = self.install(source, &lock, &target)?;
        (self.report)(Event::Installed { source, version });
        lock.hashes.insert(checksum);
        Ok(lock)
    }

    fn holds_locked(&self, folder: &Path, lock: &Lock) -> bool {
        !lock.hashes.is_empty()
            && self.providers.checksums.of_folder(folder).is_ok_and(|hash| lock.hashes.contains(&hash))
    }

    fn methods_for(&self, source: &ProviderSource) -> impl Iterator<Item = &Location> {
        self.methods.iter().filter(|method| method.serves(source)).map(|method| &method.location)
    }

    fn packages(&self, source: &ProviderSource) -> impl Iterator<Item = (Version, Package)> {
        self.methods_for(source).filter_map(|location| location.packages(source)).flatten()
    }

    fn newest(&self, source: &ProviderSource, constraints: &Constraints) -> Result<Version, Diagnostic> {
        // A place that we cannot ask might have a newer version, so choosing without it would be a guess.
        let all_known = self.methods_for(source).all(|location| location.packages(source).is_some());
        let allowed = self.packages(source).map(|(version, _)| version).filter(|version| constraints.allows(version));
        let wanted =
            if constraints.is_empty() { "release".into() } else { format!("version matching \"{constraints}\"") };
        allowed.max().filter(|_| all_known).ok_or_else(|| self.not_found(source, &wanted))
    }

    fn not_found(&self, source: &ProviderSource, wanted: &str) -> Diagnostic {
        if let Some(location) = self.methods_for(source).find(|location| location.packages(source).is_none()) {
            let advice = "Use a filesystem_mirror in the CLI configuration, or -plugin-dir.";
            return failure(source, format!("Installing it from {location} is not supported yet. {advice}"));
        }
        let places: Vec<String> = self.methods_for(source).map(Location::to_string).collect();
        if places.is_empty() {
            return failure(source, "No method in the CLI configuration's provider_installation includes it.".into());
        }
        failure(source, format!("There is no {wanted} of {source} for {} in {}.", platform(), places.join(" or ")))
    }

    /// Returns the package's `h1:` checksum.
    fn install(&self, source: &ProviderSource, lock: &Lock, target: &Path) -> Result<String, Diagnostic> {
        let package = || {
            let found = self.packages(source).find(|(version, _)| *version == lock.version);
            found
                .map(|(_, package)| package)
                .ok_or_else(|| self.not_found(source, &format!("version {}", lock.version)))
        };
        let Some(cache) = &self.providers.config.plugin_cache_dir else {
            return self.place(&package()?, source, lock, target);
        };
        let cached = package_folder(cache, source, &lock.version);
        if !self.holds_locked(&cached, lock) {
            let checksum = self.place(&package()?, source, lock, &cached)?;
            let vouched = Lock { hashes: [checksum].into(), ..lock.clone() };
            return self.place(&Package::Unpacked(cached), source, &vouched, target);
        }
        self.place(&Package::Unpacked(cached), source, lock, target)
    }

    /// Stages a link or the unpacked files beside `target`, checks them, and renames them into place.
    fn place(
        &self,
        package: &Package,
        source: &ProviderSource,
        lock: &Lock,
        target: &Path,
    ) -> Result<String, Diagnostic> {
        let checksums = &self.providers.checksums;
        let stage = make_parent(target).and_then(TempDir::new_in).map_err(cannot("write", target))?;
        let staged = stage.path().join("new");
        let (contents, zip_checksum) = match package {
            Package::Unpacked(folder) => {
                let original = fs::canonicalize(folder).map_err(cannot("read", folder))?;
                symlink(original, &staged).map_err(cannot("write", target))?;
                (folder, None)
            }
            Package::Zip(zip) => {
                unpack(zip, &staged).map_err(cannot("unpack", zip))?;
                (&staged, Some(checksums.of_zip(zip).map_err(cannot("read", zip))?))
            }
        };
        let checksum = checksums.of_folder(contents).map_err(cannot("read", contents))?;
        if !lock.accepts(&checksum) && !zip_checksum.is_some_and(|hash| lock.accepts(&hash)) {
            return Err(failure(
                source,
                format!(
                    "The package of version {} has the checksum {checksum}, which {} does not list. \
                 Either it was altered, or the lock file was made on another platform.",
                    lock.version,
                    LockFile::NAME
                ),
            ));
        }
        executable_in(contents, source)?;
        // Another run may be using an equal package there, or may put one there while we do.
        let is_there = || checksums.of_folder(target).is_ok_and(|present| present == checksum);
        if !is_there() {
            let _ = fs::rename(target, stage.path().join("old"));
            let renamed = fs::rename(&staged, target);
            renamed.or_else(|error| if is_there() { Ok(()) } else { Err(error) }).map_err(cannot("write", target))?;
        }
        Ok(checksum)
    }
}

fn failure(source: &ProviderSource, detail: String) -> Diagnostic {
    Diagnostic::error(format!("Cannot install the provider {}", source.short()), detail)
}

/// Makes only plain files and folders, so that no entry can lead another out of `folder`.
fn unpack(zip: &Path, folder: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(zip)?))?;
    let mut allowance = MAX_UNPACKED_BYTES;
    fs::create_dir(folder)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.enclosed_name().filter(|name| !name.components().any(|part| part.as_os_str() == ".."));
        let path = folder.join(name.ok_or_else(|| io::Error::other("an entry's name leads out of the package"))?);
        if entry.is_dir() {
            continue;
        }
        make_parent(&path)?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        allowance -= io::copy(&mut (&mut entry).take(allowance), &mut file)?;
        if allowance == 0 {
            return Err(io::Error::other(format!("it holds more than {} GiB", MAX_UNPACKED_BYTES >> 30)));
        }
        let is_executable = entry.unix_mode().is_none_or(|mode| mode & 0o100 != 0);
        file.set_permissions(Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))?;
    }
    Ok(())
}
