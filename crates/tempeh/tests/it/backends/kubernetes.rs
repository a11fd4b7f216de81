//! The `kubernetes` backend, and the Kubernetes and Helm providers, on a real API server.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Failed, Trial};

use super::check;
use super::scripts::{BESIDE_TERRAFORM, LARGE, RECOVERY, SHARED};
use super::servers::{Server, certify, free_port, launch};

/// Terraform splits a large state into parts. OpenTofu cannot store one.
const PARTS: &str = r#"terraform() { "$TEMPEH_INTEROP_TERRAFORM" "$@"; }; export TEMPEH_DIALECT=terraform
    secrets() { kubectl get secrets -o name | grep -c -- "$1" || true; }
    use large; t init; large 2200000; t apply -auto-approve
    [ $(secrets -large) = 3 ]; terraform plan -detailed-exitcode
    large 1100000; terraform apply -auto-approve; t plan -detailed-exitcode
    large 1; t apply -auto-approve; [ $(secrets -large) = 1 ]; terraform plan -detailed-exitcode
    # The name of a part may be that of another state.
    use large-part-1; t init -reconfigure; t apply -auto-approve; t state pull > ../other
    use large; t init -reconfigure; large 1100000; fails 'another suffix' apply -auto-approve
    use large-part-1; t init -reconfigure; t state pull | cmp - ../other"#;

/// A write of several parts that ends halfway loses nothing.
const TORN: &str = r#"terraform() { "$TEMPEH_INTEROP_TERRAFORM" "$@"; }; export TEMPEH_DIALECT=terraform
    use torn; t init; large 1100000; t apply -auto-approve
    # This user cannot write the second part, so the write is torn as if by a crash.
    kubectl create role torn --verb=get,list,create,delete --resource=secrets,leases
    kubectl create role torn-update --verb=update --resource=secrets,leases --resource-name={,lock-}tfstate-default-torn
    for role in torn torn-update; do kubectl create rolebinding $role --role=$role --user=limited; done
    until kubectl auth can-i update secret/tfstate-default-torn --as=limited; do sleep 0.1; done
    KUBE_TOKEN=limited fails 'status 403' taint terraform_data.a; terraform plan > ../log 2>&1 && exit 1; has gzip < ../log
    t plan | has 'a is tainted'; KUBE_TOKEN=limited fails 'status 403' state rm terraform_data.a; t plan | has 'a is tainted'
    t refresh; terraform plan | has 'a is tainted'; [[ $(kubectl get secrets) != *spare* ]]"#;

const SIGNING_IN: &str = r#"ARGUMENTS='secret_suffix = "KEY"; labels = { team = "a" }'; use signing; t init; t apply -auto-approve
    kubectl get secrets -l team=a | has tfstate-default-signing; fails 'lower-case' workspace new Upper
    KUBE_NAMESPACE=none fails 'namespaces "none" not found' apply -auto-approve
    mkdir -p ../config/bin; cp $PEM/{certificate,key}.pem ../config; echo admin > ../config/token
    cat > ../config/bin/plugin <<'END'
#!/bin/bash
echo "$KUBERNETES_EXEC_INFO" >> ~/plugin.log; pem() { awk '{ printf "%s\\n", $0 }' $PEM/$1.pem; }
case $1 in
token) status="\"token\": \"$TOKEN\"";;
stale) status="\"token\": \"$([ $(wc -l < ~/plugin.log) = 1 ] && echo stale || echo admin)\"";;
*) status="\"clientCertificateData\": \"$(pem certificate)\", \"clientKeyData\": \"$(pem key)\"";;
esac
echo "{\"apiVersion\": \"client.authentication.k8s.io/v1\", \"kind\": \"ExecCredential\", \"status\": {$status}}"
END
    chmod +x ../config/bin/plugin; export PEM; plugin='apiVersion: client.authentication.k8s.io/v1, command: bin/plugin'
    (printf '\xef\xbb\xbf'; sed 's/$/\r/') > ../config/users <<END
