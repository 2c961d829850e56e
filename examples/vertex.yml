# Reaches Claude through Google Vertex AI.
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
        uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GCP_SERVICE_ACCOUNT }}
      - uses: OWNER/marathon-action@v1
        env:
          ANTHROPIC_VERTEX_PROJECT_ID: ${{ vars.ANTHROPIC_VERTEX_PROJECT_ID }}
          CLOUD_ML_REGION: ${{ vars.CLOUD_ML_REGION }}
        with:
          provider: vertex
          setup: npm ci
          check: npm test
