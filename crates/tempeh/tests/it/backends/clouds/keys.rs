//! What is checked of the key providers that ask a server, and of the `external` method.

/// `keyed KIND ARGUMENTS` encrypts the state. `turns A B` has each of two engines read what the other wrote.
pub(super) const PRELUDE: &str = r#"
keyed() { export TF_ENCRYPTION="key_provider \"$1\" \"k\" {
$(tr ';' '\n' <<< "$2")
}
method \"${3-aes_gcm}\" \"m\" {
keys = key_provider.$1.k
${4-}
}
state { method = method.${3-aes_gcm}.m }"; }
turns() { rm -f terraform.tfstate*; $1 apply -auto-approve; has encrypted_data < terraform.tfstate; $2 plan -detailed-exitcode
    $2 apply -auto-approve -replace=terraform_data.a; $1 plan -detailed-exitcode; }
VAULT='vault_uri = "https://mine.vault.azure.net"; vault_key_name = "k"; key_length = 32'
RING='kms_encryption_key = "projects/p/locations/l/keyRings/r/cryptoKeys/k"; key_length = 32; access_token = "given"'
# Its program swaps the case of the payload's letters, and notes the key.
external() { program cipher 'echo "{\"magic\":\"OpenTofu-External-Encryption-Method\",\"version\":1}"; input=$(cat)
    echo "$input" | grep -o "\"key\":\"[^\"]*" >> ~/keys; payload=$(echo "$input" | sed "s/.*\"payload\":\"//; s/\".*//")
    echo "{\"payload\":\"$(echo "$payload" | base64 -d | tr a-zA-Z A-Za-z | base64 | tr -d "\n")\"}"'
    keyed pbkdf2 'passphrase = "sixteen characters"; iterations = 200000' external $'encrypt_command = ["cipher"]\ndecrypt_command = ["cipher"]'; }
"#;

pub(super) const SCRIPTS: &[(&str, &str)] = &[
    (
        "keys-from-clouds",
        r#"keyed aws_kms 'kms_key_id = "k"; key_spec = "AES_256"; region = "r"; access_key = "given"; secret_key = "s"'
        turns t t; asked '^POST kms.r.amazonaws.com/.*Credential=given/.*Decrypt'
        keyed gcp_kms "$RING"; turns t t; asked '^POST cloudkms.googleapis.com/v1/projects/p/.*/k:decrypt.*Bearer given'
        keyed azure_vault "$VAULT; tenant_id = \"t\"; client_id = \"i\"; client_secret = \"s\""
        turns t t; asked '^POST mine.vault.azure.net/keys/k/v7/decrypt.*Bearer entra:https://vault.azure.net/.default'
        echo '403 1 Forbidden decrypt' > "$REQUESTS.fault"; fails 'status 403: Forbidden' plan; rm terraform.tfstate*
        keyed azure_vault "$VAULT; symmetric = true"; fails symmetric_key_size plan
        keyed azure_vault "${VAULT/https/http}"; fails vault_uri plan; keyed gcp_kms 'key_length = 32'; fails kms_encryption_key plan
        keyed openbao 'key_name = "k"; key_length = 24'; fails '16, 32 or 64' plan"#,
    ),
    (
        "the-external-method",
        r#"external; turns t t; [ -s ~/keys ]; slow; midway "$TF"; crash; has 'encrypted journal' < terraform.tfstate.journal
        touch go; t plan 2>&1 | has 'b is tainted'; cp terraform.tfstate ../before
        program cipher 'echo broken >&2; exit 3'; fails broken plan
        program cipher 'echo "{\"magic\":\"OpenTofu-External-Encryption-Method\",\"version\":1}"; echo "{\"payload\":\"\"}"'
        fails 'empty payload' apply -auto-approve; cmp terraform.tfstate ../before"#,
    ),
];

pub(super) const INTEROP: &[(&str, &str)] = &[
    (
        "keys-from-clouds-beside-opentofu",
        r#"keyed gcp_kms "$RING"; by_grpc() { HTTPS_PROXY=$GRPC_PROXY o "$@"; }; turns t by_grpc
        program az 'echo "{\"accessToken\":\"cli\",\"expires_on\":32000000000}"'
        keyed azure_vault "$VAULT"; turns t o; keyed azure_vault "$VAULT; symmetric = true; symmetric_key_size = 256"; turns t o"#,
    ),
    (
        "the-external-method-beside-opentofu",
        r#"external; turns t o; TF_ENCRYPTION=$(grep -v '^keys' <<< "$TF_ENCRYPTION" | sed 1,4d); turns t o"#,
    ),
];

pub(super) const ON_VAULT: &str = r#"vault secrets enable transit; vault write -f transit/keys/k
    keyed openbao 'key_name = "k"'; turns t o; vault write -f transit/keys/k/rotate; t plan -detailed-exitcode
    BAO_TOKEN=wrong fails 'permission denied' plan
    vault secrets enable -path=own/engine transit; vault write -f own/engine/keys/other
    keyed openbao "key_name = \"other\"; key_length = 16; transit_engine_path = \"/own/engine\"; address = \"$VAULT_ADDR\"; token = \"$VAULT_TOKEN\""
    unset VAULT_ADDR VAULT_TOKEN; turns o t"#;
