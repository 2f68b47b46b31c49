import { execFile } from "node:child_process";
import { existsSync, lstatSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import manifest from "../../../package.json" with { type: "json" };
import { defineKind } from "../../kube/define.ts";
import { Operator } from "../../runtime/operator.ts";
import { shortName } from "../../manifests/document.ts";

const root = dirname(createRequire(import.meta.url).resolve("lastrites/package.json"));
const tarball = `vendor/lastrites-${manifest.version}.tgz`;

/** Writes a new project, and gives its files' names. If one of them exists, it writes nothing. */
export async function scaffold(dir: string, { kind, group }: { kind: string; group: string }): Promise<string[]> {
  const { plural } = defineKind({ group, version: "v1", kind, spec: z.object({}) });
  const { name: operator } = new Operator({ name: `${plural}.${group}` });
  if (kind === "Operator") throw new Error('the kind cannot be "Operator", since the project imports that name');
  const { typescript, "@types/node": nodeTypes } = manifest.devDependencies;
  const { tsx } = manifest.dependencies;
  const words = { kind, group, plural, operator, project: shortName(operator), tarball, typescript, nodeTypes, tsx };

  const files = new Map<string, string | Buffer>();
  const templates = join(root, "templates");
  for (const entry of await readdir(templates, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const path = join(entry.parentPath, entry.name);
    const text = (await readFile(path, "utf8")).replace(/{{(\w+)}}/g, (_, word: keyof typeof words) => words[word]);
    // npm leaves dot files out of a package, and would obey a .gitignore.
    files.set(
      relative(templates, path)
        .replace(/\.tpl$/, "")
        .replace(/^_/, "."),
      text,
    );
  }

  const taken = [...files.keys(), tarball].filter((name) => lstatSync(join(dir, name), { throwIfNoEntry: false }));
  if (taken.length > 0) throw new Error(`${dir} already has ${taken.join(", ")}; nothing was written`);
  files.set(tarball, await runningCopy());
  for (const name of files.keys()) await mkdir(dirname(join(dir, name)), { recursive: true });
  for (const [name, content] of files) await writeFile(join(dir, name), content, { flag: "wx" });
  return [...files.keys()];
}

/**
 * This copy of lastrites as a tarball. Where it came from, a git URL or a file, may be out of reach of a colleague or
 * of `docker build`; a file in the project is not.
 */
async function runningCopy(): Promise<Buffer> {
  if (!existsSync(join(root, "dist")))
    throw new Error(`this copy of lastrites is not built; run "npm run build" in ${root}`);
  const stage = await mkdtemp(join(tmpdir(), "lastrites-init-"));
  try {
    for (const name of [...manifest.files, "LICENSE", "README.md"].filter((one) => existsSync(join(root, one))))
      await cp(join(root, name), join(stage, name), { recursive: true });
    // npm runs `prepare` when it packs a folder, and an installed copy has nothing to build from.
    const packed = { ...manifest, scripts: undefined, devDependencies: undefined };
    await writeFile(join(stage, "package.json"), JSON.stringify(packed, null, 2));
    const flags = ["--dry-run=false", "--pack-destination=."];
    await promisify(execFile)("npm", ["pack", ...flags], { cwd: stage, shell: process.platform === "win32" });
    return await readFile(join(stage, relative("vendor", tarball)));
  } finally {
    await rm(stage, { recursive: true, force: true });
  }
}
