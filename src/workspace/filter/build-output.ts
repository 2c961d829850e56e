// Recognizes dependencies and build output by their conventional paths.
import { type GitPath, toText } from '../../git/trees.ts';
import { listInside } from '../../system/nofollow-fs.ts';

/** Directory names that only tools use. */
const TOOL_DIRECTORY =
  /(^|\/)(node_modules|bower_components|site-packages|__pycache__|htmlcov|test-(results|reports)|playwright-report|[^/]+\.egg-info|\.([\w-]*cache|marathon|git|venv|tox|nox|gradle|yarn|pnpm-store|bundle|next|nuxt|svelte-kit|turbo|terraform|nyc_output|hypothesis|idea))\//;
const TOOL_FILE =
  /\.(pyc|o|class|so|dll|pdb|swp|tsbuildinfo|lcov|coverage|eslintcache|DS_Store)$|(^|\/)(coverage|junit|test-results)[^/]*\.(xml|json|out)$/;
/** Directory names that source trees also use, as in `src/build/`. They are output only at the root of a package. */
const PACKAGE_OUTPUT_DIRECTORY = /(?<=^|\/)(dist|_?build|target|obj|coverage|vendor|deps|Pods)\//g;
const PACKAGE_MANIFEST =
  /^(package\.json|composer\.json|pyproject\.toml|setup\.py|pom\.xml|build\.gradle(\.kts)?|Cargo\.toml|go\.mod|mix\.exs|Gemfile|Podfile|CMakeLists\.txt|Makefile|.+\.\w+proj)$/;

/** `path` is relative to `root`, and ends in `/` if it is a directory. */
export function isBuildOutput(root: string, path: GitPath): boolean {
  if (TOOL_DIRECTORY.test(path) || TOOL_FILE.test(path)) return true;
  const isPackageRoot = (directory: GitPath): boolean =>
    listInside(root, toText(directory)).some(({ name }) => PACKAGE_MANIFEST.test(name));
  return path
    .matchAll(PACKAGE_OUTPUT_DIRECTORY)
    .some(({ index }) => index === 0 || isPackageRoot(path.slice(0, index - 1)));
}
