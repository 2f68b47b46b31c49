import assert from "node:assert/strict";
import { controlPlanePackages } from "../../src/testing/control-plane.ts";
import { programs, startCluster } from "../../src/testing/index.ts";
import type { Workload } from "../workload.ts";

const variants = [
  { name: "default", controllers: true },
  { name: "no controllers", controllers: false },
];

export default {
  title: "the local cluster's start, with its programs downloaded already",
  async run(bench) {
    await bench.stop();
    await programs(controlPlanePackages);
    const measured = await bench.alternate(variants, async ({ controllers }) => {
      const started = performance.now();
      const cluster = await startCluster({ controllers });
      const startSeconds = (performance.now() - started) / 1000;
      try {
        assert.equal(await cluster.kubectl(["get", "--raw", "/readyz"]), "ok");
      } finally {
        await cluster.stop();
      }
      return { startSeconds };
    });
    return { measured, figures: { startSeconds: { value: measured.default?.startSeconds?.median } } };
  },
} satisfies Workload;
