//! What is checked of the backends, as scripts in the form that [`crate::cli`] describes.

/// No credential chain finds anything of the user's, or goes on to ask the machine. `use NAME` writes the backend block.
pub(super) const PRELUDE: &str = r#"
unset ${!AWS_@} ${!GOOGLE_@} ${!ARM_@} ${!AZURE_@} ${!PG@} STORAGE_EMULATOR_HOST NO_PROXY no_proxy http_proxy https_proxy
export HOME=$PWD/../home AWS_EC2_METADATA_DISABLED=true GCE_METADATA_HOST=127.0.0.1:1 TF_CLI_ARGS=-no-color
export HTTP_PROXY=http://127.0.0.1:1 HTTPS_PROXY=http://127.0.0.1:1
mkdir -p "$HOME"
has() { local text; text=$(tr -s '\n ' ' '); [[ $text == *"$1"* ]] || { echo "no '$1' in: $text"; return 1; }; }
o() { "$TEMPEH_INTEROP_TOFU" "$@"; }
arguments() { echo "${ARGUMENTS//KEY/$1}" | tr ';' '\n'; }
use() { printf 'terraform {\nbackend "%s" {\n%s\n}\n}\n' "$TYPE" "$(arguments "$1")" > backend.tf; }
# Starts an apply with this program, and waits until it is in the middle.
midway() { rm -f started go; "$1" apply -auto-approve "${@:2}" > ../apply.log 2>&1 & running=$!
    until [ -e started ]; do kill -0 $running || { cat ../apply.log; return 1; }; sleep 0.02; done; }
crash() { kill -9 $running; wait $running || true; }
finish() { touch go; wait $running || { cat ../apply.log; return 1; }; }
lock_id() { sed -n 's/^ *ID: *//p' ../log; }
"#;

/// `large BYTES` adds an object that has so many bytes which cannot be compressed, or changes it.
pub(super) const LARGE: &str = r#"large() { head -c $1 /dev/urandom | base64 | tr -d '\n' > noise
    echo 'resource "terraform_data" "large" { triggers_replace = sensitive(file("noise")) }' > large.tf; }"#;

/// Terraform goes on after our `init`, without one of its own, and our `init` leaves its record alone.
pub(super) const BESIDE_TERRAFORM: &str = r#"
    terraform() { "$TEMPEH_INTEROP_TERRAFORM" "$@"; }
    ARGUMENTS=$(sed 's/state_tags[^;]*;//' <<< "$ARGUMENTS")
    use terraform; terraform init; terraform apply -auto-approve; cp .terraform/terraform.tfstate ../record
    t init; cmp .terraform/terraform.tfstate ../record
    echo 'output "x" { value = 1 }' >> main.tf; t apply -auto-approve; terraform plan -detailed-exitcode
    rm -r .terraform; TEMPEH_DIALECT=terraform t init; terraform plan -detailed-exitcode
    TEMPEH_DIALECT=opentofu t init; o plan -detailed-exitcode"#;

