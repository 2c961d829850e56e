import { runCleanup } from './github/actions/cleanup.ts';

await runCleanup(process.env);
