import { UsageError } from '../../../errors.ts';
import { getDataOrUndefined } from '../../api/errors.ts';
import { getCommitterIdentity } from '../../repository/identity.ts';
import { listBranchRules, matchesRule, type Rule } from '../../repository/rulesets.ts';
import type { IntakeJob } from './request.ts';

export interface WorkBranch {
  name: string;
  base: string;
  /** True for the head branch of an existing pull request. */
  exists: boolean;
}

const PUSH_BLOCKING_RULES = [
  'update',
  'pull_request',
  'required_status_checks',
  'required_deployments',
  'merge_queue',
  'workflows',
];
const SIGNING_KEY_HINT = 'Set `signing-key` to an SSH key that GitHub knows as a signing key.';

const SAMPLE_COMMIT_MESSAGES = ['Update files', 'chore: update files'].flatMap((subject) => [
  subject,
  `${subject}\n\nSigned-off-by: Marathon <marathon@example.com>`,
]);

/** Checks commit rules for an existing branch. For a new branch, the push of its initial commit checks them. */
async function describeCommitViolation(job: IntakeJob, rule: Rule): Promise<string | undefined> {
  const pattern = `\`${rule.parameters?.pattern}\``;
  if (rule.type === 'commit_message_pattern' && !SAMPLE_COMMIT_MESSAGES.some((message) => matchesRule(rule, message))) {
    return `Commit messages must fit ${pattern}, and Marathon's would not. Exclude the branch from the ruleset.`;
  }
  if (!rule.type.endsWith('_email_pattern') || matchesRule(rule, (await getCommitterIdentity(job)).email))
    return undefined;
  return `E-mail addresses in commits must fit ${pattern}. Set \`GIT_COMMITTER_EMAIL\` in the job's \`env\`.`;
}

async function describeRuleViolation(job: IntakeJob, rule: Rule, branch: WorkBranch): Promise<string | undefined> {
  const { settings } = job;
  const alternative = branch.exists ? 'give the task on an issue' : 'choose a `branch-prefix` that it does not cover';
  if (rule.type === 'required_signatures' && !settings.signingKey)
    return `It asks for signed commits. ${SIGNING_KEY_HINT}`;
  if (PUSH_BLOCKING_RULES.includes(rule.type) || (rule.type === 'creation' && !branch.exists)) {
    return `The rule \`${rule.type}\` bars Marathon's pushes. Exclude the branch from the ruleset, or ${alternative}.`;
  }
  if (branch.exists) return describeCommitViolation(job, rule);
  if (rule.type !== 'branch_name_pattern' || matchesRule(rule, branch.name)) return undefined;
  return `Branch names must fit \`${rule.parameters?.pattern}\`. Set \`branch-prefix\` so that they do.`;
}

async function canBypassRule({ client, context }: IntakeJob, { ruleset_id = 0 }: Rule): Promise<boolean> {
  const ruleset = await getDataOrUndefined(
    client.api.rest.repos.getRepoRuleset({ ...context.repo, ruleset_id }),
    403,
    404,
  );
  return ['always', 'exempt'].includes(ruleset?.current_user_can_bypass ?? '');
}

/**
 * Throws `UsageError` for a rule that would reject pushes to `branch`. Returns notices for rules that may block
 * later.
 */
export async function checkBranchRules(job: IntakeJob, branch: WorkBranch): Promise<string[]> {
  const { client, context, settings } = job;
  const [rules, baseRules, branchInfo] = await Promise.all([
    listBranchRules(job, branch.name),
    listBranchRules(job, branch.base),
    branch.exists
      ? getDataOrUndefined(client.api.rest.repos.getBranch({ ...context.repo, branch: branch.name }), 404)
      : undefined,
  ]);
  for (const rule of rules) {
    const fix = await describeRuleViolation(job, rule, branch);
    if (fix && !(await canBypassRule(job, rule))) {
      throw new UsageError(`Marathon cannot meet a rule for the branch \`${branch.name}\`. ${fix}`);
    }
  }
  const notices = [];
  if (!settings.signingKey && baseRules.some(({ type }) => type === 'required_signatures')) {
    notices.push(`${branch.base} takes only signed commits, and these will not be signed. ${SIGNING_KEY_HINT}`);
  }
  // Only an administrator can read a classic branch protection rule.
  if (branchInfo?.protected && rules.length === 0) {
    notices.push(`${branch.name} is protected. If that bars Marathon's pushes, the run stops and keeps its work.`);
  }
  return notices;
}
