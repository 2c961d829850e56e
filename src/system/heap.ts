import { setFlagsFromString } from 'node:v8';

/**
 * Keeps V8's young generation at its current size. Streamed output would grow it by 50 MB or more, and every spawn
 * copies the page tables of that memory. An action cannot pass `--max-semi-space-size` to Node. Call this after the
 * job's code has loaded, because a changed flag invalidates V8's code caches.
 */
export function freezeYoungGenerationSize(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
}
