# For .gitlab-ci.yml. Four jobs plan the roots that a merge request changes, and GitLab merges their artifacts.
# The image needs tempeh and git, and the jobs need credentials for the states and the clouds.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

plan:
  parallel: 4
  variables:
    GIT_DEPTH: "0"
  script:
    - tempeh all init -changed="$CI_MERGE_REQUEST_DIFF_BASE_SHA" -shard="$CI_NODE_INDEX/$CI_NODE_TOTAL" -lockfile=readonly
    - tempeh all plan -changed="$CI_MERGE_REQUEST_DIFF_BASE_SHA" -shard="$CI_NODE_INDEX/$CI_NODE_TOTAL" -out=plans
  # Saved plans hold secrets, unless they are encrypted.
  artifacts:
    when: always
    access: developer
    expire_in: 1 day
    paths: [plans]

review:
  needs: [plan]
  when: always
  script:
    - tempeh all show -format=markdown plans > plan.md
  artifacts:
    expose_as: plan
    paths: [plan.md]
