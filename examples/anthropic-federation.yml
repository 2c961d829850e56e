# Authenticates to Anthropic with GitHub's OIDC token, so that no key is stored.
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
      - uses: OWNER/marathon-action@v1
        with:
          anthropic-federation-rule-id: ${{ vars.ANTHROPIC_FEDERATION_RULE_ID }}
          anthropic-organization-id: ${{ vars.ANTHROPIC_ORGANIZATION_ID }}
          anthropic-service-account-id: ${{ vars.ANTHROPIC_SERVICE_ACCOUNT_ID }}
          setup: npm ci
          check: npm test
