import { totalmem } from 'node:os';

const MEMORY_BYTES_PER_WORKER = 700e6;

/** Returns the maximum worker count that total system memory supports. */
export const getWorkerCapacity = (): number => Math.max(1, Math.floor(totalmem() / MEMORY_BYTES_PER_WORKER));