/// For every remote backend, beside OpenTofu.
pub(super) const SHARED: &[&str] = &[
    // Each reads the other's states, workspaces and record of the backend.
    r#"t apply -auto-approve; use states; t init -force-copy; rm terraform.tfstate*
    o plan -detailed-exitcode
    echo 'output "x" { value = "from-peer" }' >> main.tf; o apply -auto-approve
    t plan -detailed-exitcode
    if [ $TYPE != http ]; then
        t workspace new ours; t apply -auto-approve; o plan -detailed-exitcode
        o workspace new theirs
        [ "$(t workspace list | xargs)" = 'default ours * theirs' ]; [ "$(o workspace list | cut -c3- | sort | xargs)" = 'default ours theirs' ]
        t workspace select default; t workspace delete theirs; t workspace delete -force ours
        [ "$(o workspace list | xargs)" = '* default' ]
    fi
    mkdir ../reader
    printf 'data "terraform_remote_state" "r" {\nbackend = "%s"\nconfig = {\n%s\n}\n}\n' $TYPE "$(arguments states)" > ../reader/main.tf
    echo 'output "x" { value = data.terraform_remote_state.r.outputs.x }' >> ../reader/main.tf
    t -chdir=../reader plan | has from-peer
    rm backend.tf; t init -migrate-state -force-copy; has from-peer < terraform.tfstate"#,
    // Each honours the other's lock, and can break it.
    r#"use locks; slow; t init
    midway "$TF"; o plan > ../log 2>&1 && exit 1; has 'state lock' < ../log
    fails 'tempeh force-unlock' plan; finish
    midway "$TEMPEH_INTEROP_TOFU" -replace=terraform_data.b; fails 'state lock' plan
    "$TF" plan -lock-timeout=1m -detailed-exitcode & waiting=$!; finish; wait $waiting
    if [ $TYPE = pg ]; then
        midway "$TF" -replace=terraform_data.b; fails 'state lock' plan; t force-unlock -force $(lock_id)
        t state rm -lock-timeout=20s terraform_data.a; touch go; wait $running && exit 1; has 'Do not push' < ../apply.log
        midway "$TF" -replace=terraform_data.b; fails 'state lock' plan; t force-unlock -force $(lock_id); finish
    else
        midway "$TEMPEH_INTEROP_TOFU" -replace=terraform_data.b; crash
        fails 'state lock' plan; t force-unlock -force $(lock_id)
        midway "$TF" -replace=terraform_data.b; fails 'state lock' plan; crash
        o force-unlock -force $(lock_id)
        # That way of breaking a lock makes Consul wait before it grants the next.
        [ $TYPE != consul ] || t plan -lock-timeout=20s; o plan
    fi"#,
    // Of eight applies at once, one runs at a time, and each starts from the last one's state.
    r#"use eight; cat > main.tf <<'END'
variable "n" {}
resource "terraform_data" "a" {
  triggers_replace = var.n
  provisioner "local-exec" { command = "mkdir inside && sleep 0.2 && echo ${var.n} >> turns && rmdir inside" }
}
END
    t init
    for n in 1 2 3 4 5 6 7 8; do "$TF" apply -auto-approve -lock-timeout=50s -var n=$n > ../out$n 2>&1 & all[n]=$!; done
    for n in 1 2 3 4 5 6 7 8; do wait ${all[n]} || { cat ../out$n; exit 1; }; done
    [ $(wc -l < turns) = 8 ]; [ $(cat ../out? | grep -c '1 added, 0 changed, 1 destroyed') = 7 ]
    t plan -detailed-exitcode -var n=$(tail -1 turns)"#,
];

/// For the backends that keep the journal too. The many resources fill several parts of it.
pub(super) const RECOVERY: &str = r#"use recovery; slow
    printf 'resource "terraform_data" "many" {\ncount = 12\ninput = format("%%09000d", 1)\n}\n' >> main.tf
    sed -i.old 's/input = terraform_data.a.id/depends_on = [terraform_data.a, terraform_data.many]/' main.tf
    mkdir ../lost; cp *.tf ../lost; cd ../lost; t init; t workspace new w
    midway "$TF"; crash; cd ../work; rm -r ../lost
    t init; [ "$(o workspace list | xargs)" = '* default w' ]; t workspace select w
    t plan -lock-timeout=10s > ../log 2>&1; has 'Recovered work' < ../log; has 'b is tainted' < ../log
    [ $TYPE = pg ] || has 'Took over' < ../log
    [ $(o state list | wc -l) = 14 ]
    touch go; t apply -auto-approve | has '2 added, 0 changed, 1 destroyed'
    t plan -detailed-exitcode > ../log 2>&1; [[ $(cat ../log) != *Warning* ]]"#;

/// A waiting OpenTofu has the state file open. It must not apply against that file once we have replaced it.
pub(super) const RENAME_TRAP: &str = r#"t apply -auto-approve; slow; midway "$TF"
    mkdir ../peer; cp main.tf ../peer; touch ../peer/go; echo 'resource "terraform_data" "theirs" {}' >> ../peer/main.tf
    o -chdir=../peer apply -auto-approve -lock-timeout=40s -state="$PWD/terraform.tfstate" > ../peer.log 2>&1 & peer=$!
    until grep -q 'Acquiring state lock' ../peer.log; do kill -0 $peer; sleep 0.05; done
    finish
    if wait $peer; then t state list | has theirs; else [[ $(cat ../peer.log) != *Creating* ]]; fi
    t state list | has terraform_data.c"#;

pub(super) const HTTP: &str = r#"TYPE=http ARGUMENTS="address = \"$MOCK/KEY\"; lock_address = \"$MOCK/KEY\"; unlock_address = \"$MOCK/KEY\"; retry_wait_min = 0""#;

