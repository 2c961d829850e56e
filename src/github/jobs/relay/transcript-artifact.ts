import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { appendToLogFile } from '../../../system/log-file.ts';
import type { ActionContext } from '../../actions/context.ts';
import type { TranscriptArtifact } from './ports.ts';

/** Returns `undefined` unless the repository is known to be private: anyone may download a public one's artifacts. */
export function createTranscriptArtifact(
  { payload, workflow }: ActionContext,
  privateDirectory: string,
): TranscriptArtifact | undefined {
  if (payload.repository?.private !== true) return undefined;
  const path = join(privateDirectory, 'transcript.log');
  return {
    append: (text) => appendToLogFile(path, text),
    async upload() {
      if (!existsSync(path)) return;
      const { default: client } = await import('@actions/artifact');
      await client.uploadArtifact(`marathon-transcript-${workflow.attempt}`, [path], privateDirectory);
    },
  };
}
