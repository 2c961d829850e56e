import { FALLBACK_CHARTER, type Target } from '../../gate/charter.ts';
import { buildKickoffQuestions, type KickoffAnswer, kickoffAnswerSchema, validateKickoff } from '../../gate/kickoff.ts';
import { buildKickoffPrompt, buildPlanPrompt } from '../../prompts/gate.ts';
import { SYSTEM_PROMPTS } from '../../prompts/system.ts';
import type { CheckResult, StepOf } from '../../run/journal/schemas.ts';
import { isHostLearningDue } from '../../run/network.ts';
import { canSplitTask, getMaxWorkerCount } from '../../run/phase.ts';
import { planAnswerSchema, validatePlan } from '../../run/plan.ts';
import { selectReportedLimits } from '../../run/reported-limits.ts';
import { isFailed } from '../../run/selectors.ts';
import { checkModelAccess } from '../model-access.ts';
import { isUnchangedByAgents, withHostLearning } from '../network.ts';
import { writeReferenceFiles } from '../reference-files.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { type QueryResult, queryAgent, withWorkingCopy } from '../structured-query.ts';
import { needsInstallCommand, withCheckDirectory } from '../verification.ts';
import { measureTargets, runChecks } from '../worktree-operations.ts';

const noRetry = (): boolean => false;

/** Matches a timeout, the shell's exit codes for a missing or non-executable command, and npm's missing script error. */
const cannotRun = ({ exitCode, output }: CheckResult): boolean =>
  exitCode === 126 || exitCode === 127 || exitCode === null || /Missing script:/.test(output?.excerpt ?? '');

const withoutCommand = (target: Target): Target => ({ ...target, command: null, goal: null });

export async function runKickoffStep(context: StepContext<StepOf<'kickoff'>>): Promise<StepResult> {
  const commit = context.state.head;
  const required = context.state.settings.check;
  const runBaseline = (
    commands: string[],
    installCommand?: string | null,
    stepContext: StepContext = context,
  ): Promise<CheckResult[]> =>
    withCheckDirectory(stepContext, { commit, installCommand }, ({ directory }) =>
      runChecks(stepContext, directory, commands, noRetry),
    );
  // An install command is an agent's, so it must not run while hosts are learned.
  const runRequired = (): Promise<CheckResult[]> =>
    isHostLearningDue(context.state) && isUnchangedByAgents(context.state)
      ? withHostLearning(context, (learningContext) => runBaseline(required, null, learningContext))
      : runBaseline(required);
  const initialResults = required.length > 0 ? await runRequired() : [];
  if (context.state.stopping) return { type: 'step-aborted' };
  const noteCount = context.state.task.guidance.notes.length;
  const prompt = await buildKickoffPrompt(context, initialResults, needsInstallCommand(context));
  const result = await withWorkingCopy(context, async (copy): Promise<QueryResult<KickoffAnswer>> => {
    const stop = await checkModelAccess(context, copy.path);
    if (stop) {
      context.report({ type: 'stop-requested', stop });
      return { unfinished: { type: 'step-aborted' } };
    }
    return queryAgent(context, copy, {
      role: 'planner',
      systemPrompt: SYSTEM_PROMPTS.kickoff,
      prompt,
      schema: kickoffAnswerSchema,
      validate: validateKickoff,
    });
  });
  if ('unfinished' in result) return result.unfinished;

  const answer = 'answer' in result ? result.answer : undefined;
  const { beforeFollowUp, task } = context.state;
  if (answer?.hasTask === false && beforeFollowUp && task.guidance.notes.length === 0)
    return { type: 'follow-up-dismissed' };
  const { checks, targets, notices } = await filterAllowedCommands(
    context,
    required.length > 0 ? [] : answer?.checks,
    answer?.targets,
  );
  const installCommand = await tryInstallCommand(context, answer?.installCommand, notices);
  const baseline = installCommand
    ? await runBaseline([...required, ...checks], installCommand)
    : [...initialResults, ...(await runBaseline(checks))];
  const isOutsideTask = ({ command }: CheckResult): boolean =>
    answer?.redOutsideTask.some((reported) => reported.includes(command)) ?? false;
  const failingChecks = baseline
    .filter((check) => isFailed(check) && (cannotRun(check) || isOutsideTask(check)))
    .map((check) => ({ command: check.command, cannotRun: cannotRun(check), required: required.length > 0 }));
  const droppedEarlier = context.state.earlierTasks.flatMap(({ verification }) => verification.droppedChecks);
  const wasDropped = ({ command }: { command: string }): boolean => droppedEarlier.includes(command);
  // Targets are measured before the charter is fixed: they may use executables, such as `rg`, that only the agent's CLI has.
  const measured = await withCheckDirectory(context, { commit, installCommand }, ({ directory }) =>
    measureTargets(context, directory, targets),
  );
  const unmeasurable = measured.filter(({ missing }) => missing);
  const charterTargets = targets.map((target) =>
    unmeasurable.some((measurement) => measurement.target === target.number) ? withoutCommand(target) : target,
  );
  notices.push(
    ...unmeasurable.map(
      ({ target, missing }) => `The reviewers judge target ${target}, since \`${missing}\` is not installed.`,
    ),
  );

  const budget = answer ? selectReportedLimits(context.state, answer.limit, task.startedAt) : {};
  const limits = [budget.usd && `$${budget.usd}`, budget.hours && `${Number(budget.hours.toFixed(2))} h`].filter(
    Boolean,
  );
  if (limits.length > 0) notices.push(`The task states a limit, so the budget is now ${limits.join(', ')}.`);

  return {
    type: 'kicked-off',
    budget,
    charter: answer ? { keys: answer.keys, targets: charterTargets, checks, fallback: false } : FALLBACK_CHARTER,
    title: answer?.title,
    proposal: answer?.approach ? { approach: answer.approach, files: answer.files ?? [], noteCount } : undefined,
    repositoryNotes: answer?.repositoryNotes ?? undefined,
    installCommand,
    answers: answer?.answers ?? [],
    splits: answer?.splits ?? false,
    baseline,
    notices,
    questions: buildKickoffQuestions(
      answer?.questions ?? [],
      failingChecks.filter((check) => !wasDropped(check)),
    ),
    droppedChecks: failingChecks.filter(wasDropped).map(({ command }) => command),
    measurements: measured.filter(({ missing }) => !missing),
  };
}

