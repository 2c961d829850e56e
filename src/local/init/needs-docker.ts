import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Toolchain } from './toolchain.ts';

const MANIFEST_GLOB =
  '{,*/}{package.json,pyproject.toml,requirements*.txt,go.mod,Cargo.toml,Gemfile,pom.xml,build.gradle,build.gradle.kts,*.csproj}';

/** Whether a command of `toolchain` calls Docker, or a manifest names a library that starts containers in tests. */
export function needsDocker(root: string, { steps, setup, check }: Toolchain): boolean {
  const commands = [...steps.flatMap((step) => ('run' in step ? step.run : [])), ...setup, ...check];
  if (commands.some((command) => /\bdocker[ -]/.test(command))) return true;
  return globSync(MANIFEST_GLOB, { cwd: root }).some((path) =>
    /testcontainers|dockertest|pytest-docker/i.test(readFileSync(join(root, path), 'utf8')),
  );
}
