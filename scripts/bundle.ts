import { chmod, rm, writeFile } from 'node:fs/promises';
import { build } from 'rolldown';
import license from 'rollup-plugin-license';

const ENTRY_POINTS = ['main', 'post', 'cli', 'hook'];

/** Builds one bundle for `entry`, so that a hook or the post step loads no code of the other entry points. */
async function bundleEntry(entry: string): Promise<void> {
  const outputDirectory = `dist/${entry}`;
  await build({
    input: { index: `src/${entry}.ts` },
    platform: 'node',
    // ES module builds come first: jsonc-parser's UMD build calls `require` in a form that cannot be bundled.
    resolve: { mainFields: ['module', 'main'] },
    // `@actions/core` imports an HTTP client for a function that Marathon does not call. Every job would load it.
    treeshake: { moduleSideEffects: [{ test: /@actions[\\/](core|http-client|exec|io)[\\/]/, sideEffects: false }] },
    plugins: [license({ thirdParty: { output: `${outputDirectory}/licenses.txt` } })],
    output: {
      dir: outputDirectory,
      chunkFileNames: '[name].js',
      comments: false,
      // Function and class names are kept for stack traces. V8 stores an ASCII source in one byte per character.
      minify: { compress: false, mangle: { keepNames: true }, codegen: { asciiOnly: true } },
    },
  });
  await writeFile(`${outputDirectory}/package.json`, '{ "type": "module" }\n');
}

await rm('dist', { recursive: true, force: true });
await Promise.all(ENTRY_POINTS.map(bundleEntry));
await chmod('dist/cli/index.js', 0o755);
