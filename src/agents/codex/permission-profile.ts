// In a sandboxed local run, the launcher defines the permission profile of Codex's own sandbox.

export const PERMISSION_PROFILE = 'marathon';

export interface PermissionProfile {
  /** Access by absolute path. The longest matching path takes precedence. */
  filesystem: Record<string, 'read' | 'write' | 'deny' | Record<string, 'write'>>;
  network: Record<string, boolean | Record<string, string>>;
}

function formatInlineToml(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const entries = Object.entries(value).map(([key, entry]) => `${JSON.stringify(key)}=${formatInlineToml(entry)}`);
  return `{${entries.join(',')}}`;
}

/** Builds the arguments that define `profile` for `codex app-server`. */
export const buildProfileArguments = (profile: PermissionProfile): string[] => [
  ...['-c', `permissions.${PERMISSION_PROFILE}=${formatInlineToml(profile)}`],
  ...['-c', `default_permissions="${PERMISSION_PROFILE}"`],
];
