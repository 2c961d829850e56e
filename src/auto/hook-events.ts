/** The Claude Code events for which auto mode installs a hook. */
export const HOOK_EVENTS = ['SessionStart', 'PreCompact', 'PostCompact', 'Stop', 'SessionEnd'] as const;

export type HookEvent = (typeof HOOK_EVENTS)[number];
