import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { onFreePort } from "./ports.ts";
import { Sandbox } from "./sandbox.ts";

const liveMembers = (group) =>
  execFileSync("ps", ["-Ao", "pgid=,stat="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => new RegExp(`^\\s*${group}\\s+[^Z\\s]`).test(line));

test.each(["SIGINT", "SIGTERM", "SIGKILL", "an uncaught error"])("nothing is left after %s", async (end) => {
  const script = `
    import { Sandbox } from ${JSON.stringify(new URL("sandbox.ts", import.meta.url).href)};
    const sandbox = new Sandbox("test");
    const program = sandbox.start("/bin/sh", ["-c", "sleep 600 & echo up; wait"]);
    await program.ready(() => program.output.includes("up"));
    console.log(JSON.stringify({ dir: sandbox.dir, pid: program.pid }));
    process.stdin.on("data", () => { throw new Error("oops"); });`;
  const owner = spawn(process.execPath, ["--import=tsx", "--input-type=module", "-e", script], { detached: true });
  onTestFinished(() => void owner.kill("SIGKILL"));
  const { dir, pid } = JSON.parse(String(await once(owner.stdout, "data")));
  expect(liveMembers(pid)).toHaveLength(2);
  expect(existsSync(dir)).toBe(true);

  // A terminal signals the whole process group.
  if (end.startsWith("SIG")) process.kill(-Number(owner.pid), end);
  else owner.stdin.write("\n");

  await expect.poll(() => existsSync(dir), { timeout: 60_000 }).toBe(false);
  expect(liveMembers(pid)).toEqual([]);
});

test("a program that ends before it is ready is reported with its output", async () => {
  const sandbox = new Sandbox("test");
  onTestFinished(() => sandbox.close());
  const program = sandbox.start("/bin/sh", ["-c", 'echo "$0" >&2; exit 3', "no $HOME here"]);
  await expect(program.ready(() => false)).rejects.toThrow("sh ended (3) before it was ready:\nno $HOME here");
});

test("a server that loses the race for its port gets another, and other failures are not retried", async () => {
  const rival = createServer();
  onTestFinished(() => void rival.close());
  const port = await onFreePort(async (port) => {
    if (rival.listening) return port;
    await once(rival.listen(port, "127.0.0.1"), "listening");
    throw new Error("address in use");
  });
  expect(port).not.toBe(rival.address().port);
  await expect(onFreePort(() => Promise.reject(new Error("bad flag")))).rejects.toThrow("bad flag");
});
