export * from './responses.ts';
export * from './roles.ts';
export * from './script-builders.ts';
export * from './server.ts';
