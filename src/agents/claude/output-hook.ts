// Caps the output of a successful command. Claude Code's own setting for this also drops the end of a failed
// command's output, where a test runner prints its summary.
import * as z from 'zod';
import { MAX_OUTPUT_LENGTH } from '../tool-output.ts';

const PREVIEW_HEAD_LENGTH = 1000;
const PREVIEW_TAIL_LENGTH = 2000;

/** The control request that makes Claude Code call the driver after each successful command. */
export const OUTPUT_HOOK_REQUEST = {
  subtype: 'initialize',
  hooks: { PostToolUse: [{ matcher: 'Bash', hookCallbackIds: ['cap-output'] }] },
};

/** Matches long text output that Claude Code has not already saved to a file. */
const longOutputSchema = z.looseObject({
  stdout: z.string().min(MAX_OUTPUT_LENGTH + 1),
  isImage: z.literal(false).optional(),
  persistedOutputPath: z.undefined().optional(),
});

/** Returns the hook's response, which replaces long output with its start, its end and the path of all of it. */
export function truncateCommandOutput(
  toolResponse: unknown,
  writeOutput: (text: string) => string | undefined,
  redact: (text: string) => string,
): object {
  const { data } = longOutputSchema.safeParse(toolResponse);
  const path = data && writeOutput(data.stdout);
  if (!data || !path) return {};
  // The transcript's redaction would not recognize a secret that the preview has cut in two.
  const redacted = redact(data.stdout);
  const stdout = [
    redacted.slice(0, PREVIEW_HEAD_LENGTH),
    `[Marathon: output truncated. All ${redacted.length} characters are in ${path}]`,
    redacted.slice(-PREVIEW_TAIL_LENGTH),
  ].join('\n');
  const updatedToolOutput = { ...data, stdout: stdout.toWellFormed() };
  return { hookSpecificOutput: { hookEventName: 'PostToolUse', updatedToolOutput } };
}