current-context: by-file
preferences: {}
clusters:
- {name: by-file, cluster: {server: "https://localhost:$PORT/", certificate-authority: certificate.pem}}
- {name: by-name, cluster: {server: "https://127.0.0.1:$PORT", certificate-authority: certificate.pem, tls-server-name: localhost}}
- {name: insecure, cluster: {server: "https://127.0.0.1:$PORT", insecure-skip-tls-verify: true}}
- {name: wrong-path, cluster: {server: "https://127.0.0.1:$PORT/wrong", insecure-skip-tls-verify: true}}
contexts:
- {name: by-file, context: {cluster: by-file, user: file}}
users:
- {name: file, user: {tokenFile: token}}
- {name: certificate, user: {client-certificate: certificate.pem, client-key-data: $(base64 < $PEM/key.pem | tr -d '\n')}}
- {name: plugin, user: {exec: {$plugin, args: [token], env: [{name: TOKEN, value: admin}], provideClusterInfo: true}}}
- {name: stale, user: {exec: {$plugin, args: [stale], env: null}}}
- {name: plugin-certificate, user: {exec: {$plugin, args: [certificate]}}}
- {name: oidc, user: {auth-provider: {name: oidc, config: {id-token: admin}}}}
- {name: acting, user: {token: admin, as: other, as-groups: [a, "system:masters"], as-user-extra: {a/b: [c]}}}
- {name: nobody, user: {token: admin, as: other}}
- {name: gcp, user: {auth-provider: {name: gcp}}}
- {name: missing, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: none, installHint: Install it.}}}
END
    export KUBE_CONFIG_PATHS=../none:../config/users:$KUBE_CONFIG_PATH; unset KUBE_CONFIG_PATH
    works() { t state list | has terraform_data.a; }
    for user in stale file certificate plugin plugin-certificate oidc acting admin; do KUBE_CTX_AUTH_INFO=$user works; done
    has "\"server\":\"https://localhost:$PORT\"" < ~/plugin.log
    KUBE_CTX=admin works; KUBE_CTX_CLUSTER=insecure works; KUBE_CTX_CLUSTER=by-name works
    KUBE_CTX=typo fails 'no context called "typo"' plan; KUBE_CTX_CLUSTER=wrong-path fails 'status 404' plan -lock=false
    KUBE_CTX_AUTH_INFO=nobody fails 'User "other" cannot' plan; KUBE_CTX_AUTH_INFO=gcp fails '"gcp" is not supported' plan
    KUBE_CTX_AUTH_INFO=missing fails 'Install it' plan
    echo 'users: [{name: a, user: hunter2}]' > ../bad; KUBE_CONFIG_PATH=../bad fails ../bad plan; [[ $(cat ../log) != *hunter2* ]]
    unset KUBE_CONFIG_PATHS; fails 'names no cluster' plan; KUBE_IN_CLUSTER_CONFIG=true fails 'no pod' plan
    export KUBE_HOST=localhost:$PORT KUBE_CLUSTER_CA_CERT_DATA=$(cat $PEM/certificate.pem); KUBE_TOKEN=admin works
    KUBE_CLIENT_CERT_DATA=$KUBE_CLUSTER_CA_CERT_DATA KUBE_CLIENT_KEY_DATA=$(cat $PEM/key.pem) works
    ARGUMENTS='secret_suffix = "KEY"; exec {; api_version = "client.authentication.k8s.io/v1"; command = "../config/bin/plugin"
    args = ["token"]; env = { TOKEN = "admin" }; }'; use signing; t init -reconfigure; works"#;

/// The provider cannot plan an object before its type exists, so one apply is not enough for the peers.
const PROVIDERS: &str = r#"export TF_CLI_CONFIG_FILE=$TEMPEH_INTEROP_KUBERNETES_CONFIG; use providers
    mkdir -p chart/templates; printf 'apiVersion: v2\nname: chart\nversion: 1.0.0\n' > chart/Chart.yaml
    printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-helm}\ndata: {word: "{{ .Values.word }}"}\n' > chart/templates/map.yaml
    cat > main.tf <<'END'
resource "kubernetes_manifest" "type" {
  manifest = {
    apiVersion = "apiextensions.k8s.io/v1"
    kind       = "CustomResourceDefinition"
    metadata   = { name = "widgets.example.com" }
    spec = {
      group = "example.com"
      scope = "Namespaced"
      names = { plural = "widgets", singular = "widget", kind = "Widget" }
      versions = [{
        name = "v1", served = true, storage = true
        schema = { openAPIV3Schema = { type = "object", properties = { size = { type = "integer" } } } }
      }]
    }
  }
  wait {
    condition {
      type   = "Established"
      status = "True"
    }
  }
}
resource "kubernetes_manifest" "object" {
  manifest   = { apiVersion = "example.com/v1", kind = "Widget", metadata = { name = "a", namespace = "default" }, size = 3 }
  depends_on = [kubernetes_manifest.type]
}
resource "kubernetes_config_map_v1" "plain" {
  metadata { name = "plain" }
  data = { word = "tempeh" }
}
resource "helm_release" "chart" {
  name  = "release"
  chart = "./chart"
  set   = [{ name = "word", value = kubernetes_config_map_v1.plain.data.word }]
}
END
    t init; t apply -auto-approve -converge
    [ $(kubectl get widget a -o jsonpath='{.size}') = 3 ]; [ $(kubectl get configmap from-helm -o jsonpath='{.data.word}') = tempeh ]
    t plan -detailed-exitcode; o plan -detailed-exitcode
    t destroy -auto-approve; [ -z "$(kubectl get crd,configmap -o name)" ]"#;

