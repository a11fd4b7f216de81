//! Installs made-up packages from mirrors in a temporary folder.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use tempeh_addr::{ModulePath, ProviderSource};
use tempeh_install::*;
use tempeh_syntax::{Diagnostics, SourceMap};
use zip::write::SimpleFileOptions;

const MIRROR: &str = "provider_installation {\n filesystem_mirror { path = \"mirror\" }\n}";
const PROGRAM: &str = "terraform-provider-a";

struct World(tempfile::TempDir);

impl World {
    fn new(cli_config: &str) -> Self {
        let world = Self(tempfile::tempdir().unwrap());
        world.write(".tofurc", cli_config);
        world
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn publish(&self, version: &str, text: &str) {
        self.write(&format!("mirror/{}/{version}/{}/{PROGRAM}", source(), platform()), text);
    }

    fn publish_zip(&self, version: &str, entry: &str) {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        zip.start_file(entry, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        zip.write_all(b"x").unwrap();
        let name = format!("mirror/{}/{PROGRAM}_{version}_{}.zip", source(), platform());
        self.write(&name, zip.finish().unwrap().into_inner());
    }

    fn config(&self) -> Result<CliConfig, String> {
        let home = self.0.path().to_str().unwrap();
        let variables = [("HOME", home), ("XDG_DATA_DIRS", home)].into_iter().collect();
        let mut diagnostics = Diagnostics::new();
        let config = CliConfig::load(
            Environment { variables, start_dir: home.into(), ..Environment::default() },
            &SourceMap::new(),
            &mut diagnostics,
        );
        diagnostics.into_result(config).map_err(|errors| format!("{errors:?}"))
    }

    fn with<T>(&self, act: impl FnOnce(Providers<'_>) -> Result<T, Diagnostics>) -> Result<T, String> {
        let config = self.config()?;
        let providers = Providers::open(&config, self.0.path(), &self.path(".terraform"), &SourceMap::new());
        providers.map_err(Diagnostics::from).and_then(act).map_err(|errors| format!("{errors:?}"))
    }

    fn init(&self, constraints: &str, options: &InitOptions) -> Result<LockFileChange, String> {
        self.with(|mut providers| providers.init(&[(source(), constraints.parse().unwrap())].into(), options, &|_| {}))
    }

    fn find(&self, constraints: &str) -> Result<Installed, String> {
        self.with(|providers| Ok(providers.find(&source(), &constraints.parse().unwrap())?))
    }

    fn version(&self) -> String {
        self.find("").unwrap().version.unwrap().to_string()
    }
}

fn source() -> ProviderSource {
    ProviderSource::implied("a", ProviderSource::OPENTOFU_HOST)
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, String>, reason: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn packed_and_unpacked_packages_give_the_same_lock_file() {
    for packed in [false, true] {
        let world = World::new(MIRROR);
        if packed {
            world.publish_zip("1.2.0", PROGRAM);
        } else {
            world.publish("1.2.0", "x");
        }
        world.publish("2.0.0", "y");
        assert_eq!(world.init("<2,>=1", &InitOptions::default()), Ok(LockFileChange::Created));
        assert_eq!(fs::read_to_string(world.path(LockFile::NAME)).unwrap(), include_str!("expected.lock.hcl"));
        assert_eq!(fs::read(world.find("").unwrap().executable).unwrap(), b"x");
        assert_eq!(world.init("<3", &InitOptions::default()), Ok(LockFileChange::None));
    }
}

#[test]
fn a_locked_version_stays_until_an_upgrade() {
    let world = World::new(MIRROR);
    world.publish("1.0.0", "x");
    refused(world.find(""), "No version");
    refused(world.init("", &InitOptions { readonly: true, ..InitOptions::default() }), "out of date");
    world.init("", &InitOptions::default()).unwrap();
    world.publish("1.10.0", "y");
    world.publish("2.0.0-beta", "z");
    world.init("", &InitOptions::default()).unwrap();
    assert_eq!(world.version(), "1.0.0");
    refused(world.find("> 1.0"), "locked at 1.0.0");
    refused(world.init("> 1.0", &InitOptions::default()), "locked at 1.0.0");
    assert_eq!(world.init("", &InitOptions { upgrade: true, ..InitOptions::default() }), Ok(LockFileChange::Updated));
    assert_eq!(world.version(), "1.10.0");
}

#[test]
fn a_changed_package_is_refused() {
    let world = World::new(MIRROR);
    world.publish("1.0.0", "x");
    world.init("", &InitOptions::default()).unwrap();
    world.publish("1.0.0", "y");
    refused(world.find(""), "matches no checksum");
    fs::remove_dir_all(world.path(".terraform")).unwrap();
    refused(world.init("", &InitOptions::default()), "does not list");
    refused(world.find(""), "is not in");
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let world = World::new(MIRROR);
    world.publish_zip("1.0.0", "../escaped");
    refused(world.init("", &InitOptions::default()), "leads out");
}

#[test]
fn the_plugin_cache_serves_locked_packages() {
    let world = World::new(&format!("plugin_cache_dir = \"${{HOME}}/cache\"\n{MIRROR}"));
    world.publish_zip("1.0.0", PROGRAM);
    world.init("", &InitOptions::default()).unwrap();
    for folder in ["mirror", ".terraform"] {
        fs::remove_dir_all(world.path(folder)).unwrap();
    }
    world.init("", &InitOptions::default()).unwrap();
    let executable = world.find("").unwrap().executable.canonicalize().unwrap();
    assert!(executable.starts_with(world.path("cache").canonicalize().unwrap()));
}

#[test]
fn a_version_that_terraform_locked_carries_over() {
    let world = World::new(MIRROR);
    world.publish("1.0.0", "x");
    world.publish("2.0.0", "x");
    world.write(
        LockFile::NAME,
        "provider \"registry.terraform.io/hashicorp/a\" {\nversion = \"1.0.0\"\nhashes = [\"h1:a\"]\n}",
    );
    world.init("", &InitOptions::default()).unwrap();
    assert_eq!(world.version(), "1.0.0");
}

#[test]
fn implied_mirrors_and_overrides_need_no_registry() {
    let world = World::new("");
    world.write(&format!("terraform.d/plugins/{}/1.0.0/{}/{PROGRAM}", source(), platform()), "x");
    world.init("", &InitOptions::default()).unwrap();
    assert_eq!(world.version(), "1.0.0");

    world.write(
        ".tofurc",
        "provider_installation {\n dev_overrides {\n \"hashicorp/a\" = \"dev\" // mine\n }\n filesystem_mirror { path = \"none\" }\n}",
    );
    world.write("dev/terraform-provider-a", "x");
    assert_eq!(world.find("> 5").unwrap().executable, world.path("dev/terraform-provider-a"));
}

#[test]
fn settings_that_cannot_work_say_why() {
    for (methods, reason) in [
        ("oci_mirror { repository_template = \"example.com/${hostname}/${type}\" }", "must use ${namespace}"),
        ("oci_mirror { repository_template = \"example.com/${name}\" }", "but not name"),
        ("network_mirror { url = \"http://127.0.0.1/\" }", "not an https URL"),
        ("filesystem_mirror {\n path = \"mirror\"\n exclude = [\"hashicorp/*\"] }", "No method"),
        ("filesystem_mirror {\n path = \"mirror\"\n include = [\"*/a\"] }", "not a pattern"),
        ("filesystem_mirror { path = \"elsewhere\" }", "There is no release"),
        ("filesystem_mirror {}", "needs the argument"),
        ("mirror {}", "The methods are"),
        ("direct {", "closing brace"),
        (&format!("a = {}", "[".repeat(99)), "nesting"),
    ] {
        let world = World::new(&format!("provider_installation {{\n{methods}\n}}"));
        world.publish("1.0.0", "x");
        refused(world.init("", &InitOptions::default()), reason);
    }
}

#[test]
fn the_module_manifest_keeps_its_bytes() {
    let text =
        r#"{"Modules":[{"Key":"","Source":"","Dir":"."},{"Key":"a.b","Source":"x/y/z","Version":"1.0.0","Dir":"m"}]}"#;
    let world = World::new("");
    world.write("in/modules/modules.json", text);
    let manifest = ModuleManifest::read(&world.path("in")).unwrap();
    assert_eq!(manifest.get(&ModulePath::from_iter(["a".into(), "b".into()])).unwrap().dir, PathBuf::from("m"));
    manifest.write(&world.path("out")).unwrap();
    assert_eq!(fs::read_to_string(world.path("out/modules/modules.json")).unwrap(), text);
}
