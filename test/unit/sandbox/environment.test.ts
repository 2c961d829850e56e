import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { filterEnvironment, getTrustedPath } from '../../../src/sandbox/environment.ts';
import { withoutCredentials } from '../../../src/secrets/credentials.ts';

const TOKEN = `ghp_${'a1'.repeat(18)}`;

test.each([
  ['NPM_TOKEN', 'made-up'],
  ['npm_config__auth', 'made-up'],
  ['AWS_SECRET_ACCESS_KEY', 'made-up'],
  ['AWS_ACCESS_KEY_ID', 'made-up'],
  ['PGPASSWORD', 'postgres'],
  ['MYSQL_PWD', 'made-up'],
  ['stripeApiKey', 'made-up'],
  ['SENTRY_DSN', 'https://sentry.example/1'],
  ['SLACK_WEBHOOK_URL', 'https://hooks.example/T1/B2'],
  ['SSH_AUTH_SOCK', '/tmp/agent/socket'],
  ['OTEL_EXPORTER_OTLP_HEADERS', 'team=made-up'],
  ['GOOGLE_APPLICATION_CREDENTIALS', '/some/file.json'],
  ['AZURE_CLIENT_CERTIFICATE_PATH', '/some/file.pem'],
  ['IDENTITY_HEADER', 'made-up'],
  ['AWS_CONFIG_FILE', '/some/config'],
  ['AWS_PROFILE', 'work'],
  ['AWS_ROLE_ARN', 'arn:aws:iam::1:role/work'],
  ['AWS_CONTAINER_CREDENTIALS_FULL_URI', 'http://127.0.0.1:9911/'],
  ['CLOUDSDK_CONFIG', '/some/directory'],
  ['CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE', '/some/file.json'],
  ['GOOGLE_GHA_CREDS_PATH', '/some/file.json'],
  ['AZURE_CONFIG_DIR', '/some/directory'],
  ['IDENTITY_ENDPOINT', 'http://localhost:4000/token'],
  ['DATABASE_URL', 'postgres://app:made-up@db.example/app'],
  ['DATABASE_URL', 'postgres://localhost:made-up@db.example/app'],
  ['DATABASE_URL', 'Server=db.example;User=app;Password=made-up'],
  ['PIP_INDEX_URL', 'https://pypi.example/simple?token=made-up'],
  ['HARMLESS_NAME', TOKEN],
])('withholds %s=%s', (name, value) => {
  expect(filterEnvironment({ [name]: value })).toMatchObject({ env: {}, withheld: [name] });
  expect(filterEnvironment({ [name]: value }).env[name]).toBeUndefined();
});

test.each([
  ['DATABASE_URL', 'postgres://postgres:postgres@localhost:5432/test'],
  ['REDIS_AUTH_URL', 'redis://:made-up@127.0.0.1:6379'],
  ['JDBC_URL', 'jdbc:postgresql://localhost/test?password=test'],
  ['TOKENIZERS_PARALLELISM', 'always'],
  ['USE_AUTH', 'true'],
  ['MAX_TOKENS', '4096'],
  ['GIT_AUTHOR_NAME', 'Someone'],
  ['KEYBOARD', 'us'],
  ['AWS_REGION', 'us-east-1'],
  ['GOOGLE_CLOUD_PROJECT', 'acme'],
  ['SONAR_PROJECT_KEY', 'team_project-name'],
  ['AUTH_TYPE', 'basic'],
  ['PWD', '/home/runner'],
  ['PATH', '/usr/bin:/bin'],
  ['REPOSITORY', 'ssh://git@git.example/team/app.git'],
  ['GITHUB_SHA', 'a'.repeat(40)],
])('passes %s=%s through', (name, value) => {
  expect(filterEnvironment({ [name]: value })).toEqual({ env: { [name]: value }, withheld: [], secrets: [] });
});

test('silently drops runner variables even when `pass-env` lists them', () => {
  const jobEnv = { 'INPUT_GITHUB-TOKEN': TOKEN, ACTIONS_RUNTIME_TOKEN: 'made-up-runtime-token', GITHUB_ENV: '/file' };
  expect(filterEnvironment(jobEnv, Object.keys(jobEnv))).toEqual({
    env: {},
    withheld: [],
    secrets: [TOKEN, 'made-up-runtime-token'],
  });
});

test('passes a variable that `pass-env` lists in any letter case, still registering it as a secret', () => {
  expect(filterEnvironment({ NPM_TOKEN: TOKEN, GH_TOKEN: 'x' }, ['other npm_token'])).toEqual({
    env: { NPM_TOKEN: TOKEN },
    withheld: ['GH_TOKEN'],
    secrets: [TOKEN],
  });
});

test('registers only the token as a secret among ordinary inputs and longer values', () => {
  const jobEnv = {
    'INPUT_PASS-ENV': 'NPM_TOKEN, SENTRY_AUTH_TOKEN',
    INPUT_TASK: 'See /a?key=0123456789',
    FLAGS: `-v ${TOKEN}`,
  };
  expect(filterEnvironment(jobEnv).secrets).toEqual([TOKEN]);
});

test('withholds a dictionary-word password without registering it as a secret', () => {
  expect(filterEnvironment({ PGPASSWORD: 'postgres', PGUSER: 'postgres' })).toEqual({
    env: { PGUSER: 'postgres' },
    withheld: ['PGPASSWORD'],
    secrets: [],
  });
});

test("withholds an input's secret value under any variable name", async () => {
  await fc.assert(
    fc.property(fc.stringMatching(/^V[A-Z]{1,10}$/), fc.stringMatching(/^x[a-z\d]{16,40}$/), (name, value) => {
      const { env } = filterEnvironment({ 'INPUT_ANTHROPIC-API-KEY': value, [name]: value, PATH: '/usr/bin' });
      expect(env).toEqual({ PATH: '/usr/bin' });
    }),
    { seed: 3 },
  );
});

test('removes only the lines with literal credentials from a config file', () => {
  const keptLines = [
    '@team:registry=https://npm.example/',
    '//other.example/:_authToken=${NPM_TOKEN}',
    'always-auth=true',
  ];
  const credentialLines = [
    '//npm.example/:_authToken=one',
    '  npmAuthToken: "two"',
    '\textraheader = AUTHORIZATION: basic three',
    'index-url = https://user:four@pypi.example/simple',
    '[url "https://user:five@git.example/"]',
    '<password>six</password>',
    '  "private_key": "seven",',
    'BUNDLE_GEMS__EXAMPLE__COM: "user:eight"',
    '<server><id>a</id><password>nine</password></server>',
  ];
  expect(withoutCredentials([...credentialLines, ...keptLines].join('\r\n'))).toEqual({
    text: keptLines.join('\r\n'),
    secrets: ['one', 'two', 'three', 'four', 'five', 'six', 'seven', 'eight', 'nine'],
  });
});

test('removes agent-writable directories from the trusted PATH', () => {
  expect(getTrustedPath('/w/app/node_modules/.bin:.::bin:/w/apple:/usr/bin', '/w/app')).toBe('/w/apple:/usr/bin');
});
