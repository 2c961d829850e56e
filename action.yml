# Generated from src/settings/schema.ts by `npm run bundle`.
name: Marathon
description: Finishes coding tasks that are too long for one context window or one CI job.
branding:
  icon: flag
  color: green
inputs:
  check:
    description: Commands that must exit 0 before the run is complete, one a line.
  setup:
    description: Commands such as `npm ci`, run on the work branch at the start of each job and when a lockfile changes. The action also runs them on each commit that it verifies.
  budget:
    description: "For the task, reviewers included: `$20`, `8h`, `$20, 8h` or `unlimited`. Each follow-up task gets a new budget. Naming one unit leaves the other as it was. Default: $50, 12h; with a subscription, 12h."
  max-legs:
    description: "Legs for each task. Default: 50."
  max-turns:
    description: "Turns in each leg. Default: 200."
  max-context:
    description: "A leg hands over at this many tokens, or before its model would compact. Default: 200k."
  max-budget:
    description: Dollars for each leg.
  model:
    description: Short for `workers` with one model.
  workers:
    description: "A profile (`codex`, `claude`) or models in fallback order. Default: codex with an OpenAI API key or sign-in, else claude; with `gate: off`, Claude Code's own model."
  mode:
    description: "Most workers at once: `solo` 1, `efficient` 4 at lower reasoning effort, `balanced` 4, `fast` 10. Default: balanced; solo on a Claude subscription."
  gate:
    description: "One or two reviewing models. `off` is a plain relay, in which only legs call a model. Default: opus+astra with both API keys, opus+sonnet with Claude alone, astra+sol with OpenAI alone."
  pass-mark:
    description: "The total, out of 100, that the gate asks for. Default: 85."
  protect:
    description: Globs that agents may not change, one a line.
  approve-plan:
    description: Work waits until a person approves the plan.
  answer-minutes:
    description: "How long kickoff questions wait for an answer. Default: 10."
  check-minutes:
    description: "How long one check or setup command may take. Default: 30."
  idle-minutes:
    description: "How long an agent may be silent before it is ended. Default: 20."
  plan-share:
    description: "The run parks when a subscription's reported use passes this share. Default: 80%."
  instructions:
    description: Standing guidance for every agent.
  permission-mode:
    description: "Claude Code's permission mode. Default: acceptEdits."
  allowed-tools:
    description: "More tools for agents, such as `WebFetch` or `Bash(npm run:*)`. Default: in the sandbox, any command; in a local run without one, edits, the checks and what your own settings allow."
  mcp-config:
    description: "More MCP servers: JSON as in `.mcp.json`, or the path of such a file."
  model-map:
    description: "A cloud's or a company proxy's model ids and prices, one a line: `opus = acme-large, input 5, output 25, cache-read 0.5, cache-write 6.25` (dollars for a million tokens; prices are optional)."
  claude-path:
    description: "The `claude` program to run. Default: a pinned version, installed on demand; locally, the one on `PATH`."
  codex-path:
    description: "The `codex` program to run. Default: a pinned version, installed on demand; locally, the one on `PATH`."
  work-dir:
    description: "The directory to work in. Default: the current one."
  file:
    description: A file that holds the task. In a workflow, any event then starts a run.
  quiet:
    description: Leave out the agents' actions.
  dry-run:
    description: Show the settings and what would start; run and write nothing.
  task:
    description: A task with which any event starts a run.
  base:
    description: "The branch to start from. Default: the default branch."
  branch-prefix:
    description: "The start of the work branch's name. Default: marathon/."
  job-minutes:
    description: "How long one job works before it hands over to the next. Default: the job's `timeout-minutes`, less a margin."
  ci-minutes:
    description: "How long `complete` waits for the repository's own CI. Default: 30."
  sandbox:
    description: "`off` lets agents and checks see the job's secrets or, for the command, your files. Default: on."
  network:
    description: "More hosts that agents and checks may reach, one a line; `*.example.com` and `host:port` work. `open` turns the filter off. Default: services, package registries, and the public hosts that `setup` and the checks contact at the start."
  pass-env:
    description: Variables that agents may see although they look like credentials.
  auto-fix:
    description: "After `complete`, answers requested changes, failed CI and conflicts from the remaining budget. Default: `true`."
  allowed-bots:
    description: Bots that may give commands and review comments.
  wake:
    description: Makes this the wake job of that workflow file, such as `marathon.yml`.
  github-token:
    description: "The token for pushes, the pull request and comments. Default: the job's own."
  app-id:
    description: A GitHub App's id or client id, so that CI runs on Marathon's pushes.
  app-private-key:
    description: That App's private key.
  signing-key:
    description: An SSH private key, without a passphrase, that signs the commits.
  provider:
    description: "Who serves Claude: `anthropic`, `bedrock`, `vertex` or `foundry`. A cloud's login, region and project come from its usual variables. Default: anthropic."
  anthropic-api-key:
    description: An Anthropic API key.
  claude-oauth-token:
    description: A subscription token from `claude setup-token`.
  anthropic-auth-token:
    description: A company proxy's bearer token.
  anthropic-headers:
    description: "More headers for that proxy, one `Name: value` a line."
  anthropic-base-url:
    description: "Where Claude's requests go. Default: Anthropic's API."
  anthropic-federation-rule-id:
    description: "A federation rule that trusts this repository, in place of an Anthropic API key. Needs `id-token: write`."
  anthropic-organization-id:
    description: That rule's organization.
  anthropic-service-account-id:
    description: The service account that the federated token acts as.
  anthropic-workspace-id:
    description: The workspace, if the rule covers several.
  openai-api-key:
    description: An OpenAI API key.
  openai-identity-provider-id:
    description: "A workload identity provider that trusts this repository, in place of an OpenAI API key. Needs `id-token: write`."
  openai-service-account-id:
    description: The service account that it maps the workflow to.
  openai-base-url:
    description: "Any endpoint of the Responses API. Default: OpenAI's API."
  job-token:
    description: The job's own token. Leave it as it is.
    default: ${{ github.token }}
  job-id:
    description: The job's id. Leave it as it is.
    default: ${{ job.check_run_id }}
  job-workflow:
    description: The file that defines the job. Leave it as it is.
    default: ${{ job.workflow_repository }}/${{ job.workflow_file_path }}@${{ job.workflow_sha }}
outputs:
  status:
    description: running, parked, complete, plateau, budget, stalled, blocked or stopped.
  run:
    description: The run's id.
  pull-request:
    description: The pull request's number.
  branch:
    description: The work branch.
  legs:
    description: Legs used.
  cost-usd:
    description: Dollars spent.
  score:
    description: The gate's latest total, if there is one.
runs:
  using: node24
  main: dist/main/index.js
  post: dist/post/index.js