/// The examples for running `tempeh all` in CI are sound, as far as their own tools can tell.
const EXAMPLES: &str = concat!(
    "cd '",
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/repository/ci'; actionlint github.yml
    kubectl create --dry-run=server --validate=strict -f kubernetes.yml | has 'tempeh-drift created'"
);

pub(super) fn trials() -> [Trial; 3] {
    [
        Trial::test("backends/kubernetes", || with_server(SHARED.iter().chain(&[RECOVERY, BESIDE_TERRAFORM]))),
        Trial::test("backends/kubernetes-sign-in-and-parts", || with_server(&[SIGNING_IN, PARTS, TORN])),
        Trial::test("backends/kubernetes-and-helm-providers", || with_server(&[PROVIDERS, EXAMPLES])),
    ]
}

fn with_server<'a>(scripts: impl IntoIterator<Item = &'a &'a str>) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let etcd_port = free_port();
    let _etcd = etcd(folder.path(), etcd_port);
    let server = api_server(folder.path(), etcd_port);
    let settings = format!("{}\n{LARGE}", server.settings);
    scripts.into_iter().try_for_each(|script| check(&settings, script))
}

fn etcd(folder: &Path, port: u16) -> Server {
    let url = format!("http://127.0.0.1:{port}");
    let peer_url = format!("http://127.0.0.1:{}", free_port());
    let mut etcd = Command::new("etcd");
    etcd.current_dir(folder).args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
    etcd.args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url, "--unsafe-no-fsync"]);
    launch(etcd.arg(format!("--initial-cluster=default={peer_url}")), port, String::new())
}

/// One certificate serves the server, a client, and the authority of both.
fn api_server(folder: &Path, etcd_port: u16) -> Server {
    certify(folder, "localhost");
    fs::write(folder.join("tokens.csv"), "admin,admin,1,system:masters\nlimited,limited,2\n").unwrap();
    let port = free_port();
    let config = format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: admin\n\
         contexts: [{{name: admin, context: {{cluster: local, user: admin}}}}]\n\
         clusters: [{{name: local, cluster: {{server: 'https://localhost:{port}', certificate-authority: certificate.pem}}}}]\n\
         users: [{{name: admin, user: {{token: admin}}}}]\n"
    );
    fs::write(folder.join("kubeconfig"), config).unwrap();
    let settings = format!(
        r#"unset ${{!KUBE@}} ${{!HELM_@}}; PEM='{}' PORT={port}; export KUBE_CONFIG_PATH=$PEM/kubeconfig
        kubectl() {{ command kubectl --kubeconfig "$PEM/kubeconfig" "$@"; }}
        until kubectl get --raw /readyz > /dev/null 2>&1 && kubectl get namespace default > /dev/null 2>&1; do sleep 0.2; done
        kubectl create clusterrolebinding certified --clusterrole=cluster-admin --user='rcgen self signed cert' > /dev/null 2>&1 || true
        TYPE=kubernetes ARGUMENTS='secret_suffix = "KEY"'"#,
        folder.display()
    );
    let mut server = Command::new("kube-apiserver");
    server.current_dir(folder).arg(format!("--etcd-servers=http://127.0.0.1:{etcd_port}"));
    server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]);
    server.args([
        "--tls-cert-file=certificate.pem",
        "--tls-private-key-file=key.pem",
        "--client-ca-file=certificate.pem",
    ]);
    server.args(["--service-account-key-file=certificate.pem", "--service-account-signing-key-file=key.pem"]);
    server.args(["--service-account-issuer=https://localhost", "--service-cluster-ip-range=10.0.0.0/24"]);
    server.args(["--token-auth-file=tokens.csv", "--authorization-mode=RBAC"]);
    launch(server.arg(format!("--secure-port={port}")), port, settings)
}
