// Every later request pays for a command's output again, so long output goes to a file that the agent can search.
import { join } from 'node:path';
import { writeInside } from '../system/nofollow-fs.ts';
import type { AgentLaunchConfig } from './driver.ts';

/** The most characters of one tool call's output that the model receives. */
export const MAX_OUTPUT_LENGTH = 16_000;

const OUTPUT_DIRECTORY = 'output';

/** The directory is in `home`, which is outside the work tree and is removed with the agent. */
export const getOutputDirectory = ({ home }: AgentLaunchConfig): string => join(home, OUTPUT_DIRECTORY);

/** Returns a function that saves redacted text in a new numbered file. It returns the path, or `undefined` on failure. */
export function createOutputWriter(config: AgentLaunchConfig): (text: string) => string | undefined {
  let fileCount = 0;
  return (text) => {
    fileCount += 1;
    const fileName = `${String(fileCount).padStart(4, '0')}.txt`;
    try {
      writeInside(config.home, `${OUTPUT_DIRECTORY}/${fileName}`, config.redact(text));
      return join(getOutputDirectory(config), fileName);
    } catch {
      // The disk is full, or the agent has made the directory unwritable. Neither may end the agent.
      return undefined;
    }
  };
}
