# A Python project whose tests need PostgreSQL.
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
    services:
      postgres:
        # With no image no container starts, so a job that only takes a command stays quick.
        image: ${{ inputs.run && 'postgres:17' || '' }}
        env:
          POSTGRES_HOST_AUTH_METHOD: trust
        ports: ["5432:5432"]
        options: --health-cmd pg_isready --health-interval 2s --health-retries 30
    env:
      DATABASE_URL: postgresql://postgres@localhost:5432/postgres
    steps:
      - if: inputs.run
        uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: OWNER/marathon-action@v1
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          setup: |
            python -m venv .venv
            .venv/bin/pip install -e '.[test]'
          check: |
            .venv/bin/ruff check .
            .venv/bin/pytest
