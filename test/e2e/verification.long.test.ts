import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callWriteFile,
  replyKickoff,
  replyReview,
  reportComplete,
  scriptLegs,
  scriptRoles,
  scriptTurns,
} from '../harness/model/index.ts';

const findRequest = (harness, role: string, turn: number, leg?: number) =>
  harness.model.requests.find((request) => request.role === role && request.turn === turn && request.leg === leg);

e2eTest(
  'work that needs an ignored file and a file in the home directory goes back to the worker',
  {
    files: { '.gitignore': 'lib/\n' },
    with: { gate: 'off', check: 'sh src/main.sh' },
    model: scriptLegs(
      [
        callShell(`mkdir -p src/lib; echo true | tee ~/tool.sh > src/lib/total.sh`),
        callWriteFile('src/main.sh', 'sh ~/tool.sh && sh src/lib/total.sh\n'),
        reportComplete(),
      ],
      [callShell(`echo 'sh src/lib/total.sh' > src/main.sh; echo /lib/ > .gitignore`), reportComplete()],
    ),
  },
  async (harness) => {
    harness.requestTask('/marathon Add up');
    await harness.waitUntilIdle();
    expect(findRequest(harness, 'worker', 1, 2).firstMessage).toContain(
      '\n- src/lib/total.sh\n- ~/tool.sh\n</only-on-your-side>',
    );
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect(harness.listFiles()).toContain('src/lib/total.sh');
  },
);

const INSTALL_COMMAND = 'mkdir -p node_modules && echo installed | tee ~/tool > node_modules/dependency';

e2eTest(
  "without setup, the checks and the reviewer get what the kickoff's install command makes",
  {
    with: { gate: 'opus', check: 'cat node_modules/dependency ~/tool' },
    model: scriptRoles({
      kickoff: replyKickoff({ installCommand: INSTALL_COMMAND }),
      reviewer: scriptTurns(callShell('cat node_modules/dependency ~/tool'), replyReview()),
    }),
  },
  async (harness) => {
    harness.requestTask('/marathon Do it');
    await harness.waitUntilIdle();
    const review = findRequest(harness, 'reviewer', 2);
    expect(review.firstMessage).toContain(INSTALL_COMMAND);
    expect(review.toolResults[0]).toContain('installed\ninstalled');
    expect(harness.getBoard()).toContain('Installed with');
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
  },
);

e2eTest(
  'a call to a function that the base has renamed is fixed before the run completes',
  {
    files: { 'api.sh': 'add_up() { true; }\n' },
    with: { gate: 'off', check: '. ./api.sh; test ! -f call.sh || . ./call.sh' },
  },
  async (harness) => {
    const renameOnBase = () => {
      harness.maintainer.pushFiles('main', { 'api.sh': 'total() { true; }\n' });
      return callWriteFile('call.sh', 'add_up\n');
    };
    harness.model.script = scriptLegs(
      [renameOnBase, reportComplete()],
      [callWriteFile('call.sh', 'total\n'), reportComplete()],
    );
    harness.requestTask('/marathon Call it');
    await harness.waitUntilIdle();
    expect(findRequest(harness, 'worker', 1, 2).firstMessage).toMatch(/add_up: command not found.*merged the base/s);
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect([harness.readFile('api.sh'), harness.readFile('call.sh')]).toEqual(['total() { true; }\n', 'total\n']);
  },
);
