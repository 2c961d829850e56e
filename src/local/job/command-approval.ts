import { readClaudeSettings } from '../../agents/claude/user-settings.ts';
import type { Host } from '../../engine/ports.ts';
import { sanitizeForTerminal } from '../../text/sanitize.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import type { Invocation } from '../invocation.ts';
import type { StoredRun } from '../store/stored-run.ts';
import type { TerminalConsole } from '../terminal/console.ts';
import { isInteractive, promptConfirmation } from '../terminal/prompt.ts';
import { isCommandAllowed } from './permissions.ts';
import type { JobPlan } from './plan.ts';

interface CommandApproverOptions {
  invocation: Invocation;
  console: TerminalConsole;
  run: StoredRun;
  plan: JobPlan;
  /** Aborts when the job is stopping and must show no more prompts. */
  stopSignal: AbortSignal;
}

/** Creates the predicate that allows a model-written command if permission rules cover it or the user confirms it. */
export function createCommandApprover({
  invocation,
  console,
  run,
  plan,
  stopSignal,
}: CommandApproverOptions): Host['isCommandAllowed'] {
  // Read before any agent starts, so that an agent cannot grant itself a permission.
  const { permissions } = readClaudeSettings(invocation.env);
  const approvedCommands = run.readMetadata('permitted') ?? [];
  const decisions = new Map<string, Promise<boolean>>();
  // After one prompt times out the user is assumed absent, since each further prompt would delay the run as long.
  let isUserPresent = isInteractive(invocation);

  async function promptForApproval(sanitizedCommand: string): Promise<boolean> {
    if (!isUserPresent) return false;
    const timeoutSignal = AbortSignal.timeout(Math.round(Math.min(plan.settings.answerMinutes, 1440) * 60_000));
    const question = `An agent wants Marathon to run this, with your rights:\n${sanitizedCommand.replace(/^/gm, '    ')}\nRun it?`;
    const isConfirmed = await promptConfirmation(invocation, question, AbortSignal.any([timeoutSignal, stopSignal]));
    isUserPresent = !timeoutSignal.aborted;
    return isConfirmed;
  }

  async function resolveApproval(command: string): Promise<boolean> {
    if (approvedCommands.includes(command) || isCommandAllowed(command, plan.inputSettings, permissions)) return true;
    const sanitizedCommand = sanitizeForTerminal(command);
    // A command that sanitizing changes is never offered, because the user would approve characters they cannot see.
    if (sanitizedCommand === command && (await console.runExclusivePrompt(() => promptForApproval(sanitizedCommand)))) {
      approvedCommands.push(command);
      run.writeMetadata('permitted', approvedCommands);
      return true;
    }
    console.print(
      `Not run, since a model wrote it. To allow it: --allowed-tools ${quoteShellArguments([`Bash(${sanitizedCommand})`])}`,
    );
    return false;
  }

  return (command) => {
    const decision = decisions.get(command) ?? resolveApproval(command);
    decisions.set(command, decision);
    return decision;
  };
}
