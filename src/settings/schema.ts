import * as z from 'zod';
import { modeSchema } from '../commands/command.ts';
import { parseBudget } from '../commands/parse-budget.ts';
import { CLOUDS, parseGate, parseWorkers } from '../models/catalog.ts';
import {
  booleanSchema,
  countSchema,
  createChoiceSchema,
  createParserSchema,
  dollarsSchema,
  headersSchema,
  linesSchema,
  listSchema,
  minutesSchema,
  modelMapSchema,
  networkSchema,
  percentSchema,
  textSchema,
  tokensSchema,
  toolsSchema,
  urlSchema,
} from './value-schemas.ts';

export type HostName = 'action' | 'command';

export interface SettingInfo {
  description: string;
  /** The default value, as text for the help and the reference page. */
  defaultDescription?: string;
  shortFlag?: string;
  onlyHost?: HostName;
  secret?: boolean;
  /** Takes no value on the command line. */
  isSwitch?: boolean;
}

export const settingRegistry = z.registry<SettingInfo>();

function defineSetting<T extends z.ZodType>(value: T, info: SettingInfo): z.ZodOptional<T> {
  const schema = value.optional();
  settingRegistry.add(schema, info);
  return schema;
}

const ACTION_ONLY = { onlyHost: 'action' } as const;
const ACTION_SECRET = { onlyHost: 'action', secret: true } as const;

