// The sandbox of the command.
import { mkdirSync } from 'node:fs';
import { delimiter, isAbsolute } from 'node:path';
import { resolveRealPath } from '../system/paths.ts';
import { removeRecursively } from '../system/remove.ts';
import { type LocalLayoutOptions, prepareLocalLayout } from './local-layout.ts';
import { toServiceRules } from './network/sandbox-network.ts';
import { listLocalServices } from './network/services.ts';
import { type Sandbox, startSandbox } from './sandbox.ts';

interface LocalSandboxOptions extends LocalLayoutOptions {
  bubblewrap: string;
  /** `PATH` without directories that an agent can write. */
  trustedPath: string;
  isNetworkOpen: boolean;
}

/** Version managers put symlinks on `PATH`, in directories that the sandbox hides. */
function resolveSearchPath(searchPath = ''): string {
  const resolveEntry = (entry: string): string => (isAbsolute(entry) && resolveRealPath(entry)) || entry;
  return searchPath.split(delimiter).map(resolveEntry).join(delimiter);
}

/** Does not verify that processes can start. Each launch can reach the loopback services that listen at that time. */
export async function createLocalSandbox(options: LocalSandboxOptions): Promise<Sandbox> {
  const { jobEnv, privateDirectory, bubblewrap, trustedPath } = options;
  await removeRecursively(privateDirectory);
  mkdirSync(privateDirectory, { recursive: true });
  const sandbox = await startSandbox(
    { ...options, env: { ...options.env, PATH: resolveSearchPath(options.env.PATH) } },
    {
      bubblewrap,
      trustedPath,
      layout: await prepareLocalLayout(options),
      findServices: async () => listLocalServices(jobEnv),
    },
  );
  return {
    ...sandbox,
    launch(launchOptions) {
      sandbox.network?.setRules('services', { explicit: toServiceRules(listLocalServices(jobEnv)) });
      return sandbox.launch(launchOptions);
    },
    async close() {
      await sandbox.close();
      // The next job removes whatever remains.
      await removeRecursively(privateDirectory).catch(() => {});
    },
  };
}
