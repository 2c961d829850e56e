# Reaches Claude through Amazon Bedrock. Each job hands over before its AWS session ends.
# docs/keyless.md explains the variables. Save as .github/workflows/marathon.yml.
name: Marathon
run-name: Marathon ${{ inputs.run }}
on:
  issue_comment: { types: [created] }
  pull_request_review: { types: [submitted] }
  workflow_dispatch:
    inputs:
      task: { description: Start a new run with this task }
      run: { description: Or continue the run on this issue or PR number }
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read, id-token: write }
jobs:
  marathon:
    if: >-
      github.event_name == 'workflow_dispatch' || github.event.review.state == 'changes_requested' ||
      contains(github.event.comment.body || github.event.review.body, '/marathon')
    runs-on: ubuntu-latest
    concurrency: marathon-${{ github.actor == 'github-actions[bot]' && inputs.run || github.run_id }}
    steps:
      - if: inputs.run
        uses: actions/checkout@v7
      - if: inputs.run
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: OWNER/marathon-action@v1
        with:
          provider: bedrock
          setup: npm ci
          check: npm test