/** Parses every setting from its string form. Inputs, flags, variables and the reference page are derived from it. */
export const settingsSchema = z.object({
  check: defineSetting(linesSchema, {
    description: 'Commands that must exit 0 before the run is complete, one a line.',
  }),
  setup: defineSetting(linesSchema, {
    description:
      'Commands such as `npm ci`, run on the work branch at the start of each job and when a lockfile changes. The action also runs them on each commit that it verifies.',
  }),
  budget: defineSetting(createParserSchema(parseBudget), {
    description:
      'For the task, reviewers included: `$20`, `8h`, `$20, 8h` or `unlimited`. Each follow-up task gets a new budget. Naming one unit leaves the other as it was.',
    defaultDescription: '$50, 12h; with a subscription, 12h',
  }),
  maxLegs: defineSetting(countSchema, {
    description: 'Legs for each task.',
    defaultDescription: '50',
    shortFlag: 'l',
  }),
  maxTurns: defineSetting(countSchema, {
    description: 'Turns in each leg.',
    defaultDescription: '200',
    shortFlag: 't',
  }),
  maxContext: defineSetting(tokensSchema, {
    description: 'A leg hands over at this many tokens, or before its model would compact.',
    defaultDescription: '200k',
  }),
  maxBudget: defineSetting(dollarsSchema, { description: 'Dollars for each leg.', shortFlag: 'b' }),
  model: defineSetting(createParserSchema(parseWorkers), {
    description: 'Short for `workers` with one model.',
    shortFlag: 'm',
  }),
  workers: defineSetting(createParserSchema(parseWorkers), {
    description: 'A profile (`codex`, `claude`) or models in fallback order.',
    defaultDescription:
      "codex with an OpenAI API key or sign-in, else claude; with `gate: off`, Claude Code's own model",
  }),
  mode: defineSetting(createChoiceSchema(modeSchema.options), {
    description: 'Most workers at once: `solo` 1, `efficient` 4 at lower reasoning effort, `balanced` 4, `fast` 10.',
    defaultDescription: 'balanced; solo on a Claude subscription',
  }),
  gate: defineSetting(createParserSchema(parseGate), {
    description: 'One or two reviewing models. `off` is a plain relay, in which only legs call a model.',
    defaultDescription: 'opus+astra with both API keys, opus+sonnet with Claude alone, astra+sol with OpenAI alone',
  }),
  passMark: defineSetting(percentSchema, {
    description: 'The total, out of 100, that the gate asks for.',
    defaultDescription: '85',
  }),
  protect: defineSetting(listSchema, { description: 'Globs that agents may not change, one a line.' }),
  approvePlan: defineSetting(booleanSchema, {
    description: 'Work waits until a person approves the plan.',
    isSwitch: true,
  }),
  answerMinutes: defineSetting(minutesSchema, {
    description: 'How long kickoff questions wait for an answer.',
    defaultDescription: '10',
  }),
  checkMinutes: defineSetting(minutesSchema.refine(Boolean, 'Write a number above 0.'), {
    description: 'How long one check or setup command may take.',
    defaultDescription: '30',
  }),
  idleMinutes: defineSetting(minutesSchema.refine(Boolean, 'Write a number above 0.'), {
    description: 'How long an agent may be silent before it is ended.',
    defaultDescription: '20',
  }),
  planShare: defineSetting(percentSchema, {
    description: "The run parks when a subscription's reported use passes this share.",
    defaultDescription: '80%',
  }),
  instructions: defineSetting(textSchema, { description: 'Standing guidance for every agent.' }),
  permissionMode: defineSetting(
    createChoiceSchema(['acceptEdits', 'default', 'dontAsk', 'auto', 'bypassPermissions']),
    {
      description: "Claude Code's permission mode.",
      defaultDescription: 'acceptEdits',
      shortFlag: 'p',
    },
  ),
  allowedTools: defineSetting(toolsSchema, {
    description: 'More tools for agents, such as `WebFetch` or `Bash(npm run:*)`.',
    defaultDescription:
      'in the sandbox, any command; in a local run without one, edits, the checks and what your own settings allow',
    shortFlag: 'a',
  }),
  mcpConfig: defineSetting(textSchema, {
    description: 'More MCP servers: JSON as in `.mcp.json`, or the path of such a file.',
  }),
  modelMap: defineSetting(modelMapSchema, {
    description:
      "A cloud's or a company proxy's model ids and prices, one a line: `opus = acme-large, input 5, output 25, cache-read 0.5, cache-write 6.25` (dollars for a million tokens; prices are optional).",
  }),
  claudePath: defineSetting(textSchema, {
    description: 'The `claude` program to run.',
    defaultDescription: 'a pinned version, installed on demand; locally, the one on `PATH`',
  }),
  codexPath: defineSetting(textSchema, {
    description: 'The `codex` program to run.',
    defaultDescription: 'a pinned version, installed on demand; locally, the one on `PATH`',
  }),
  workDir: defineSetting(textSchema, {
    description: 'The directory to work in.',
    defaultDescription: 'the current one',
    shortFlag: 'd',
  }),
  file: defineSetting(textSchema, {
    description: 'A file that holds the task. In a workflow, any event then starts a run.',
    shortFlag: 'f',
  }),
  quiet: defineSetting(booleanSchema, {
    description: "Leave out the agents' actions.",
    shortFlag: 'q',
    isSwitch: true,
  }),
  dryRun: defineSetting(booleanSchema, {
    description: 'Show the settings and what would start; run and write nothing.',
    isSwitch: true,
  }),

  task: defineSetting(textSchema, { ...ACTION_ONLY, description: 'A task with which any event starts a run.' }),
  base: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description: 'The branch to start from.',
    defaultDescription: 'the default branch',
  }),
  branchPrefix: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description: "The start of the work branch's name.",
    defaultDescription: 'marathon/',
  }),
  jobMinutes: defineSetting(minutesSchema.refine(Boolean, 'Write a number above 0.'), {
    ...ACTION_ONLY,
    description: 'How long one job works before it hands over to the next.',
    defaultDescription: "the job's `timeout-minutes`, less a margin",
  }),
  ciMinutes: defineSetting(minutesSchema, {
    ...ACTION_ONLY,
    description: "How long `complete` waits for the repository's own CI.",
    defaultDescription: '30',
  }),
  sandbox: defineSetting(booleanSchema, {
    description: "`off` lets agents and checks see the job's secrets or, for the command, your files.",
    defaultDescription: 'on',
  }),
  network: defineSetting(networkSchema, {
    description:
      'More hosts that agents and checks may reach, one a line; `*.example.com` and `host:port` work. `open` turns the filter off.',
    defaultDescription:
      'services, package registries, and the public hosts that `setup` and the checks contact at the start',
  }),
  passEnv: defineSetting(listSchema, {
    description: 'Variables that agents may see although they look like credentials.',
  }),
  autoFix: defineSetting(booleanSchema, {
    ...ACTION_ONLY,
    description: 'After `complete`, answers requested changes, failed CI and conflicts from the remaining budget.',
    defaultDescription: '`true`',
  }),
  allowedBots: defineSetting(listSchema, {
    ...ACTION_ONLY,
    description: 'Bots that may give commands and review comments.',
  }),
  wake: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description: 'Makes this the wake job of that workflow file, such as `marathon.yml`.',
  }),
  githubToken: defineSetting(textSchema, {
    ...ACTION_SECRET,
    description: 'The token for pushes, the pull request and comments.',
    defaultDescription: "the job's own",
  }),
  appId: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description: "A GitHub App's id or client id, so that CI runs on Marathon's pushes.",
  }),
  appPrivateKey: defineSetting(textSchema, { ...ACTION_SECRET, description: "That App's private key." }),
  signingKey: defineSetting(textSchema, {
    ...ACTION_SECRET,
    description: 'An SSH private key, without a passphrase, that signs the commits.',
  }),
  provider: defineSetting(createChoiceSchema(['anthropic', ...CLOUDS]), {
    ...ACTION_ONLY,
    description:
      "Who serves Claude: `anthropic`, `bedrock`, `vertex` or `foundry`. A cloud's login, region and project come from its usual variables.",
    defaultDescription: 'anthropic',
  }),
  anthropicApiKey: defineSetting(textSchema, { ...ACTION_SECRET, description: 'An Anthropic API key.' }),
  claudeOauthToken: defineSetting(textSchema, {
    ...ACTION_SECRET,
    description: 'A subscription token from `claude setup-token`.',
  }),
  anthropicAuthToken: defineSetting(textSchema, { ...ACTION_SECRET, description: "A company proxy's bearer token." }),
  anthropicHeaders: defineSetting(headersSchema, {
    ...ACTION_SECRET,
    description: 'More headers for that proxy, one `Name: value` a line.',
  }),
  anthropicBaseUrl: defineSetting(urlSchema, {
    ...ACTION_ONLY,
    description: "Where Claude's requests go.",
    defaultDescription: "Anthropic's API",
  }),
  anthropicFederationRuleId: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description:
      'A federation rule that trusts this repository, in place of an Anthropic API key. Needs `id-token: write`.',
  }),
  anthropicOrganizationId: defineSetting(textSchema, { ...ACTION_ONLY, description: "That rule's organization." }),
  anthropicServiceAccountId: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description: 'The service account that the federated token acts as.',
  }),
  anthropicWorkspaceId: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description: 'The workspace, if the rule covers several.',
  }),
  openaiApiKey: defineSetting(textSchema, { ...ACTION_SECRET, description: 'An OpenAI API key.' }),
  openaiIdentityProviderId: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description:
      'A workload identity provider that trusts this repository, in place of an OpenAI API key. Needs `id-token: write`.',
  }),
  openaiServiceAccountId: defineSetting(textSchema, {
    ...ACTION_ONLY,
    description: 'The service account that it maps the workflow to.',
  }),
  openaiBaseUrl: defineSetting(urlSchema, {
    ...ACTION_ONLY,
    description: 'Any endpoint of the Responses API.',
    defaultDescription: "OpenAI's API",
  }),
});

/** Parsed settings; an unset one is `undefined`. `resolveRunSettings` applies the defaults. */
export type Settings = z.output<typeof settingsSchema>;
