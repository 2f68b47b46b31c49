import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const command = ["--import=tsx", fileURLToPath(new URL("main.ts", import.meta.url)), "cluster"];

test("the printed commands work, and Ctrl-C leaves nothing", async () => {
  const cli = spawn(process.execPath, command, { stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => void cli.kill("SIGKILL"));
  const printed = String(await once(cli.stdout, "data"));
  const dir = dirname(/KUBECONFIG='?([^'\n]+)/.exec(printed)[1]);
  const commands = printed.match(/^ {2}.*/gm).join("\n");
  expect(execFileSync("/bin/sh", ["-c", commands], { env: { HOME: dir }, encoding: "utf8" })).toContain("kube-system");

  cli.kill("SIGINT");
  expect(await once(cli, "exit")).toEqual([0, null]);
  expect(existsSync(dir)).toBe(false);
}, 300_000);

test("a failure is one line and exit code 1", () => {
  const empty = dirname(command[1]);
  const { status, stderr } = spawnSync(process.execPath, command, {
    env: { ...process.env, LASTRITES_BIN_DIR: empty },
    encoding: "utf8",
  });
  expect(status).toBe(1);
  expect(stderr.trimEnd().split("\n").at(-1)).toBe(
    `error: ${empty} lacks etcd, kube-apiserver, kubectl, kube-controller-manager.`,
  );
});
