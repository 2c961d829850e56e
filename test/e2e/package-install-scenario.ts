// A standalone script, so that a test can spawn it with another uid. Prints the run's result to stdout as JSON.

import { startHarness } from '../harness/harness.ts';
import { callShell, reportComplete, scriptLegs } from '../harness/model/index.ts';

const harness = await startHarness({
  files: {
    '.gitignore': 'node_modules/\n',
    'package.json': JSON.stringify({ name: 'app', scripts: { test: `node -e "assert.equal(require('answer'), 42)"` } }),
    'vendor/package/package.json': JSON.stringify({ name: 'answer', version: '1.0.0' }),
    'vendor/package/index.js': 'module.exports = 42;',
  },
  with: {
    gate: 'off',
    'max-legs': 1,
    check: 'npm install && npm test && git commit --allow-empty -m "By the check"',
  },
  model: scriptLegs([
    callShell('tar -C vendor -czf answer.tgz package && npm install ./answer.tgz && npm test && id -u > user'),
    callShell('git add -A && git commit -m "Add the package"'),
    reportComplete(),
  ]),
});
try {
  harness.requestTask('/marathon Add the package');
  await harness.waitUntilIdle();
  console.log(
    JSON.stringify({
      status: harness.outputs.status,
      user: harness.readFile('user'),
      commits: harness.getCommitMessages(),
    }),
  );
} finally {
  console.error(harness.formatReport());
  await harness.close();
}