/** Returns `command` if one is needed and it works on the head. Adds to `notices` if it does not work. */
async function tryInstallCommand(
  context: StepContext,
  command: string | null | undefined,
  notices: string[],
): Promise<string | undefined> {
  const installCommand = context.host.redact(command ?? '').trim();
  if (!installCommand || !needsInstallCommand(context)) return undefined;
  const target = { commit: context.state.head, installCommand };
  if (await withCheckDirectory(context, target, async ({ failedSetup }) => !failedSetup)) return installCommand;
  notices.push(
    `The proposed install command is not used, since it fails or changes a tracked file: \`${installCommand}\``,
  );
  return undefined;
}

/** Removes proposed commands that the host does not allow. Reviewers then assess the affected targets. */
async function filterAllowedCommands(
  { host }: StepContext,
  proposedChecks: string[] = [],
  proposedTargets: KickoffAnswer['targets'] = [],
): Promise<{ checks: string[]; targets: Target[]; notices: string[] }> {
  const deniedCommands = new Set<string>();
  for (const command of new Set([...proposedChecks, ...proposedTargets.flatMap(({ command }) => command ?? [])])) {
    if (!(await host.isCommandAllowed(command))) deniedCommands.add(command);
  }
  return {
    checks: [...new Set(proposedChecks)].filter((command) => !deniedCommands.has(command)),
    targets: proposedTargets
      .map((target, index) => ({ ...target, number: index + 1 }))
      .map((target) => (deniedCommands.has(target.command ?? '') ? withoutCommand(target) : target)),
    notices: [...deniedCommands].map((command) => `Not run, since your permissions do not allow it: \`${command}\``),
  };
}

/** Plans the briefs. An invalid plan yields none, so that one worker gets the whole task. */
export async function runPlanStep(context: StepContext<StepOf<'plan'>>): Promise<StepResult> {
  const { task } = context.state;
  const notes = task.guidance.notes.length;
  const canSplit = canSplitTask(context.state);
  const workerCount = getMaxWorkerCount(context.state);
  const prompt = await buildPlanPrompt(context, canSplit ? workerCount : undefined);
  const result = await withWorkingCopy(context, async (copy) => {
    await writeReferenceFiles(context, copy);
    return queryAgent(context, copy, {
      role: 'planner',
      systemPrompt: SYSTEM_PROMPTS.planner,
      prompt,
      schema: planAnswerSchema,
      validate: (answer) => (canSplit || answer.briefs.length === 1 ? validatePlan(answer) : 'Give exactly one brief.'),
    });
  });
  if ('unfinished' in result) return result.unfinished;
  const answer = 'answer' in result ? result.answer : undefined;
  return { type: 'planned', briefs: answer?.briefs ?? [], approach: answer?.approach ?? '', notes };
}
