import { UsageError } from '../errors.ts';
import { truncateEnd } from '../text/truncate.ts';
import { type HostName, type SettingInfo, type Settings, settingRegistry, settingsSchema } from './schema.ts';

export interface Setting extends SettingInfo {
  key: keyof Settings;
  /** The input or flag name, such as `max-legs`. */
  name: string;
  /** The environment variable, such as `MARATHON_MAX_LEGS`. */
  variable: string;
}

const SETTINGS: readonly Setting[] = Object.entries(settingsSchema.shape).flatMap(([key, schema]) => {
  const info = settingRegistry.get(schema);
  if (!info) return [];
  const name = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  return { ...info, key: key as keyof Settings, name, variable: `MARATHON_${name.toUpperCase().replace(/-/g, '_')}` };
});

/** Lists the settings that `host` accepts, or all settings if `host` is omitted. */
export const listSettings = (host?: HostName): Setting[] =>
  SETTINGS.filter(({ onlyHost }) => !host || !onlyHost || onlyHost === host);

/** Reads `host`'s settings; `getInput` overrides `environment`. Throws one `UsageError` that lists every invalid value. */
export function readSettings(
  host: HostName,
  getInput: (setting: Setting) => string | undefined,
  environment: Readonly<Record<string, string | undefined>>,
): Settings {
  const settings = listSettings(host);
  const rawSettings = Object.fromEntries(
    settings.map((setting) => [
      setting.key,
      getInput(setting)?.trim() || environment[setting.variable]?.trim() || undefined,
    ]),
  );
  // `model` and `workers` are aliases, so a flag for either overrides a variable for the other.
  const hasInput = (key: keyof Settings): boolean =>
    settings.some((setting) => setting.key === key && getInput(setting)?.trim());
  if (!hasInput('model') && hasInput('workers')) rawSettings.model = undefined;
  const result = settingsSchema.safeParse(rawSettings);
  if (result.success) return result.data;
  const validationErrors = result.error.issues.map((issue) => {
    const setting = settings.find(({ key }) => key === issue.path[0]);
    // A truncated word may be the start of a secret, which redaction cannot recognize.
    const excerpt = truncateEnd(rawSettings[String(issue.path[0])] ?? '', 80).replace(/\S*…$/, '…');
    const value = setting?.secret ? 'that value' : `"${excerpt}"`;
    return `${setting?.name} cannot be ${value}. ${issue.message}`;
  });
  throw new UsageError(validationErrors.join('\n'));
}
