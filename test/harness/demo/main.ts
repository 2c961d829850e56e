// The entry point of `npm run demo`.
await (process.argv.includes('--manual') ? import('./manual/run.ts') : import('./run.ts'));
