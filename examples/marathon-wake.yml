# Save as .github/workflows/marathon-wake.yml; Marathon finds it by that name.
# It resumes parked runs, replaces lost jobs and starts auto-fix, and disables itself while no run needs it.
name: Marathon wake
on:
  schedule: [{ cron: "37 * * * *" }]
  # Name your CI workflows here. The schedule finds whatever these events miss.
  workflow_run: { workflows: ["CI"], types: [completed], branches: ["marathon/**"] }
  check_suite: { types: [completed] }
  pull_request_review: { types: [submitted] }
  workflow_dispatch:
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read }
jobs:
  wake:
    if: >-
      github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' ||
      github.event.workflow_run.conclusion == 'failure' ||
      (github.event.check_suite.conclusion == 'failure' && startsWith(github.event.check_suite.head_branch, 'marathon/')) ||
      (github.event.review.user.type == 'Bot' && startsWith(github.event.pull_request.head.ref, 'marathon/'))
    runs-on: ubuntu-slim
    timeout-minutes: 10
    concurrency: marathon-wake
    steps:
      - uses: OWNER/marathon-action@v1
        with:
          wake: marathon.yml
