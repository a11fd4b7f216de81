//! What is checked of Azure.

macro_rules! script {
    ($text:literal) => {
        concat!(
            r#"TYPE=azurerm PLACE='storage_account_name = "account"; container_name = "c"; key = "k"'; echo jwt > ~/token
            BASE="$PLACE; use_azuread_auth = true"; APP='tenant_id = "t"; client_id = "i"'
            STORAGE=entra:https://storage.azure.com/.default
            bears() { opens "${2-}"; asked "^GET account.blob.*Bearer $1 "; }
            cli() { program az 'echo "{\"accessToken\":\"cli:$*\",\"id\":\"mine\"}"'; }
            "#,
            $text
        )
    };
}

pub(super) const SCRIPTS: &[(&str, &str)] = &[
    (
        "azure-applications",
        script!(
            r#"bears $STORAGE "$APP; client_secret = \"s3cret\""; asked '^POST login.microsoftonline.com/t/oauth2/v2.0/token.*client_secret=s3cret'
        ARM_CLIENT_SECRET_FILE_PATH=~/token bears $STORAGE "$APP"; asked client_secret=jwt
        echo '401 1 invalid_client login' > "$REQUESTS.fault"; cli
        ARM_CLIENT_SECRET=s3cret refuses 'status 401: invalid_client' "$APP"; never Bearer; [ -z "$(grep s3cret ../log)" ]
        ARM_OIDC_TOKEN_FILE_PATH=~/token bears $STORAGE "$APP; use_oidc = true"; asked client_assertion=jwt
        AZURE_FEDERATED_TOKEN_FILE=~/token AZURE_CLIENT_ID=pod AZURE_TENANT_ID=t bears $STORAGE 'use_aks_workload_identity = true'; asked client_id=pod
        SYSTEM_OIDCREQUESTURI=https://devops.example.com/ci SYSTEM_ACCESSTOKEN=job bears $STORAGE \
            "$APP; use_oidc = true; environment = \"china\"; ado_pipeline_service_connection_id = \"link\""
        asked '^POST devops.example.com/ci.*serviceConnectionId=link Bearer job'; asked '^POST login.chinacloudapi.cn/t/.*client_assertion=from-pipeline'
        export ACTIONS_ID_TOKEN_REQUEST_URL=https://ci.example.com/ci?x=1 ACTIONS_ID_TOKEN_REQUEST_TOKEN=job ARM_USE_OIDC=true
        for cloud in public=microsoftonline.com= usgovernment=microsoftonline.us=USGov china=chinacloudapi.cn=China; do
            IFS== read name host audience <<< $cloud; ARM_ENVIRONMENT=$name bears $STORAGE "$APP"
            asked "^POST login.$host/t/.*client_assertion=issued:api://AzureADTokenExchange$audience&"
        done
        ARM_OIDC_REQUEST_URL=https://ci.example.com/ci?audience=own bears $STORAGE "$APP"; asked 'ci.audience=own '"#
        ),
    ),
    (
        "azure-takes-the-first-complete-way",
        script!(
            r#"refuses 'use_oidc lacks a token; the Azure CLI' "$APP; use_oidc = true"; cli
        for way in 'use_oidc = true' 'use_oidc = true; oidc_token_file_path = "missing"' 'use_aks_workload_identity = true' \
            'use_oidc = true; ado_pipeline_service_connection_id = "link"' 'client_certificate_path = "missing"'; do
            bears 'cli:account get-access-token --resource https://storage.azure.com --tenant=t' "$APP; $way"
        done
        ARM_CLIENT_SECRET=s bears cli:.*; refuses 'use_cli is false' 'use_oidc = true; use_cli = false'
        bears cli:.* 'endpoint = "https://ignored.example.com"'; never ignored"#
        ),
    ),
    (
        "azure-machines",
        script!(
            r#"MACHINE=machine:https://storage.azure.com; export ARM_USE_MSI=true
        ARM_MSI_ENDPOINT=$MOCK/slow-msi bears $MACHINE 'client_id = "own"'; asked client_id=own
        echo '410 1 Updating /msi' > "$REQUESTS.fault"; MSI_ENDPOINT=$MOCK/msi bears $MACHINE; has '410 0' < "$REQUESTS.fault"
        IDENTITY_ENDPOINT=$MOCK/msi IDENTITY_HEADER=proof bears $MACHINE; asked 'api-version=2019-08-01.* proof'
        IDENTITY_ENDPOINT=$MOCK/msi IMDS_ENDPOINT=$MOCK refuses 'Azure Arc'"#
        ),
    ),
    (
        "azure-accounts",
        script!(
            r#"BASE=$PLACE; opens 'sas_token = "?sig=x"'; asked '/c/k.sig=x'; opens 'access_key = "a2V5"'; asked 'SharedKey account:'
        BASE="$PLACE; resource_group_name = \"g\""; cli; opens
        asked '^POST management.azure.com/subscriptions/mine/resourceGroups/g/.*/account/listKeys.*resource https://management.core.windows.net/'; asked SharedKey
        export ARM_CLIENT_SECRET=s ARM_SUBSCRIPTION_ID=given
        opens "$APP; environment = \"usgovernment\""; asked 'account.blob.core.usgovcloudapi.net.*SharedKey'
        asked 'management.usgovcloudapi.net/subscriptions/given/.*entra:https://management.core.usgovcloudapi.net//.default'
        opens "$APP; metadata_host = \"management.example.com\""; asked 'login.example.com/t/.*scope=https://own/'; asked account.blob.example.com
        opens "$APP; lookup_blob_endpoint = true"; asked '^GET account.z1.blob.storage.azure.net/c/k.*SharedKey'; never blob.core
        BASE=$PLACE refuses resource_group_name 'lookup_blob_endpoint = true; use_azuread_auth = true'"#
        ),
    ),
];

pub(super) const INTEROP: &[(&str, &str)] = &[(
    "azure-certificates",
    script!(
        r#"cd ~; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=app -keyout key -out cert; openssl x509 -in cert -pubkey -noout > public
    pack() { openssl pkcs12 -export -inkey key -in cert -passout "pass:$2" -out $1 "${@:3}"; }
    pack new.pfx word; pack open.pfx ''; pack old.pfx word -keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1; cd ../work
    decode() { tr _- /+ <<< "$1==" | { base64 -d 2> /dev/null || true; }; }
    ARM_CLIENT_CERTIFICATE_PATH=~/open.pfx bears $STORAGE "$APP"
    ARM_CLIENT_CERTIFICATE_PATH=~/new.pfx refuses client_certificate_password "$APP"; export ARM_CLIENT_CERTIFICATE_PASSWORD=word
    ARM_CLIENT_CERTIFICATE_PATH=~/old.pfx bears $STORAGE "$APP"
    ARM_CLIENT_CERTIFICATE=$(base64 ~/new.pfx) bears $STORAGE "$APP; environment = \"usgovernment\""
    IFS=. read header claims signature < <(grep -o 'client_assertion=[^&]*' "$REQUESTS" | cut -d= -f2)
    decode $signature > ~/signature; printf %s $header.$claims | openssl dgst -sha256 -verify ~/public -signature ~/signature
    decode $claims | has '"aud":"https://login.microsoftonline.us/t/oauth2/v2.0/token"'
    decode $header | has "$(openssl x509 -in ~/cert -outform der | openssl dgst -sha1 -binary | base64 | tr /+ _- | tr -d =)""#
    ),
)];
