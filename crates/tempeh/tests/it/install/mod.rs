//! Installing from a registry on loopback. The tests are scripts, as in [`crate::cli`].

mod oci;
mod release;
pub(crate) mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Failed, Trial};
use tempfile::TempDir;

/// `$H` is the server, and `$S` its folder. `need NAME [CONSTRAINT]` and `call NAME SOURCE [LINE]` add to the module.
const PRELUDE: &str = r#"
export SSL_CERT_FILE=$S/cert.pem HOME=$PWD/../home NO_PROXY=127.0.0.1; unset TF_CLI_CONFIG_FILE XDG_CONFIG_HOME
mkdir -p $HOME/.terraform.d/plugins; : > main.tf; L=.terraform.lock.hcl
need() {
  echo "$1 = { source = \"$H/test/$1\", version = \"${2:->0}\" }" > $1.need
  printf 'terraform {\nrequired_providers {\n%s\n}\n}\n' "$(cat *.need)" > need.tf
}
call() { printf 'module "%s" {\nsource = "%s"\n%s\n}\noutput "%s" { value = module.%s.o }\n' $1 "$2" "${3:-}" $1 $1 >> main.tf; }
put() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; }
module() { put "$1/main.tf" "output \"o\" { value = \"$2\" }"; }
nothing_installed() { [ ! -e $L ]; [ -z "$(find . -path './.terraform/*/*')" ]; }
for version in 1.0.0 1.1.0 2.0.0; do
  module ../pack/top-$version/sub v$version; tar -czf $S/files/$version.tgz -C ../pack top-$version
  put $S/v1/m/test/net/any/$version/download "{\"location\":\"/files/$version.tgz//top-${version/2.0.0/*}\"}"
done
put $S/v1/m/test/net/any/versions '{"modules":[{"versions":[{"version":"1.0.0"},{"version":"1.1.0"},{"version":"2.0.0"}]}]}'
"#;

