/** The tutorial, followed as it is written. Only `init` is stood in for: test/package covers that. */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { Sandbox, until } from "lastrites/testing";
import { root, samples, textOf } from "./pages.ts";

const sandbox = new Sandbox("tutorial");
afterAll(() => sandbox.close());

const blockWith = (text) => samples.find(({ page, code }) => page === "docs/tutorial.md" && code.includes(text))!.code;
const files = {
  "package.json": JSON.stringify({ type: "module" }),
  "sample.yaml": textOf("templates/sample.yaml.tpl").replace("{{group}}", "example.com").replace("{{kind}}", "Queue"),
  "src/main.ts": textOf("templates/src/main.ts.tpl"),
  "src/operator.ts": blockWith("// src/operator.ts"),
  "src/operator.test.ts": blockWith("// src/operator.test.ts"),
};
await mkdir(join(sandbox.dir, "src"));
for (const [name, text] of Object.entries(files)) await writeFile(join(sandbox.dir, name), text);

const env = {
  ...process.env,
  NO_COLOR: "1",
  TSX_TSCONFIG_PATH: join(root, "tsconfig.json"),
  NODE: process.execPath,
  TSX: createRequire(import.meta.url).resolve("tsx"),
  CLI: join(root, "src/cli/main.ts"),
};
const npx = 'npx() (shift; exec "$NODE" --import "$TSX" "$CLI" "$@")';
const shell = async (script, more = {}) =>
  (await promisify(execFile)("/bin/sh", ["-ec", `${npx}\n${script}`], { cwd: sandbox.dir, env: { ...env, ...more } }))
    .stdout;

test.concurrent("a queue outlives a broken backup, why says so, and the mended backup has its message", async () => {
  const dev = sandbox.start(env.NODE, ["--import", env.TSX, env.CLI, "dev"], { env, stopSignal: "SIGINT" });
  await dev.ready(() => dev.output.includes("started"));
  const [, KUBECONFIG, kubectl] = /KUBECONFIG='?(.+?)'?\n\s+'?(.+?)'? get/.exec(dev.output)!;
  const typed = (script) =>
    shell(script, { KUBECONFIG, HOME: sandbox.dir, PATH: dirname(kubectl!) + delimiter + process.env.PATH });
  await typed(blockWith("kubectl apply -f sample.yaml"));

  const session = blockWith("$ touch data/backups");
  const commands = session.match(/(?<=^\$ ).*/gm)!;
  await typed(commands.slice(0, -1).join("\n"));
  const printed = await until(
    async () => /.*failed[^]*/s.exec(await typed(commands.at(-1)))?.[0],
    "the backup to fail",
  );
  const steady = (text) => text.replace(/\(for \w+\)|backups\/[^']+/g, "");
  expect(steady(printed)).toContain(steady(session.replace(/^(\$ .*|…)\n/gm, "")));
  const queues = join(sandbox.dir, "data/queues");
  const [uid] = await readdir(queues);
  expect(await readFile(join(queues, uid!, "message"), "utf8")).toBe("hello\n");

  expect(await typed(blockWith("rm data/backups"))).toMatch(/hello\n$/);
  expect(existsSync(join(queues, uid!))).toBe(false);
});

test.concurrent("its test passes", async () => {
  expect(await shell('"$NODE" --import "$TSX" --test src/operator.test.ts')).toMatch(/pass 1\b/);
});
