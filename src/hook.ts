import { readFileSync, writeFileSync } from 'node:fs';
import { runHook } from './auto/hooks.ts';

// Uses file descriptors, because initializing `process.stdin` and `process.stdout` takes longer than the hook itself.
writeFileSync(
  1,
  runHook(() => readFileSync(0, 'utf8'), process.env),
);
