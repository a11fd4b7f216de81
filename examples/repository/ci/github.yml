# For .github/workflows. Four runners plan the roots that a pull request changes, and a fifth posts one comment.
# The runners need tempeh on their path, and credentials for the states and the clouds.
name: plan
on: pull_request
permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      SHARD: ${{ matrix.shard }}/4
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: tempeh all init -changed="$BASE" -shard="$SHARD" -lockfile=readonly
      - run: tempeh all plan -changed="$BASE" -shard="$SHARD" -out=plans
      # Saved plans hold secrets, and whoever may read the repository may download them, unless they are encrypted.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: plans-${{ matrix.shard }}
          path: plans
          retention-days: 1

  review:
    needs: plan
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: plans-*
          merge-multiple: true
          path: plans
      - run: tempeh all show -format=markdown plans > plan.md
      - run: gh pr comment "$NUMBER" --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
