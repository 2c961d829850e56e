import type { Client } from '../api/client.ts';

/** Whether the token may push workflow files. A personal token's permissions are unknown, so it is assumed that it may. */
export async function canPushWorkflows(client: Client): Promise<boolean> {
  if (!client.getAppToken) return client.api !== client.jobTokenApi;
  const appToken = await client.getAppToken().catch(() => undefined);
  return appToken?.permissions.workflows === 'write';
}
