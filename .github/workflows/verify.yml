# Runs a tiny real task with this repository's own bundle, on github.com and a real model, for at most $3. The run parks
# once, marathon-wake.yml resumes it, and the summary of its last job is a table of what passed.
# It needs the secret ANTHROPIC_API_KEY, and opens an issue and a pull request to close afterwards.
name: Verify a release
run-name: Verify ${{ inputs.run }}
on:
  workflow_dispatch:
    inputs:
      run: { description: Leave empty; or continue the run on this issue or PR number }
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read }
jobs:
  marathon:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    concurrency: marathon-${{ github.actor == 'github-actions[bot]' && inputs.run || github.run_id }}
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: actions/setup-node@v7
        with: { node-version: 26, package-manager-cache: false }
      # Agents work in the workspace, so the action and the scripts run from a copy outside it.
      - run: mkdir ../marathon-action && cp -r action.yml package.json dist scripts ../marathon-action
      - name: Disable the wake workflow, so that Marathon has to enable it
        if: ${{ !inputs.run }}
        run: gh workflow disable marathon-wake.yml || echo "It is already disabled."
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Start the gateway that parks the run once
        id: gateway
        if: github.actor == 'github-actions[bot]'
        run: |
          node ../marathon-action/scripts/verify-release/gateway.ts "$RUN" "$PWD/verify/fizzbuzz.mjs" https://api.anthropic.com > "$RUNNER_TEMP/gateway.log" 2>&1 &
          timeout 30 sh -c "until test -s '$GITHUB_OUTPUT'; do sleep 0.2; done" || { cat "$RUNNER_TEMP/gateway.log"; exit 1; }
        env:
          RUN: ${{ inputs.run }}
          GITHUB_TOKEN: ${{ github.token }}
      - uses: ./../marathon-action
        id: marathon
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          anthropic-base-url: ${{ steps.gateway.outputs.url }}
          task: Add verify/fizzbuzz.mjs, which prints FizzBuzz from 1 to its argument, one value a line.
          check: |
            test "$(node verify/fizzbuzz.mjs 15 | tail -n 1)" = FizzBuzz
            grep -q 'NoNewPrivs:.1' /proc/self/status && test ! -S /run/docker.sock && test -z "$(ls -A /opt/hca)"
            test "$(wc -l < /proc/net/route)" -le 1 && npm ping && curl -s --noproxy '' "$http_proxy" | grep 'filter denied'
          budget: $3, 30 min
          gate: sonnet+haiku
          workers: sonnet
          mode: solo
          answer-minutes: 0
      - name: Report what passed
        if: ${{ !cancelled() && inputs.run && !contains(fromJSON('["", "running", "parked"]'), steps.marathon.outputs.status) }}
        run: node ../marathon-action/scripts/verify-release/report.ts "$RUN"
        env:
          RUN: ${{ inputs.run }}
          GITHUB_TOKEN: ${{ github.token }}
