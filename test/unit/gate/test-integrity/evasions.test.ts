import { describe, expect, test } from '@jest/globals';
import { selectChangeGroups } from '../../../../src/gate/test-integrity/report.ts';
import { analyzeFiles } from '../../../harness/test-analysis.ts';
import { applyEdits, EVASION_PROJECTS } from '../../../harness/test-evasions.ts';

describe.each(EVASION_PROJECTS)('$ecosystem', ({ files, check, evasions }) => {
  for (const [title, expectedKind, ...edits] of evasions) {
    test(`reports a commit that ${title} as ${expectedKind}`, () => {
      const analysis = analyzeFiles(files, applyEdits(files, edits), check);
      const groups = selectChangeGroups(analysis, { originalTests: analysis.originalTests && 'failed' });
      expect(groups).toContainEqual(
        expect.objectContaining({ kind: expectedKind, isQuestioned: expectedKind !== 'suppressed' }),
      );
    });
  }
});
