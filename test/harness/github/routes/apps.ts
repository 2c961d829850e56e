import { formatTimestamp } from '../ports.ts';
import { defineRoute, HttpResponse, requireFound } from '../route.ts';

const INSTALLATION_ID = 77;

export const appRoutes = [
  defineRoute('GET /app', 'app:write', ({ github }) => {
    const { id, slug } = requireFound(github.access.app);
    return { id, slug, name: slug };
  }),

  defineRoute('GET ~/installation', 'app:write', ({ github }) => {
    const { id, slug } = requireFound(github.access.app);
    return { id: INSTALLATION_ID, app_id: id, app_slug: slug };
  }),

  defineRoute('POST /app/installations/{installation_id}/access_tokens', 'app:write', ({ github, actor, params }) => {
    const { permissions, tokenLifetimeMs } = requireFound(
      Number(params.installation_id) === INSTALLATION_ID ? github.access.app : undefined,
    );
    const expiresAt = github.clock.now() + tokenLifetimeMs;
    return new HttpResponse(201, {
      token: github.access.issue({ kind: 'app', login: actor.login, permissions, expiresAt }),
      expires_at: formatTimestamp(expiresAt),
      permissions: Object.fromEntries(
        Object.entries(permissions).map(([name, level]) => [name.replace('-', '_'), level]),
      ),
      repository_selection: 'selected',
    });
  }),

  defineRoute('DELETE /installation/token', '', ({ actor }) => {
    actor.expiresAt = Number.NEGATIVE_INFINITY;
    return new HttpResponse(204);
  }),
];