const ALONE: &[(&str, &str)] = &[
    (
        "providers-are-chosen-locked-and-upgraded",
        r#"need a '~> 1.0.0'; need b; t init | has "Installed $H/test/a v1.0.0 (signed, key ID"
        [ $(grep -c zh: $L) = 4 ]; [ $(grep -c h1: $L) = 2 ]; rm $S/log; need a; t init > /dev/null; [ ! -e $S/log ]
        t init -upgrade | has 'a v1.1.0'; need c; fails 'There is no version' init"#,
    ),
    (
        "every-platform-is-locked-at-once",
        r#"need b; sum=$(grep plan9 $S/files/b_1.0.0_SHA256SUMS | cut -c-64); h1() { printf "h1:%043d=" $1; }
        listed="\"plan9_arm\":{\"hashes\":[\"zh:$sum\",\"$(h1 1)\",\"h1:bad\"]},\"unsigned_arm\":{\"hashes\":[\"$(h1 2)\"]}"
        sed -i.old "s/^{/{\"packages\":{$listed},/" $S/v1/p/test/b/*/download/*/*; t init > /dev/null
        has $(h1 1) < $L; [ $(grep -c h1: $L) = 2 ]; rm -r .terraform $L
        t providers mirror -platform plan9_arm $S/m > /dev/null; t providers mirror $S/m > /dev/null
        for trust in false:1 true:2; do
          put ~/.tofurc "provider_installation { network_mirror { url = \"https://$H/m/\", trust_all_hashes = ${trust%:*} } }"
          t init > /dev/null; [ $(grep -c h1: $L) = ${trust#*:} ]; rm -r .terraform $L
        done"#,
    ),
    (
        "locking-and-mirroring-take-terraforms-flags",
        r#"need a 1.0.0; export TF_PLUGIN_CACHE_DIR=$HOME/cache; t init > /dev/null; rm $L $S/log
        t providers lock -enable-plugin-cache -test-directory=other > /dev/null; has h1: < $L; [ -z "$(grep -s zip $S/log)" ]
        need a; t providers mirror locked > /dev/null; t providers mirror -lock-file=false newest > /dev/null
        ls locked/*/test/a | has 1.0.0.json; ls newest/*/test/a | has 1.1.0.json; has '"1.0.0"' < $L"#,
    ),
    (
        "an-altered-package-is-refused",
        r"need b; for zip in $S/files/b_*.zip; do echo >> $zip; done; fails 'not have the checksum' init; nothing_installed",
    ),
    (
        "an-altered-release-is-refused",
        r#"need b; sums=$S/files/b_1.0.0_SHA256SUMS; cp $sums ../sums; echo >> $sums; fails 'does not match' init
        cp ../sums $sums; sed -i.old 's/"shasum":"..../"shasum":"0000/' $S/v1/p/test/b/*/download/*/*; fails SHA256SUMS init
        sed -i.old 's/"gpg_public_keys"/"other"/' $S/v1/p/test/b/*/download/*/*; fails 'none of the keys' init
        SSL_CERT_FILE=/dev/null fails 'Cannot reach' init; nothing_installed"#,
    ),
    (
        "a-package-has-the-size-that-its-registry-gives",
        r#"need b; zip=$(ls $S/files/b_*.zip | grep -v plan9); platform=${zip##*1.0.0_}; size=$(($(wc -c < $zip)))
        edit() { sed -i.old "$1" $S/v1/p/test/b/*/download/*/*; rm -f $S/v1/p/test/b/*/download/*/*.old; }
        edit "s/^{/{\"packages\":{\"${platform%.zip}\":{\"package_size\":1,\"hashes\":[\"zh:0\"]}},/"
        fails 'two different checksums' init; edit 's/"zh:0"//'; fails "has $size bytes" init; nothing_installed
        edit "s/size\":1,/size\":$size,/"; t init | has Installed"#,
    ),
    (
        "a-weak-signature-counts-only-for-a-named-provider",
        r#"need b; sums=$S/files/b_1.0.0_SHA256SUMS; echo checksums > $sums
        sed -n '/BEGIN PGP SIGNATURE/,$p' $FIXTURES/openpgp/dsa.asc > $sums.sig
        key=$(awk '{ printf "%s\\\\n", $0 }' $FIXTURES/openpgp/dsa.asc); sed -i.old "s|armor\":\"|&$key|" $S/v1/p/test/b/*/download/*/*
        fails DSA init; has TEMPEH_ALLOW_WEAK_SIGNATURE=$H/test/b < ../log
        TEMPEH_ALLOW_WEAK_SIGNATURE=$H/test/a fails DSA init
        # The signature counts now, and the list that it covers is read.
        export TEMPEH_ALLOW_WEAK_SIGNATURE=a/b,$H/test/b; fails SHA256SUMS init; echo >> $sums; fails 'does not match' init"#,
    ),
    (
        "archives-come-in-every-format-and-are-pinned",
        r#"cp $FIXTURES/archives/*.tar.* $S/files; cp $S/files/gnu.tar.bz2 $S/files/plain; echo text > ../text
        sum() { echo "file$1(\"$S/files/plain\")" | (cd ..; t console) | tr -d '"'; }
        n=0; for source in gnu.tar.bz2 posix-1.0.tar.xz "plain?archive=tar.bz2&checksum="{md5:$(sum md5),$(sum sha1),sha512:$(sum sha512)}; do
          n=$((n + 1)); echo "module \"m$n\" { source = \"https://$H/files/$source\" }" >> main.tf
        done
        t get > /dev/null; for n in 1 2 3 4 5; do cmp .terraform/modules/m$n/hard ../text; done"#,
    ),
    (
        "the-engines-version-has-the-looser-rules",
        r#"for wanted in '~> 0' '>= 1.0.0.1'; do echo "terraform { required_version = \"$wanted\" }" > main.tf; t validate > /dev/null; done
        echo 'terraform { required_version = "~> 0.1" }' > main.tf; fails 'Unsupported core version' validate"#,
    ),
    (
        "the-lock-file-outranks-the-registry",
        r#"need b; t init > /dev/null; rm -r .terraform; sed -i.old '/h1:/d' $L; t init > /dev/null; has h1: < $L
        rm -r .terraform; sed -i.old 's/"\(h1\|zh\):/&0/' $L; fails 'does not list' init"#,
    ),
    (
        "failures-are-retried-or-quoted",
        r"need b; echo 423 > $S/v1/p/test/b/versions.status; fails '423 Locked' init
        echo 503 > $S/v1/p/test/b/versions.status; for zip in $S/files/b_*.zip; do echo 502 cut > $zip.status; done
        t init | has 'Installed'",
    ),
    (
        "tokens-go-to-the-registry-alone",
        r#"need b; echo 'Bearer s3cret' > $S/token; fails '401 Unauthorized' init
        again() { rm -r .terraform $L; }; env "TF_TOKEN_${H//./_}=s3cret" "$TF" init > /dev/null; again
        put ~/.terraform.d/credentials.tfrc.json "{\"credentials\":{\"$H\":{\"token\":\"s3cret\"}}}"; t init > /dev/null; again
        put ~/.terraform.d/credentials.tfrc.json '{"credentials":{"a":{"token":"s3cret"]'; fails tfrc.json:1 init
        [ -z "$(grep s3cret ../log)" ]; rm ~/.terraform.d/*.json; helper=~/.terraform.d/plugins/terraform-credentials-x
        put $helper $'#!/bin/sh\necho "{\\"token\\":\\"$1\\"}"'; chmod +x $helper
        put ~/.tofurc 'credentials_helper "x" { args = ["s3cret"] }'; t init > /dev/null
        [ -z "$(grep '^/files.*Bearer' $S/log)" ]"#,
    ),
    (
        "runs-that-share-a-cache-download-once",
        r#"need b; t providers lock > /dev/null; rm $S/log; export TF_PLUGIN_CACHE_DIR=$HOME/cache; runs=()
        for n in 1 2 3 4; do mkdir $n; cp need.tf $L $n; "$TF" -chdir=$n init > /dev/null & runs+=($!); done
        for run in ${runs[@]}; do wait $run; done; [ $(grep -c zip $S/log) = 1 ]; cat 4/.terraform/providers/*/*/*/*/*/* | has program"#,
    ),
    (
        "roots-that-are-initialised-together-download-once",
        r"need b; for n in 1 2 3; do mkdir $n; cp need.tf $n; done; rm *.tf; t all init | has '3 roots: 3 done'
        [ $(grep -c zip $S/log) = 1 ]; cat 3/.terraform/providers/*/*/*/*/*/* | has program; cmp 1/$L 3/$L",
    ),
    (
        "a-mirror-serves-from-disk-and-over-https",
        r#"need a; t providers mirror $S/m > /dev/null; t providers mirror -platform plan9_arm $S/m > /dev/null; rm -r $S/v1
        put ~/.tofurc "provider_installation { network_mirror { url = \"https://$H/m/\" } }"; t init | has 'verified checksum'
        t providers lock -fs-mirror $S/m -platform plan9_arm > /dev/null; [ $(grep -c h1: $L) = 2 ]
        fails 'There is no version' providers lock -net-mirror https://$H/m -platform a_b; fails linux_amd64 providers lock -platform x
        rm -r .terraform $L; sed -i.old 's/h1:/&x/' $S/m/*/test/a/1.1.0.json; fails 'not have the checksum' init"#,
    ),
    (
        "modules-come-from-registries-and-archives",
        r#"call a $H/test/net/any//sub 'version = "1.0.0"'; call b $H/test/net/any//sub 'version = "< 1.1"'
        put $S/page "<meta name='terraform-get' content='/files/2.0.0.tgz//top-2.0.0'>"; call c https://$H/page//sub
        fails 'not installed' init -get=false; t init > /dev/null; [ $(grep -c 1.0.0.tgz $S/log) = 1 ]
        t plan | has $'a = "v1.0.0"\n  + b = "v1.0.0"\n  + c = "v2.0.0"'
        sed -i.old 's/"1.0.0"/"~> 1.0"/' main.tf; rm $S/log; t init > /dev/null; [ ! -e $S/log ]
        t get -update > /dev/null; t plan | has 'a = "v1.1.0"'; t modules | has 'any//sub] 1.1.0 (~> 1.0)'
        mkdir new; cd new; t init -from-module $H/test/net/any//sub > /dev/null; has v2.0.0 < main.tf
        fails 'without configuration' init -from-module ../"#,
    ),
    (
        "a-modules-major-version-alone-sets-no-upper-bound",
        r#"call a $H/test/net/any//sub 'version = "~> 1"'; call b $H/test/net/any//sub 'version = "< 1.0.0.1"'
        t init > /dev/null; t plan | has $'a = "v2.0.0"\n  + b = "v1.0.0"'"#,
    ),
    (
        "a-test-module-has-modules-of-its-own",
        r#"call a $H/test/net/any//sub; mkdir setup; (cd setup; call a $H/test/net/any//sub 'version = "1.0.0"')
        put a.tftest.hcl $'run "a" {\nmodule { source = "./setup" }\nassert {\ncondition = output.a == "v1.0.0"\nerror_message = "No."\n}\n}'
        t init > /dev/null; t test | has '1 passed'; t plan | has v2.0.0"#,
    ),
    (
        "a-test-runs-a-module-from-a-registry",
        r#"for n in 1.0.0 2.0.0; do
          printf 'run "r" {\nmodule {\nsource = "%s"\nversion = "%s"\n}\nassert {\ncondition = output.o == "v%s"\nerror_message = "No."\n}\n}\n' \
            $H/test/net/any//sub $n $n >> a.tftest.hcl
        done
        fails 'not installed' test; t init > /dev/null; rm $S/log; t test | has '2 passed'; t init > /dev/null; [ ! -e $S/log ]"#,
    ),
    (
        "a-proxy-carries-everything",
        r#"H=registry.localhost:1 need b; export HTTPS_PROXY=http://me:s3cret@$(cat $S/proxy); t init | has 'signed, key ID'
        has 'CONNECT registry.localhost:1 Basic bWU6czNjcmV0' < $S/log; has .zip < $S/log; rm -r .terraform $L $S/log
        export TF_REGISTRY_DISCOVERY_RETRY=0; need b; t init > /dev/null; [ -z "$(grep CONNECT $S/log)" ]
        H=registry.localhost:1 need b; HTTPS_PROXY=http://me:s3cret@$H fails 'Cannot reach' init; [ -z "$(grep s3cret ../log)" ]"#,
    ),
    (
        "module-mistakes-are-named",
        r#"refuses() { : > main.tf; call a "$1" "${3:-}"; fails "$2" init; }
        refuses hg::https://$H/a '"hg"'
        module ../mine/sub x; put $S/page "<meta name='terraform-get' content='file://$PWD/../mine//sub'>"
        refuses https://$H/page 'this machine'; [ -e ../mine/sub/main.tf ]
        module local x; put ../mine/main.tf 'module "b" { source = "../../../local" }'; refuses $PWD/../mine escapes
        refuses modules/a 'local path'; refuses https://$H/a.xz '"xz"'; refuses https://$H/a.zip '404 Not Found'
        refuses "git::file:///a?ref=--help" dash; refuses git::ext::a 'not the URL'; refuses $H/test/no/any 'no module'
        refuses $H/test/net/any newest 'version = "3"'; refuses https://$H/files/1.0.0.tgz 'have versions' 'version = "1"'
        refuses https://$H/files/1.0.0.tgz?checksum=$(printf %064d 0) 'not have'; refuses https://$H/files/1.0.0.tgz//x 'no folder'"#,
    ),
    (
        "keys-come-from-kms",
        r#"put $S/kms '{"Plaintext":"MDEyMzQ1Njc4OWFiY2RlZg==","CiphertextBlob":"d3JhcHBlZA=="}'; module . needle
        export AWS_ENDPOINT_URL_KMS=https://$H/kms AWS_CA_BUNDLE=$S/cert.pem AWS_EC2_METADATA_DISABLED=true
        export TF_ENCRYPTION='key_provider "aws_kms" "k" {
          kms_key_id = "alias/a"
          key_spec   = "AES_128"
          region     = "us-east-1"
          access_key = "a"
          secret_key = "b"
        }
        method "aes_gcm" "m" { keys = key_provider.aws_kms.k }
        state { method = method.aes_gcm.m }'
        t apply -auto-approve > /dev/null; has encrypted_data < terraform.tfstate; t output | has needle
        has GenerateDataKey < $S/log; grep TrentService.Decrypt $S/log | has d3JhcHBlZA=="#,
    ),
];

/// These have `$TOFU`, git and the real null provider. `alike FILE ARGS` has each engine make the file afresh.
const WITH_PEER: &[(&str, &str)] = &[
    (
        "both-engines-install-a-real-provider",
        r#"need null; echo 'resource "null_resource" "a" {}' > main.tf
        alike() { local file=$1; shift; "$TOFU" "$@" > /dev/null; mv $file ../theirs; rm -rf .terraform
          t "$@" > /dev/null; diff -r $file ../theirs; rm -r ../theirs; }
        alike $L init; t apply -auto-approve | has '1 added'; "$TOFU" plan | has 'No changes'
        rm $L; alike $L providers lock -platform plan9_arm; alike $S/m providers mirror $S/m
        put ~/.tofurc "provider_installation { network_mirror { url = \"https://$H/m/\" } }"; rm $L *.tfstate
        # OpenTofu cannot ask a mirror for a host with a port.
        mv $S/m/$H $S/m/example.com; H=example.com need null; alike $L init"#,
    ),
    (
        "both-engines-fill-one-cache-at-once",
        r#"need null; echo 'resource "null_resource" "a" {}' > main.tf; export TF_PLUGIN_CACHE_DIR=$HOME/cache; runs=()
        mkdir $HOME/cache; t providers lock > /dev/null
        for n in 1 2 3 4 5 6; do
          mkdir $n; cp *.tf $n; [ $n -gt 4 ] || cp $L $n; engine=$TF; [ $n != 2 -a $n != 4 ] || engine=$TOFU
          { "$engine" -chdir=$n init && "$engine" -chdir=$n plan; } > $n.log & runs+=($!)
        done
        for run in ${runs[@]}; do wait $run; done; [ $(grep -l '1 to add' ?.log | wc -l) = 6 ]; [ $(ls -A $HOME/cache) = $H ]"#,
    ),
    (
        "modules-come-over-ssh",
        r#"module ../repo/sub one; git() { command git -C ../repo -c user.name=Test -c user.email=test@example.com "$@"; }
        git init -q -b main; git add .; git commit -qm one; git tag v1; module ../repo/sub two; git commit -qam two
        for name in key stranger host; do ssh-keygen -q -N '' -t ed25519 -f ../$name; done; up=$(cd ..; pwd)
        # The server speaks on standard input and output, so that it needs no port.
        sshd="$(PATH=$PATH:/usr/sbin command -v sshd) -i -f /dev/null -h $up/host -o StrictModes=no -o AuthorizedKeysFile=$up/key.pub"
        echo "localhost $(cat ../host.pub)" > ../known
        printf 'ProxyCommand %s\nUserKnownHostsFile %s\nBatchMode yes\nIdentitiesOnly yes\n' "$sshd" $up/known > ../ssh
        export GIT_SSH_COMMAND="ssh -F $up/ssh"; url=git::ssh://$(id -un)@localhost$up/repo//sub
        key() { base64 < ../$1 | tr -d '\n' | sed 's/+/%2B/g'; }
        call a "$url?sshkey=$(key stranger)"; fails 'Permission denied' init; : > main.tf
        call a "$url?ref=v1&depth=1&sshkey=$(key key)"; t init > ../log; [ -z "$(grep -F "$(key key)" ../log)" ]
        call b $url; GIT_SSH_COMMAND="$GIT_SSH_COMMAND -i $up/key" t init > /dev/null; t plan | has $'a = "one"\n  + b = "two"'"#,
    ),
    (
        "both-engines-choose-the-same-module-versions",
        r#"base=$S/v1/m/test/many/any; listed=
        for version in 4.9.0 5.0.0 5.1.0 5.1.0.2 5.1.0.10 5.2.0-rc1 6.0.0 7.0.0-beta; do
          put $base/$version/download '{"location":"/files/1.0.0.tgz//top-1.0.0/sub"}'; listed+="{\"version\":\"$version\"},"
        done; put $base/versions "{\"modules\":[{\"versions\":[${listed%,}]}]}"
        n=0; for wanted in '~> 5' '~> 5.0' '~> 5.1.0.1' '< 5.1.0.3' 5.1.0.2 5.2.0-rc1 '>= 5.2.0-rc1' 'v5' '~> 4, != 6'; do
          n=$((n + 1)); call m$n $H/test/many/any "version = \"$wanted\""
        done
        chosen() { tr '{' '\n' < .terraform/modules/modules.json | tr -d '],}' | sort; rm -r .terraform; }
        "$TOFU" get > /dev/null; chosen > ../theirs; t get > /dev/null; chosen | diff - ../theirs; grep '"m1"' ../theirs | has 6.0.0"#,
    ),
    (
        "both-engines-clone-from-a-url-with-a-space",
        r#"module '../my repo/sub' one; git() { command git -C '../my repo' -c user.name=Test -c user.email=test@example.com "$@"; }
        git init -q -b main; git add .; git commit -qm one; up=$(cd ..; pwd); export GIT_ALLOW_PROTOCOL=file
        # These match only what is escaped, as a server needs it.
        for url in https://example.com/My%20Team/a ssh://git@example.com/My%20Team/a ssh://git@example.com/My%2520Team/b; do
          git config --global --add "url.file://$up/my repo.insteadOf" $url
        done
        call a 'git::https://example.com/My Team/a//sub?ref=main'; call b 'git::https://example.com/My%20Team/a//sub'
        call c 'git@example.com:My Team/a//sub'; call d 'git@example.com:My%20Team/b//sub'
        call e "git::file://$up/my repo//sub"; call f "$up/my repo/sub"
        records() { tr '{' '\n' < .terraform/modules/modules.json | tr -d '],}' | sort; }
        "$TOFU" get > /dev/null; records > ../theirs; rm -rf .terraform; t get > /dev/null; records | diff - ../theirs
        [ $(t plan | grep -c '"one"') = 6 ]"#,
    ),
    (
        "both-engines-install-modules",
        r#"module ../repo/sub one; git() { command git -C ../repo -c user.name=Test -c user.email=test@example.com "$@"; }
        git init -q -b main; git add .; git commit -qm one; git branch x/y; module ../repo/sub two; git commit -qam two
        for url in https://github.com/a/b.git https://bitbucket.org/a/b.git ssh://git@example.com/a/b.git; do
          git config --global --add url.file://$PWD/../repo.insteadOf $url
        done; export GIT_ALLOW_PROTOCOL=file
        call a 'github.com/a/b//sub?ref=x/y'; call b 'git@example.com:a/b.git//sub?ref=x/y&depth=1'; call c github.com/a/b/sub
        call d "git::file://$(cd ../repo; pwd)//sub?ref=$(git rev-parse x/y)"; call e $H/test/net/any//sub 'version = "~> 1.0"'
        call f $(cd ../repo/sub; pwd); call g https://$H/files/1.0.0.tgz//top-1.0.0/sub
        records() { tr '{' '\n' < .terraform/modules/modules.json | tr -d '],}' | sed 's/.u0026/\&/' | sort; }
        "$TOFU" init > /dev/null; records > ../theirs; t plan | grep ' = ' > ../plan; rm -rf .terraform
        t init > /dev/null; records | diff - ../theirs; "$TOFU" plan -no-color | grep ' = ' | diff - ../plan
        has $'a = "one"\n  + b = "one"\n  + c = "two"\n  + d = "one"' < ../plan"#,
    ),
];

pub(crate) fn trials(tofu: Option<&Path>) -> impl Iterator<Item = Trial> {
    let scripts = if tofu.is_some() { WITH_PEER } else { ALONE };
    let trials = scripts.iter().map(move |(name, script)| {
        let tofu = tofu.map(PathBuf::from);
        Trial::test(format!("install/{name}"), move || Site::new(tofu.as_deref())?.play(script))
    });
    trials.chain(oci::trials(tofu))
}

/// A server with some providers on it.
struct Site {
    folder: TempDir,
    /// Shell variables that say where things are.
    variables: String,
}

impl Site {
    fn new(tofu: Option<&Path>) -> Result<Self, Failed> {
        let folder = tempfile::tempdir()?;
        let (root, host) = (folder.path(), server::start(folder.path()));
        release::publish(root, "a", &["1.0.0", "1.1.0", "2.0.0-beta"], b"program");
        release::publish(root, "b", &["1.0.0"], b"program");
        if tofu.is_some() {
            release::publish(root, "null", &["3.3.0"], &null_provider()?);
        }
        let (root, tofu) = (root.display(), tofu.unwrap_or(Path::new("")).display());
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../install/tests");
        let variables = format!("H={host} S='{root}' TOFU='{tofu}' FIXTURES='{fixtures}'");
        Ok(Self { folder, variables })
    }

    fn root(&self) -> &Path {
        self.folder.path()
    }

    fn play(&self, script: &str) -> Result<(), Failed> {
        crate::cli::play(&format!("{}{PRELUDE}{script}", self.variables))
    }
}

/// The lab's executable, by way of an `init` from its mirror.
fn null_provider() -> Result<Vec<u8>, Failed> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("main.tf"), r#"resource "null_resource" "a" {}"#)?;
    let cli_config = std::env::var_os("TEMPEH_INTEROP_CLI_CONFIG").ok_or("there is no lab")?;
    Command::new(crate::TEMPEH).arg("init").current_dir(&folder).env("TF_CLI_CONFIG_FILE", cli_config).output()?;
    let package = folder.path().join(".terraform/providers/registry.opentofu.org/hashicorp/null/3.3.0");
    let files = fs::read_dir(package.join(tempeh_install::platform()))?.flatten();
    let mut programs = files.filter(|file| file.file_name().to_string_lossy().starts_with("terraform-provider"));
    Ok(fs::read(programs.next().ok_or("the package has no program")?.path())?)
}
