import type { Environment } from '../../process/launcher.ts';

/** Runs a short command and captures its output. Resolves to `undefined` if it fails to spawn or times out. */
export type Probe = (
  executable: string,
  args: string[],
) => Promise<{ ok: boolean; stdout: string; stderr: string } | undefined>;

export const createProbe =
  (env: Environment): Probe =>
  async (executable, args) => {
    const { execa } = await import('execa');
    const options = { env, extendEnv: false, reject: false, timeout: 20_000, stdin: 'ignore' } as const;
    const { exitCode, stdout, stderr } = await execa(executable, args, options);
    return exitCode === undefined ? undefined : { ok: exitCode === 0, stdout, stderr };
  };
