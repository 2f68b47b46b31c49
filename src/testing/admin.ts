import { request } from "node:https";
import { text } from "node:stream/consumers";
import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Access } from "./kubeconfig.ts";
import type { Program } from "./programs/sandbox.ts";

interface Crd {
  spec: { group: string; names: { plural: string }; versions: { name: string; served: boolean }[] };
}

interface Discovery {
  items: { metadata: { name: string }; versions: { resources?: { resource: string }[] }[] }[];
}

const acceptedTypes = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const yearSeconds = 365 * 86_400;

/** The few requests that set up a cluster. They stay apart from the client, which the cluster is there to test. */
export class Admin {
  constructor(readonly access: Access) {}

  async isReady(): Promise<boolean> {
    // The default namespace is made in the background, and readiness does not wait for it.
    for (const path of ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"]) {
      await this.#send("GET", path);
    }
    return true;
  }

  /** Resolves once discovery lists the kind, for that is where the garbage collector looks. */
  async installCrd(crd: object, apiServer: Program): Promise<void> {
    const created = await this.#send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd);
    const { group, names, versions } = (JSON.parse(created.body) as Crd).spec;
    if (!versions.some((version) => version.served)) return;
    await apiServer.ready(async () => {
      const { items } = JSON.parse((await this.#send("GET", "/apis")).body) as Discovery;
      const listed = items.find(({ metadata }) => metadata.name === group)?.versions ?? [];
      return listed.some(({ resources }) => resources?.some(({ resource }) => resource === names.plural));
    });
  }

  /** Resolves once the controllers are seen to work: they collect an object whose owner does not exist. */
  async awaitCollection(controllers: Program): Promise<void> {
    const path = "/api/v1/namespaces/kube-system/configmaps";
    const uid = randomUUID();
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "absent", uid }];
    await this.#send("POST", path, { metadata: { name: uid, ownerReferences } });
    await controllers.ready(async () => (await this.#send("GET", `${path}/${uid}`, undefined, 404)).status === 404);
  }

  async tokenFor(namespace: string, name: string): Promise<string> {
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/serviceaccounts`;
    await this.#send("POST", path, { metadata: { name } }, 409);
    const { body } = await this.#send("POST", `${path}/${encodeURIComponent(name)}/token`, {
      spec: { expirationSeconds: yearSeconds },
    });
    return (JSON.parse(body) as { status: { token: string } }).status.token;
  }

  async #send(method: string, path: string, json?: object, tolerated?: number) {
    const { url, ca, token } = this.access;
    const headers = { authorization: `Bearer ${token}`, accept: acceptedTypes, "content-type": "application/json" };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url + path, { method, headers, ca, agent: false, signal: AbortSignal.timeout(30_000) }, resolve)
        .on("error", reject)
        .end(json && JSON.stringify(json));
    });
    const status = response.statusCode ?? 0;
    const body = await text(response);
    if (status >= 300 && status !== tolerated) throw new Error(`${method} ${path} answered ${status}: ${body}`);
    return { status, body };
  }
}
