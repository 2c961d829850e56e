/** Returns the HTTP status of a failed request. Octokit reports 500 for a request with no response. */
export const getHttpStatus = (error: unknown): number | undefined => (error as { status?: number } | null)?.status;

/** Whether `error` is a 5xx response or has no HTTP status. */
export const isServerError = (error: unknown): boolean => (getHttpStatus(error) ?? 500) >= 500;

/** Returns the response data, or `undefined` if the response status is in `statuses`. */
export async function getDataOrUndefined<T>(
  request: Promise<{ data: T }>,
  ...statuses: number[]
): Promise<T | undefined> {
  try {
    return (await request).data;
  } catch (error) {
    if (statuses.includes(getHttpStatus(error) ?? 0)) return undefined;
    throw error;
  }
}
