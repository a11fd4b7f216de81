//! PostgreSQL behind the certificates that its own manual has users make.

use std::path::Path;

use libtest_mimic::Trial;

use super::{check, servers};

/// `$PG` is the server's folder, and `$C` holds the certificates. `with OPTIONS` adds to the connection string.
const SCRIPT: &str = r#"
    usual=$ARGUMENTS; with() { ARGUMENTS="${usual%%\";*}?$1\""; use k; rm -rf .terraform; }
    serve() { cat $C/$1.pem > $PG/certificate.pem; cat $C/key.pem > $PG/key.pem; kill -HUP $(head -1 $PG/data/postmaster.pid); }
    # The server takes a moment to read its new certificate.
    works() { with "$1"; for try in {1..50}; do t init && return; sleep 0.1; done; return 1; }
    serve version-1; works "sslmode=verify-ca&sslrootcert=$C/root.pem"
    with sslmode=require; t init; t apply -auto-approve; o init -reconfigure; o plan -detailed-exitcode
    with channel_binding=require; t init; t plan -detailed-exitcode
    with 'channel_binding=require&sslmode=disable'; fails 'channel binding' init
    with sslmode=verify-ca; SSL_CERT_FILE=$C/root.pem fails certificate init
    with "sslmode=verify-ca&sslrootcert=$C/named.pem"; fails UnknownIssuer init
    with "sslmode=verify-full&sslrootcert=$C/root.pem"; fails 'names no host' init
    serve named; works "host=localhost&sslmode=verify-full&sslrootcert=$C/named.pem&channel_binding=require"
    with "sslmode=verify-full&sslrootcert=$C/named.pem"; fails 'not valid for name' init
    cp $C/root.pem $PG; echo "ssl_ca_file = '../root.pem'" >> $PG/data/postgresql.conf
    echo 'hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca' > $PG/data/pg_hba.conf; serve named
    for try in {1..50}; do with sslmode=require; t init || break; sleep 0.1; done; fails 'valid client certificate' init
    works "sslcert=$C/version-1.pem&sslkey=$C/key.pem"; t plan -detailed-exitcode
    mkdir ~/.postgresql; cp $C/version-1.pem ~/.postgresql/postgresql.crt; cp $C/key.pem ~/.postgresql/postgresql.key
    works sslmode=require"#;

pub(super) fn trial() -> Trial {
    Trial::test("backends/pg-tls", || {
        let folder = tempfile::tempdir()?;
        let server = servers::pg(folder.path());
        let certificates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../http/tests/certificates");
        let places = format!("PG='{}' C='{}'", folder.path().display(), certificates.display());
        check(&format!("{}\n{places}", server.settings), SCRIPT)
    })
}
