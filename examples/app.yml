# Pushes as a GitHub App, so that the repository's own CI runs on the pull request.
# The App needs Contents, Issues and Pull requests: read and write.
# Save as .github/workflows/marathon.yml.
name: Marathon
run-name: Marathon ${{ inputs.run }}
on:
  issue_comment: { types: [created] }
  pull_request_review: { types: [submitted] }
  workflow_dispatch:
    inputs:
      task: { description: Start a new run with this task }
      run: { description: Or continue the run on this issue or PR number }
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read }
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
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          app-id: ${{ vars.MARATHON_APP_ID }}
          app-private-key: ${{ secrets.MARATHON_APP_PRIVATE_KEY }}
          setup: npm ci
          check: npm test
