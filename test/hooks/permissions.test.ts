// A hook that is deleted after the controller has lost a permission.
import { afterAll, afterEach, expect, test } from "vitest";
import { defineKind, Secret, z } from "lastrites";
import { PreDeleteHook } from "../../src/hooks/index.ts";
import { installChart, Store } from "./fixture.ts";

const provider = { group: "provider.example.org", version: "v1", spec: z.object({}) };
const [Disk, Usage] = ["Disk", "ProviderConfigUsage"].map((kind) => defineKind({ ...provider, kind }));

const targets = [
  { apiGroup: "hooks.example.com", resources: ["stores"] },
  { apiGroup: provider.group, resources: ["disks"] },
];
const { harness, client, configure, scene, start } = await installChart({ targets }, { kinds: [Store, Disk, Usage] });
afterEach(() => harness.reset());
afterAll(() => harness.stop());

const steps = [{ name: "none", when: "false", approval: {} }];
const needs = [{ id: "conn", apiVersion: "v1", kind: "Secret", name: "conn" }];
const held = (kind, object) => harness.until(kind, object, ({ metadata }) => metadata.finalizers);

/** Leaves a hold with no user, under a controller that has only the targets' permissions. */
async function withdraw(controller, kind, target) {
  await controller.crash();
  await configure({ targets });
  await client.patch(kind, target, { metadata: { finalizers: null } });
  await client.delete(kind, target);
  await start();
}

test("it stays while it cannot see its needs, and lets them go once it can", async () => {
  const values = { targets, needs: [{ apiGroup: "", resources: ["secrets"] }] };
  await configure(values);
  const controller = await start();
  const { namespace, apply, object, says } = await scene();
  const secret = await client.create(Secret, { metadata: { namespace, name: "conn" } });
  const hook = await apply({ steps, needs });
  const store = await object();
  await held(Secret, secret);
  await withdraw(controller, Store, store);
  await client.delete(PreDeleteHook, hook);
  await says(/may still hold a Secret, which the controller may not list/);
  await configure(values);
  await harness.gone(PreDeleteHook, hook);
  expect((await client.get(Secret, secret)).metadata.finalizers).toBeUndefined();
});

test("it stays while it cannot see what it held for a Crossplane provider", async () => {
  const values = { targets, crossplaneProviders: [provider.group] };
  await configure(values);
  const controller = await start();
  const { namespace, apply, object, says } = await scene(Disk);
  const hook = await apply({ steps });
  const disk = await object("a", { spec: {} });
  const usage = await client.create(Usage, { metadata: { namespace, name: disk.metadata.uid }, spec: {} });
  await held(Usage, usage);
  await withdraw(controller, Disk, disk);
  await client.delete(PreDeleteHook, hook);
  await says(/may still hold a ProviderConfigUsage/);
  await configure(values);
  await harness.gone(PreDeleteHook, hook);
  expect((await client.get(Usage, usage)).metadata.finalizers).toBeUndefined();
});

test("one that was never permitted goes without being granted anything", async () => {
  await configure({ targets });
  await start();
  const { apply, says } = await scene(Disk);
  const hook = await apply({ steps, needs });
  await says(/may not .* secrets.* may not .* providerconfigusages/);
  await client.delete(PreDeleteHook, hook);
  await says(/or remove the need from the hook/);
  await apply({ steps });
  await harness.gone(PreDeleteHook, hook);
});
