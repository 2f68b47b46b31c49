import { quoted } from "../oncall/text.ts";
import type { Cluster } from "../testing/cluster.ts";

/** How to reach a local control plane from another terminal. */
export const directionsTo = (cluster: Cluster): string =>
  `Kubernetes is ready at ${cluster.url}. It has no nodes, so Pods never run. In another terminal:

  export KUBECONFIG=${quoted(cluster.kubeconfig)}
  ${quoted(cluster.kubectlPath)} get namespaces

Ctrl-C stops it and deletes its data.`;
