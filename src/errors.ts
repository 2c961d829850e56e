/** Invalid user input. The message gives the correct form, and is shown without a stack trace. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));
