//! The `s3` backend.

mod dynamo;
mod s3;

use super::RemoteKind;
use super::arguments::Names;

pub(super) const KIND: RemoteKind = RemoteKind {
    name: "s3",
    arguments: Names {
        strings: "bucket key region workspace_key_prefix dynamodb_table acl kms_key_id sse_customer_key \
                  endpoint dynamodb_endpoint iam_endpoint sts_endpoint sts_region access_key secret_key token profile \
                  shared_credentials_file role_arn session_name external_id assume_role_policy retry_mode \
                  custom_ca_bundle ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode \
                  http_proxy https_proxy no_proxy",
        bools: "encrypt use_lockfile use_path_style force_path_style insecure use_dualstack_endpoint use_fips_endpoint \
                skip_credentials_validation skip_metadata_api_check skip_region_validation skip_requesting_account_id \
                skip_s3_checksum",
        numbers: "max_retries assume_role_duration_seconds",
        sets: "shared_credentials_files shared_config_files assume_role_policy_arns assume_role_transitive_tag_keys \
               allowed_account_ids forbidden_account_ids",
        maps: "state_tags lock_tags assume_role_tags",
        objects: &[
            ("endpoints", Names { strings: "s3 iam sts sso dynamodb", ..Names::NONE }),
            (
                "assume_role",
                Names {
                    strings: "role_arn duration external_id policy session_name source_identity",
                    sets: "policy_arns transitive_tag_keys",
                    maps: "tags",
                    ..Names::NONE
                },
            ),
            (
                "assume_role_with_web_identity",
                Names {
                    strings: "role_arn web_identity_token web_identity_token_file session_name policy duration",
                    sets: "policy_arns",
                    ..Names::NONE
                },
            ),
        ],
        ..Names::NONE
    },
    open: s3::open,
};
