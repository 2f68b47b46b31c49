import { afterAll } from "vitest";
import { connectionSecret, defineKind, managed, managementPolicies, need, Operator } from "lastrites";
import { reference, referent, Secret, z, type ObjectOf } from "lastrites";
import { startHarness } from "lastrites/testing";

const names = { group: "cloud.lastrites.dev", version: "v1" };
const spec = z.object({
  size: z.number().default(1),
  zone: z.string().optional(),
  credentials: z.string().optional(),
  secret: z.string().optional(),
  policies: managementPolicies,
});
export const Network = defineKind({ ...names, kind: "Network", spec });
export const Region = defineKind({ ...names, kind: "Region", scope: "Cluster", spec });
export const Subnet = defineKind({ ...names, kind: "Subnet", spec: spec.extend({ network: referent }) });

/** A cloud that picks its own IDs. `before` and `after` can hold or fail a call, around its effect. */
class Cloud {
  resources = new Map();
  hidden = new Set();
  calls: string[] = [];
  before: Record<string, ((...args) => unknown) | undefined> = {};
  after: Record<string, ((...args) => unknown) | undefined> = {};
  hidesNew = false;
  deletesLater = false;
  #next = 1;

  count = (verb) => this.calls.filter((call) => call.split(" ")[0] === verb).length;
  get ids() {
    return [...this.resources.keys()];
  }

  async #call(verb, call, effect) {
    this.calls.push(`${verb} ${call.name ?? ""}`.trim());
    await this.before[verb]?.(call);
    const result = effect();
    await this.after[verb]?.(call);
    return result;
  }

  find = ({ tag }) => this.ids.find((id) => !this.hidden.has(id) && this.resources.get(id).tag === tag);

  external = {
    observe: (call) =>
      this.#call("observe", call, () => {
        const found = !this.hidden.has(call.name) && this.resources.get(call.name);
        if (!found) return undefined;
        return {
          upToDate: found.size === call.object.spec.size && found.network === call.references.network,
          deleting: found.deleting,
          lateInitialize: found.chose,
          connection: { endpoint: `${call.name}.cloud.test` },
        };
      }),
    create: (call) =>
      this.#call("create", call, () => {
        const name = call.name || `id-${this.#next++}`;
        this.resources.set(name, { size: call.object.spec.size, tag: call.tag, network: call.references.network });
        if (this.hidesNew) this.hidden.add(name);
        return { name, connection: { token: `told-once-${this.#next}` } };
      }),
    update: (call) =>
      this.#call("update", call, () => {
        Object.assign(this.resources.get(call.name), { size: call.object.spec.size, ...call.references });
      }),
    delete: (call) =>
      this.#call("delete", call, () => {
        if (this.deletesLater) this.resources.get(call.name).deleting = true;
        else this.resources.delete(call.name);
      }),
  };
}

const credentials = need(Secret, (object: ObjectOf<typeof Network>) => object.spec.credentials);
export const connection = connectionSecret((object: ObjectOf<typeof Network>) => object.spec.secret);

export async function useClouds(options = {}) {
  const harness = await startHarness({ kinds: [Network, Subnet, Region], ...options });
  afterAll(() => harness.stop());
  const { client } = harness;

  /** A namespace, a proxy and a cloud, for one of many tests that run at once. */
  async function scene({ onTestFinished }) {
    const [namespace, proxy, cloud] = [await harness.namespace(), await harness.proxy(), new Cloud()];
    const part = (changes) =>
      managed("cloud", {
        ...cloud.external,
        needs: [credentials],
        connectionSecret: connection,
        policies: (object) => object.spec.policies,
        createGrace: 0,
        connect: async (object, ctx) => {
          cloud.calls.push("connect");
          await cloud.before.connect?.();
          return object.spec.credentials && ctx.need(credentials);
        },
        disconnect: () => cloud.calls.push("disconnect"),
        ...changes,
      });
    return {
      namespace,
      proxy,
      cloud,
      part,
      start: async (changes = {}, controller = {}, { kubeconfig } = proxy) => {
        const operator = new Operator({ name: "cloud.lastrites.dev" });
        const handle = operator.control(Network, { parts: [part(changes)], ...controller });
        const references = { network: reference(Network, (subnet: ObjectOf<typeof Subnet>) => subnet.spec.network) };
        operator.control(Subnet, { parts: [part({ references })] });
        const running = await harness.run(operator, { kubeconfig, namespaces: [namespace] });
        onTestFinished(() => running.crash());
        return { ...running, handle };
      },
      create: (spec = {}, metadata = {}) =>
        client.create(Network, { metadata: { name: "a", namespace, ...metadata }, spec }),
    };
  }

  const kindOf = (object) => (object.kind === "Subnet" ? Subnet : Network);
  return {
    harness,
    client,
    scene,
    ready: (object) => harness.ready(kindOf(object), object),
    annotate: (object, annotations) => client.patch(kindOf(object), object, { metadata: { annotations } }),
    /** Waits until a condition of the object says this. */
    says: (object, pattern) =>
      harness.until(kindOf(object), object, ({ status }) =>
        status?.conditions?.some(({ message }) => pattern.test(message)),
      ),
    remove: async (object) => {
      await client.delete(kindOf(object), object);
      await harness.gone(kindOf(object), object);
    },
  };
}
