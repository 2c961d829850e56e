/** The result of one `marathon doctor` check. */
export interface Diagnostic {
  level: 'ok' | 'note' | 'FIX';
  text: string;
  fix?: string;
}

export const createOkDiagnostic = (text: string): Diagnostic => ({ level: 'ok', text });
export const createNoteDiagnostic = (text: string, fix: string): Diagnostic => ({ level: 'note', text, fix });
export const createErrorDiagnostic = (text: string, fix: string): Diagnostic => ({ level: 'FIX', text, fix });
