import { execFileSync } from "node:child_process";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build, type Plugin } from "esbuild";
import manifest from "../package.json" with { type: "json" };
import { sharedShapes } from "./spreads.ts";

/**
 * What KubeConfig imports for its own HTTP client, which we never use: it only reads credentials for us, and is given
 * JSON. It builds a proxy agent on the way, which we drop. The build fails if it comes to import another name.
 */
const unused: Record<string, string> = {
  "node-fetch": "export const Headers = undefined;",
  "./gen/index.js": "export const createConfiguration = undefined, ServerConfiguration = undefined;",
  "socks-proxy-agent": "export class SocksProxyAgent {}",
  hpagent: "export class HttpProxyAgent {} export class HttpsProxyAgent {}",
  "js-yaml": "export default { load: JSON.parse };",
};
const credentialsOnly: Plugin = {
  name: "credentials-only",
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ path, importer }) =>
      /client-node.dist.config\.js$/.test(importer) && path in unused ? { path, namespace: "unused" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "unused" }, ({ path }) => ({ contents: unused[path] }));
  },
};

await rm("dist", { recursive: true, force: true });
// Dependencies stay external. KubeConfig is bundled instead, since importing its whole package costs 600 ms and 70 MB.
const { metafile } = await build({
  entryPoints: {
    index: "src/index.ts",
    testing: "src/testing/index.ts",
    cli: "src/cli/main.ts",
    preload: "src/cli/dev/preload.ts",
  },
  outdir: "dist",
  bundle: true,
  splitting: true,
  metafile: true,
  format: "esm",
  platform: "node",
  target: "node20.19",

  external: Object.keys(manifest.dependencies),
  plugins: [credentialsOnly, sharedShapes],
  banner: {
    js: 'import { createRequire as $createRequire } from "node:module"; const require = $createRequire(import.meta.url);',
  },
});

const bundled = Object.values(metafile.outputs)
  .flatMap(({ inputs }) => Object.entries(inputs))
  .flatMap(
    ([path, { bytesInOutput }]) => (bytesInOutput > 0 && /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0]) || [],
  );
await writeFile("dist/LICENSES.txt", (await Promise.all([...new Set(bundled)].sort().map(licenceOf))).join("\n\n"));

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });

async function licenceOf(folder: string): Promise<string> {
  const { name, version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8")) as typeof manifest;
  const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  if (files.length === 0) throw new Error(`${name} is bundled, but has no licence file to pass on`);
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), "utf8")));
  return [`===== ${name} ${version} =====`, ...texts].join("\n\n");
}
