import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import * as z from 'zod';
import type { Environment } from '../../process/launcher.ts';
import { readBytesIfExists } from '../../system/text-file.ts';
import { getClaudeConfigDirectory } from '../config-directories.ts';

const rulesSchema = z.array(z.string()).catch([]);

const claudeSettingsSchema = z.object({
  env: z.record(z.string(), z.coerce.string()).catch({}),
  apiKeyHelper: z.string().optional().catch(undefined),
  awsCredentialExport: z.string().optional().catch(undefined),
  model: z.string().optional().catch(undefined),
  modelOverrides: z.record(z.string(), z.string()).catch({}),
  enabledPlugins: z.record(z.string(), z.unknown()).catch({}),
  permissions: z
    .object({ allow: rulesSchema, ask: rulesSchema, deny: rulesSchema })
    .catch({ allow: [], ask: [], deny: [] }),
});
export type ClaudeSettings = z.infer<typeof claudeSettingsSchema>;

/** Reads the user-level Claude Code settings. Repository-level settings are untrusted and are not read. */
export function readClaudeSettings(env: Environment): ClaudeSettings {
  const text = new TextDecoder().decode(readBytesIfExists(join(getClaudeConfigDirectory(env), 'settings.json')));
  return claudeSettingsSchema.parse({ ...parse(text) });
}
