import { listCiFailures } from '../prompts/leg.ts';
import { listReferenceFiles, listRelatedHandoffs } from '../prompts/related-work.ts';
import { parseHandoff } from '../run/handoff.ts';
import type { Brief } from '../run/state.ts';
import { createStateFileWriter } from '../views/state-files.ts';
import type { Directory } from '../workspace/workspace.ts';
import type { StepContext } from './step-context.ts';

/** Writes the files under `.marathon/` that the prompt for `brief`, or else the planner's, names. */
export async function writeReferenceFiles(context: StepContext, directory: Directory, brief?: Brief): Promise<void> {
  const { state, host } = context;
  for (const { handoff } of listRelatedHandoffs(state, brief))
    await directory.writeFile(handoff.text.file, `${parseHandoff(await context.read(handoff.text)).body}\n`);
  for (const { output } of brief ? listCiFailures(state) : [])
    await directory.writeFile(output.file, await context.read(output));

  const paths = listReferenceFiles(state).map(({ path }) => path);
  // The host keeps these files current in the main worktree.
  if (paths.length === 0 || brief?.worker === 0) return;
  const writeStateFiles = createStateFileWriter({
    read: (file) => host.texts.read(file),
    async write(name, content) {
      if (paths.some((path) => name.startsWith(path))) await directory.writeFile(name, content);
    },
  });
  await writeStateFiles(state);
}
