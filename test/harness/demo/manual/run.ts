// `npm run demo -- --manual`: parses the options, and runs a manual session until Ctrl-C.
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { isSandboxAvailable, REQUEST } from '../scenario.ts';
import { POST_EXTENSIONS } from './maintainer-files.ts';
import { startManualSession } from './session.ts';

const USAGE = `npm run demo -- --manual [--repository DIRECTORY --task TEXT] [--setup COMMAND] [--check COMMAND]
  [--with INPUT=VALUE]... [--env NAME=VALUE]... [--directory DIRECTORY]`;

function parseAssignments(option: string, assignments: string[] = []) {
  return Object.fromEntries(
    assignments.map((assignment) => {
      const [, name, value] = /^([^=]+)=(.*)$/s.exec(assignment) ?? [];
      if (!name) throw new Error(`--${option} expects NAME=VALUE, and got "${assignment}".`);
      return [name, value];
    }),
  );
}

function parseOptions() {
  const [single, multiple] = [{ type: 'string' }, { type: 'string', multiple: true }] as const;
  const { values } = parseArgs({
    options: {
      manual: { type: 'boolean' },
      ...{ repository: single, task: single, directory: single },
      ...{ setup: multiple, check: multiple, with: multiple, env: multiple },
    },
  });
  if (values.repository && !values.task) throw new Error('--repository requires --task.');
  // npm runs scripts in the package's root, and sets INIT_CWD to the caller's directory.
  const resolvePath = (path: string | undefined) => path && resolve(process.env.INIT_CWD ?? '.', path);
  const defaults = values.repository ? {} : { setup: 'npm ci', check: 'npm test' };
  return {
    repository: resolvePath(values.repository),
    task: values.task ?? REQUEST.replace('/marathon ', ''),
    inputs: {
      setup: values.setup?.join('\n') ?? defaults.setup,
      check: values.check?.join('\n') ?? defaults.check,
      sandbox: isSandboxAvailable() ? undefined : 'off',
      ...parseAssignments('with', values.with),
    },
    env: parseAssignments('env', values.env),
    directory: resolvePath(values.directory) ?? mkdtempSync(join(tmpdir(), 'marathon-manual-')),
  };
}

try {
  const options = parseOptions();
  const session = await startManualSession({ ...options, print: console.log });
  console.log(`You play the model and the maintainer in ${options.directory}. Ctrl-C ends the session.

  model/     Each request, which names the file to answer in.
  post/      Write a file here to post it: ${POST_EXTENSIONS.map((extension) => `*${extension}`).join(', ')}.
             In a review, a line "path:line: text" is a line comment, and "path:-line: text" is on a deleted line.
             A reply is "ID: text". A description is an edited copy of description.md.
  clone/     The maintainer's clone. "git push" and "git pull" work.
  thread.md  The pull request, the board and the comments.
  jobs.log   The log of every job.
`);
  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  await session.close();
} catch (error) {
  console.error(`${(error as Error).message}\n\nUsage: ${USAGE}`);
  process.exitCode = 2;
}
