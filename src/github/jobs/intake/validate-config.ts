import { findUnmeteredRouteVariable } from '../../../agents/claude/cloud-modes.ts';
import type { SettingsRequest } from '../../../commands/command.ts';
import { UsageError } from '../../../errors.ts';
import { CLOUDS } from '../../../models/catalog.ts';
import { LIMITS } from '../../../run/limits.ts';
import { resolveTaskSettings } from '../../../settings/precedence.ts';
import { readInput } from '../../actions/context.ts';
import { readJobTimeouts } from '../../actions/job-timeout.ts';
import { getCloud, getProviderAccess, requireIdentityToken } from '../provider-auth.ts';
import type { IntakeJob } from './request.ts';

const CLOUD_MODEL_PATTERN = /^arn:aws|(?:^|\.)anthropic\.claude|^claude.*@\d{8}$/;
const DOCKER_COMMAND_PATTERN = /(?:^|[;&|(]|\bsudo )\s*docker(?:-compose)?\s/;
const REQUIRED_APP_PERMISSIONS = ['contents', 'pull_requests', 'issues'];

/** Rejects a workflow that is written for a cloud, but whose requests would go to Anthropic. */
function requireCloudProvider({ environment, settings }: IntakeJob): void {
  if (getCloud(settings)) return;
  const unmeteredVariable = findUnmeteredRouteVariable(environment);
  if (unmeteredVariable)
    throw new UsageError(
      `The workflow sets ${unmeteredVariable}, whose spend Marathon cannot meter. Remove it, and choose \`bedrock\`, \`vertex\` or \`foundry\` in \`provider\`, or use Anthropic's API.`,
    );
  const isEnabled = (value: string | undefined): boolean => /^(?:1|true|on|yes)$/i.test(value ?? '');
  const enabledCloud = CLOUDS.find((cloud) =>
    [environment[`CLAUDE_CODE_USE_${cloud.toUpperCase()}`], readInput(environment, `use_${cloud}`)].some(isEnabled),
  );
  if (enabledCloud)
    throw new UsageError(
      `The workflow enables ${enabledCloud} for Claude Code. Add \`provider: ${enabledCloud}\` to Marathon's step, or remove that setting.`,
    );
  const models = [settings.model, settings.workers, settings.gate].flatMap((list) => list ?? []);
  const cloudModel = models.find((model) => CLOUD_MODEL_PATTERN.test(model));
  if (cloudModel && !settings.anthropicBaseUrl)
    throw new UsageError(
      `\`${cloudModel}\` is a cloud's model id. Add \`provider: bedrock\` or \`provider: vertex\` to Marathon's step.`,
    );
}

function rejectDockerCommands({ settings }: IntakeJob, commands: string[]): void {
  const command = settings.sandbox !== false && commands.find((line) => DOCKER_COMMAND_PATTERN.test(line));
  if (!command) return;
  throw new UsageError(
    `\`${command}\` needs Docker, and the sandbox has none: its socket would open the job's secrets to agents. Start what it needs under the job's \`services:\` or in an earlier step (checks reach both on localhost), or set \`sandbox: off\`.`,
  );
}

async function validateApp({ settings, client }: IntakeJob): Promise<void> {
  if (Boolean(settings.appId) !== Boolean(settings.appPrivateKey)) {
    const missingInput = settings.appId ? 'app-private-key' : 'app-id';
    throw new UsageError(
      `\`${missingInput}\` is empty. An App needs both \`app-id\` and \`app-private-key\`; check the secret's name.`,
    );
  }
  const grantedPermissions = (await client.getAppToken?.())?.permissions;
  const missingPermissions = REQUIRED_APP_PERMISSIONS.filter(
    (name) => grantedPermissions && grantedPermissions[name] !== 'write',
  ).map((name) => name.replace('_', ' '));
  if (missingPermissions.length === 0) return;
  throw new UsageError(
    `The App needs "Read and write" for ${missingPermissions.join(', ')}. Grant it in the App's settings, and accept the change in its installation.`,
  );
}

/** Returns the settings for a new run. Throws `UsageError` for any error detectable before the run is created. */
export async function validateConfig(
  job: IntakeJob,
  task: string,
  request: SettingsRequest,
): Promise<ReturnType<typeof resolveTaskSettings>> {
  if (job.validationError) throw job.validationError;
  if (task.length > LIMITS.task) {
    throw new UsageError(
      `The task has ${task.length} characters, and the limit is ${LIMITS.task}. Put the details in a file in the repository, and name it in the task.`,
    );
  }
  requireCloudProvider(job);
  const access = getProviderAccess(job.settings);
  requireIdentityToken(job);
  const resolved = resolveTaskSettings(job.settings, access, request);
  const { settings, overrides } = resolved;
  rejectDockerCommands(job, [...settings.setup, ...(overrides.check ?? settings.check)]);
  await Promise.all([validateApp(job), readJobTimeouts(job)]);
  return resolved;
}
