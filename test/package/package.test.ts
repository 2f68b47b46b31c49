import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, describe, expect, test } from "vitest";
import { programs, Sandbox } from "../../src/testing/index.ts";

const sandbox = new Sandbox("package");
afterAll(() => sandbox.close());

/** A user's shell: none of the checkout's programs, and none of what `npm run` and vitest export. */
function shell(nodeDir = dirname(process.execPath)) {
  const inherited = Object.entries(process.env).filter(
    ([key]) => !/^(npm_(?!config_(registry|cache)$)|VITEST|NODE_ENV)/.test(key),
  );
  const path = process.env.PATH!.split(delimiter).filter((dir) => !dir.includes("node_modules"));
  const env = { ...Object.fromEntries(inherited), PATH: [nodeDir, ...path].join(delimiter), NO_COLOR: "1" };
  const run = (cwd, program, ...args) =>
    promisify(execFile)(program, args, { cwd, env }).then(
      ({ stdout }) => stdout,
      (error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
    );
  return { env, run };
}
const { run } = shell();
const folder = (name) => mkdir(join(sandbox.dir, name)).then(() => join(sandbox.dir, name));

const packed = await folder("packed");
await run(".", "npm", "pack", "--pack-destination", packed);
const tarball = join(packed, (await readdir(packed))[0]!);

test("publint and the check of the types find nothing", async () => {
  await run(".", resolve("node_modules/.bin/publint"), "run", tarball, "--strict");
  await run(".", resolve("node_modules/.bin/attw"), tarball, "--profile", "esm-only");
});

const node24 = () => programs(["nodejs=24.16.0"]);
const thisNode = () => dirname(process.execPath);
/** What is committed, as a git URL would give it. */
const gitUrl = `git+${pathToFileURL(process.cwd()).href}`;
const journeys = [
  { from: "the tarball", source: tarball, on: "this Node", node: thisNode },
  { from: "the tarball", source: tarball, on: "Node 24", node: node24 },
  // Installing from git builds the package, which takes minutes.
  ...(process.env.LASTRITES_TEST_GIT
    ? [
        { from: "a git URL", source: gitUrl, on: "this Node", node: thisNode },
        { from: "a git URL", source: gitUrl, on: "Node 24", node: node24 },
      ]
    : []),
];

describe.for(journeys)("a new user, from $from, on $on,", ({ from, source, on, node }) => {
  const home = join(sandbox.dir, `${from} on ${on}`);
  const project = join(home, "my queues");
  let user = shell();

  test("starts a project, whose test passes", async () => {
    user = shell(await node());
    await mkdir(home);
    await writeFile(join(home, "package.json"), "{}");
    await user.run(home, "npm", "install", "--no-audit", source);
    const init = (dir) =>
      user.run(home, "npx", "--no", "lastrites", "init", dir, "--kind=Queue", "--group=acme.example");
    await mkdir(join(home, "taken"));
    await writeFile(join(home, "taken", "Dockerfile"), "mine");
    await expect(init("taken")).rejects.toThrow("already has Dockerfile");
    expect(await readdir(join(home, "taken"))).toEqual(["Dockerfile"]);

    await init("my queues");
    await user.run(project, "npm", "install", "--no-audit");
    expect(await user.run(project, "npm", "test")).toMatch(/pass 1\b/);
    const licences = await readFile(join(project, "node_modules/lastrites/dist/LICENSES.txt"), "utf8");
    expect(licences).toContain("@kubernetes/client-node");
  });

  test("has exact types, with every declaration checked", async () => {
    const probe = `import { Secret, type ObjectOf } from "lastrites";
      import type { Harness } from "lastrites/testing";
      import { Queue } from "./src/operator.ts";
      // @ts-expect-error: data holds strings
      export const count: number | undefined = ({} as ObjectOf<typeof Secret>).data?.a;
      // @ts-expect-error: the spec needs a region
      void ({} as Harness).client.create(Queue, { metadata: { name: "a" }, spec: {} });`;
    await writeFile(join(project, "probe.ts"), probe);
    const compilerOptions = { noEmit: true, skipLibCheck: false, rootDir: "." };
    await writeFile(
      join(project, "probe.json"),
      JSON.stringify({ extends: "./tsconfig.json", compilerOptions, include: ["probe.ts"] }),
    );
    await user.run(project, "npx", "--no", "--", "tsc", "-p", "probe.json");
  });

  test("develops it, deploys it and runs what the Dockerfile builds", async () => {
    const dev = sandbox.start(join(project, "node_modules/.bin/lastrites"), ["dev"], { cwd: project, env: user.env });
    const says = (text) => dev.ready(() => dev.output.includes(text));
    await says("started");
    const [, kubeconfig, kubectlPath] = /KUBECONFIG='?(.+?)'?\n\s+'?(.+?)'? get/.exec(dev.output)!;
    const kubectl = (...args) => user.run(project, kubectlPath, "--kubeconfig", kubeconfig, ...args);
    await kubectl("apply", "-f", "sample.yaml");
    await says("queue default/sample main: stored in north");

    const file = join(project, "src/operator.ts");
    const code = await readFile(file, "utf8");
    await writeFile(file, "this does not compile");
    await says("ERROR");
    await writeFile(
      file,
      code.replace("stored in", "kept in").replace("region: z", "tier: z.string().default('gold'), region: z"),
    );
    await says("kept in north");
    await dev.ready(async () => (await kubectl("get", "queue", "sample", "-o=jsonpath={.spec.tier}")) === "gold");
    await kubectl("delete", "-f", "sample.yaml");
    await says("removed");

    await writeFile(
      join(home, "all.yaml"),
      await user.run(project, "npx", "--no", "lastrites", "manifests", "--image=q:1"),
    );
    await kubectl("apply", "-f", join(home, "all.yaml"));

    const { cwd, command } = await followDockerfile(project, home, user.run);
    const env = { ...user.env, KUBECONFIG: kubeconfig };
    const container = sandbox.start(command[0], command.slice(1), { cwd, env });
    await container.ready(() => container.output.includes('"started"'));
    container.signal("SIGTERM");
    expect(await container.exited).toBe(0);

    dev.signal("SIGINT");
    expect(await dev.exited).toBe(0);
    expect(existsSync(kubeconfig!)).toBe(false);
  });
});

/** Carries out a Dockerfile's COPY and RUN lines, with a folder for each stage and no container. */
async function followDockerfile(context, home, run) {
  const stages: string[] = [];
  let command: string[] = [];
  for (const line of (await readFile(join(context, "Dockerfile"), "utf8")).split("\n")) {
    const [word, ...args] = line.split(" ");
    if (word === "FROM") await mkdir((stages[stages.length] = join(home, `stage-${stages.length}`)));
    const stage = stages.at(-1)!;
    if (word === "RUN") await run(stage, "sh", "-c", args.join(" "));
    if (word === "CMD") command = JSON.parse(args.join(" "));
    if (word !== "COPY") continue;
    const from = args[0]!.startsWith("--from") ? (args.shift(), stages[0]) : context;
    const target = args.pop()!;
    for (const source of args.map((one) => one.replace("/app/", "")))
      await cp(join(from, source), join(stage, target === "./" ? source : target), {
        recursive: true,
        verbatimSymlinks: true,
      });
  }
  return { cwd: stages.at(-1)!, command };
}
