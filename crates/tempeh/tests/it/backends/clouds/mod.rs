//! Signing in to the clouds, for backends, key providers and module sources.
//!
//! Each test runs in a network namespace that has only loopback. The clouds' own host names lead through a proxy to a
//! mock, and each metadata service is that mock or is turned off.

mod aws;
mod azure;
mod google;
mod grpc;
mod keys;
mod mock;

use std::process::Command;

use libtest_mimic::{Failed, Trial};

use super::scripts::{RECOVERY, SHARED};
use super::servers;

const INSIDE_VARIABLE: &str = "TEMPEH_TEST_IN_NAMESPACE";

/// `asked TEXT` finds a request that the mock has had since `open`. `opens` and `refuses` add arguments to `$BASE`.
const PRELUDE: &str = r#"
unset ${!BAO_@} ${!VAULT_@} ${!ACTIONS_@} ${!SYSTEM_@} ${!IDENTITY_@} ${!MSI_@} ${!AZURESUBSCRIPTION_@} IMDS_ENDPOINT
mkdir ~/bin; export PATH=~/bin:$PATH ARM_MSI_ENDPOINT=http://127.0.0.1:1
program() { printf '#!/bin/sh\n%s\n' "$2" > ~/bin/$1; chmod +x ~/bin/$1; }
program az 'exit 1'
asked() { grep -E -- "$1" "$REQUESTS" > /dev/null || { echo "no '$1' in:"; cat "$REQUESTS"; return 1; }; }
never() { if grep -E -- "$1" "$REQUESTS"; then return 1; fi; }
open() { ARGUMENTS="$BASE; ${1-}"; use k; : > "$REQUESTS"; }
opens() { open "${1-}"; t init -reconfigure; }
refuses() { open "${2-}"; fails "$1" init -reconfigure; }
"#;

pub(super) fn mocked() -> impl Iterator<Item = Trial> {
    let can_isolate = namespace().arg("true").output().is_ok_and(|output| output.status.success());
    let scripts = [aws::SCRIPTS, azure::SCRIPTS, google::SCRIPTS, keys::SCRIPTS].concat();
    // Where the system allows no namespace, they are listed as ignored. `cargo xtask interop` fails there.
    scripts.into_iter().map(move |(name, script)| against_mock(name, script).with_ignored_flag(!can_isolate))
}

pub(super) fn interop() -> impl Iterator<Item = Trial> {
    let scripts = [aws::INTEROP, azure::INTEROP, keys::INTEROP].concat();
    let on_minio = |name, scripts: Vec<&'static str>| {
        isolated(name, move || {
            let folder = tempfile::tempdir()?;
            let server = servers::minio(folder.path());
            scripts.iter().try_for_each(|script| check(&server.settings, script))
        })
    };
    let on_servers = [
        on_minio("s3-minio", [SHARED, &[RECOVERY]].concat()),
        on_minio("s3-minio-access", aws::ON_MINIO.into()),
        isolated("openbao", || check(&servers::vault().settings, keys::ON_VAULT)),
        isolated("gcs-modules", || {
            let folder = tempfile::tempdir()?;
            check(&servers::gcs(folder.path()).settings, google::ON_EMULATOR)
        }),
    ];
    scripts.into_iter().map(|(name, script)| against_mock(name, script)).chain(on_servers)
}

fn against_mock(name: &str, script: &'static str) -> Trial {
    isolated(name, move || {
        let folder = tempfile::tempdir()?;
        check(&mock::start(folder.path()), script)
    })
}

fn check(settings: &str, script: &str) -> Result<(), Failed> {
    super::check(&format!("{PRELUDE}{}{settings}", keys::PRELUDE), script)
}

/// Starts this program again inside a namespace, for the one test, so that its servers are inside too.
pub(super) fn isolated(name: &str, test: impl FnOnce() -> Result<(), Failed> + Send + 'static) -> Trial {
    let name = format!("backends/{name}");
    Trial::test(name.clone(), move || {
        if std::env::var_os(INSIDE_VARIABLE).is_some() {
            return test();
        }
        let mut command = namespace();
        let output =
            command.arg(std::env::current_exe()?).args(["--exact", &name]).env(INSIDE_VARIABLE, "1").output()?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() && log.contains(" 1 passed") { Ok(()) } else { Err(log.into()) }
    })
}

/// Runs its further arguments with loopback as the only network.
fn namespace() -> Command {
    // The second does the same, on a system without iproute2.
    const RAISE_LOOPBACK: &str = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up 2> /dev/null || python3 -c '
import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x49))' && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", RAISE_LOOPBACK, "sh"]);
    command
}
