# Resumes the parked run of verify.yml with this repository's own bundle. It disables itself while no run needs it.
name: Marathon wake
on:
  schedule: [{ cron: "7,22,37,52 * * * *" }]
  workflow_dispatch:
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read }
jobs:
  wake:
    runs-on: ubuntu-slim
    timeout-minutes: 10
    concurrency: marathon-wake
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: ./
        with:
          wake: verify.yml
