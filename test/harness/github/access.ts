import { createVerify } from 'node:crypto';
import type { Clock } from './ports.ts';
import { HttpError } from './route.ts';

export type Permissions = Record<string, string>;

export interface Actor {
  /** `job` is a job's own token, `app` an installation token, `jwt` the App itself. */
  kind: 'person' | 'job' | 'app' | 'jwt';
  login: string;
  permissions: Permissions;
  expiresAt?: number;
}

export interface App {
  id: number;
  slug: string;
  publicKey: string;
  permissions: Permissions;
  tokenLifetimeMs: number;
}

export const ACTIONS_BOT = 'github-actions[bot]';

export const createPermissions = (level: string): Permissions =>
  Object.fromEntries(
    ['actions', 'checks', 'contents', 'issues', 'pull-requests', 'statuses'].map((name) => [name, level]),
  );

export const createUserActor = (login: string): Actor => ({
  kind: 'person',
  login,
  permissions: { ...createPermissions('write'), workflows: 'write' },
});

export function hasPermission({ permissions }: Actor, requiredPermissions: string) {
  if (!requiredPermissions) return true;
  return requiredPermissions.split(' ').some((permission) => {
    const [name = '', level] = permission.split(':');
    return permissions[name] === 'write' || permissions[name] === level;
  });
}

export function requirePermission(actor: Actor, requiredPermissions: string) {
  if (hasPermission(actor, requiredPermissions)) return;
  const accepted = requiredPermissions.replaceAll(':', '=').replaceAll('-', '_').replaceAll(' ', '; ');
  throw new HttpError(403, 'Resource not accessible by integration', {}, { 'x-accepted-github-permissions': accepted });
}

/** Issues, revokes and authenticates tokens. */
export class TokenRegistry {
  /** Every issued token, including expired and revoked ones, for tests that search for leaks. */
  tokens = new Map<string, Actor>();
  app: App | undefined;
  #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  issue(actor: Actor) {
    const token = `${actor.kind === 'person' ? 'ghp' : 'ghs'}_${`StandIn${this.tokens.size}`.padEnd(36, 'x')}`;
    this.tokens.set(token, actor);
    return token;
  }

  revoke(token: string) {
    const actor = this.tokens.get(token);
    if (actor) actor.expiresAt = Number.NEGATIVE_INFINITY;
  }

  authenticate(authorization: string | null | undefined): Actor | undefined {
    const [scheme = '', value = ''] = (authorization ?? '').split(' ');
    const token = /^basic$/i.test(scheme) ? (atob(value).split(':')[1] ?? '') : value;
    const actor = this.tokens.get(token) ?? this.#verifyAppJwt(token);
    return actor && this.#clock.now() < (actor.expiresAt ?? Number.POSITIVE_INFINITY) ? actor : undefined;
  }

  #verifyAppJwt(token: string): Actor | undefined {
    const [header, claims, signature] = token.split('.');
    if (!this.app || !claims || !signature) return undefined;
    if (!createVerify('RSA-SHA256').update(`${header}.${claims}`).verify(this.app.publicKey, signature, 'base64url'))
      return undefined;
    const { iss, exp } = JSON.parse(Buffer.from(claims, 'base64url').toString());
    if (String(iss) !== String(this.app.id)) return undefined;
    return { kind: 'jwt', login: `${this.app.slug}[bot]`, permissions: { app: 'write' }, expiresAt: exp * 1000 };
  }
}
