import { runAction } from './github/action.ts';
import { getTrustedPath } from './sandbox/environment.ts';

const environment = { ...process.env };
process.env.PATH = getTrustedPath(process.env.PATH, process.env.GITHUB_WORKSPACE ?? '');
await runAction(environment);
// Exit explicitly: a cache transfer cannot be aborted, and must not keep the process alive.
process.stdout.write('', () => process.exit());
