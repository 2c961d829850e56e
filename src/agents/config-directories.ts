import { join } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { getHomeDirectory } from '../system/home-directory.ts';

export const getClaudeConfigDirectory = (env: Environment): string =>
  env.CLAUDE_CONFIG_DIR || join(getHomeDirectory(env), '.claude');

export const getCodexConfigDirectory = (env: Environment): string =>
  env.CODEX_HOME || join(getHomeDirectory(env), '.codex');