/// Against the mock at `$MOCK`, whose log is `$REQUESTS`. They start with [`HTTP`].
pub(super) const MOCKED: &[(&str, &str)] = &[
    (
        "http-retries-and-names-its-lock",
        r#"use flaky; export TF_HTTP_USERNAME=me TF_HTTP_PASSWORD=pw; t init; t apply -auto-approve; t plan -detailed-exitcode
        grep -E '^POST /flaky\?ID=[-0-9a-f]{36} Basic bWU6cHc= ' "$REQUESTS"; [ -z "$(find . -name '*.journal')" ]
        fails 'only the default workspace' workspace new other; fails 'local file' plan -state=x"#,
    ),
    (
        "http-recovers-across-snapshots",
        r#"use state; slow; t init; midway "$TF"
        until grep -q '^POST.*"name":"b"' "$REQUESTS"; do sleep 0.05; done
        fails "tempeh force-unlock" plan; t state list > ../log 2>&1; [[ $(cat ../log) != *Warning* ]]
        crash; t plan > ../log 2>&1; has 'Took over' < ../log; has 'b is tainted' < ../log
        [[ $(cat ../log) != *'does not match'* ]]; touch go; t apply -auto-approve | has '2 added'"#,
    ),
    (
        "a-failed-upload-loses-nothing",
        r"use full; t init; fails 'state push errored.tfstate' apply -auto-approve; has terraform_data < errored.tfstate
        t state list 2>&1 | has terraform_data.a
        use moved; t init -reconfigure; fails 'status 302' apply -auto-approve",
    ),
    (
        "s3-falls-back-to-a-local-journal",
        r#"export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=s AWS_ENDPOINT_URL=$MOCK
        TYPE=s3 ARGUMENTS='bucket = "strict"; key = "KEY"; region = "r"; use_lockfile = true'
        use state; slow; t init; midway "$TF"
        until grep -q '^PUT /strict/state?.*"name":"b"' "$REQUESTS"; do sleep 0.05; done
        finish; [ $(grep -c 'may not keep a journal' ../apply.log) = 1 ]; t plan -detailed-exitcode
        midway "$TF" -replace=terraform_data.b; crash; t plan 2>&1 | has 'b is tainted'"#,
    ),
    (
        "s3-recovers-without-reading-its-journal",
        r#"export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=s AWS_ENDPOINT_URL=$MOCK
        TYPE=s3 ARGUMENTS='bucket = "blind"; key = "KEY"; region = "r"; use_lockfile = true'
        use state; slow; t init
        midway "$TF"; crash; t plan 2>&1 | has 'b is tainted'"#,
    ),
    (
        "encryption-covers-a-remote-state-and-its-journal",
        r#"export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=s AWS_ENDPOINT_URL=$MOCK; encrypt; slow
        TYPE=s3 ARGUMENTS='bucket = "b"; key = "KEY"; region = "r"; use_lockfile = true'
        use state; t init; midway "$TF"; crash; touch go; t plan 2>&1 | has 'b is tainted'
        grep -q '^PUT /b/state?.*encrypted_data' "$REQUESTS"; grep -q '^PUT /b/state.journal.*encrypted journal' "$REQUESTS"
        [ -z "$(grep terraform_data "$REQUESTS")" ]"#,
    ),
    (
        "a-plan-without-locks-leaves-a-running-journal-alone",
        r#"export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=s AWS_ENDPOINT_URL=$MOCK
        TYPE=s3 ARGUMENTS='bucket = "b"; key = "KEY"; region = "r"'; use state; slow; t init; midway "$TF"
        t plan; [ $(grep -c '^PUT /b/state? ' "$REQUESTS") = 1 ]; finish"#,
    ),
    (
        "consul-and-kubernetes-take-a-password",
        r#"unset ${!KUBE@} ${!CONSUL_@}
        TYPE=consul ARGUMENTS='path = "KEY"; http_auth = "me:pw"'; use k; CONSUL_HTTP_ADDR=$MOCK fails 'status 404' init
        TYPE=kubernetes ARGUMENTS='secret_suffix = "KEY"; username = "me"; password = "pw"'; use k
        KUBE_HOST=$MOCK fails 'status 404' init -reconfigure
        grep '^GET /v1/kv/.* Basic bWU6cHc= ' "$REQUESTS"; grep '^GET /api/v1/.* Basic bWU6cHc= ' "$REQUESTS""#,
    ),
    (
        "what-is-not-implemented-is-refused",
        r#"TYPE=pg ARGUMENTS="conn_str = \"password='se cret' krbsrvname=x\""; use k; fails krbsrvname init
        TYPE=oss ARGUMENTS=; use k; fails '"oss" backend is not supported' init"#,
    ),
];
