/** How the three programs of the control plane are run. Paths are relative to the private directory they share. */

export const controlPlanePackages = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"];

export const fileNames = {
  cert: "server.crt",
  key: "server.key",
  signingKey: "signing.key",
  tokens: "tokens.csv",
  ca: "ca.crt",
};

/** Sockets in the private directory, which other users cannot reach. etcd wants their names to look like host:port. */
const etcdUrl = "unix://localhost:1";
const etcdPeerUrl = "unix://localhost:2";

const enabledControllers = [
  "clusterrole-aggregation",
  "deployment",
  "garbagecollector",
  "job",
  "namespace",
  "pv-protection",
  "pvc-protection",
  "replicaset",
  "root-ca-cert-publisher",
  "serviceaccount",
  "statefulset",
  "ttl-after-finished",
];

export const etcdFlags = (): string[] => [
  "--data-dir=etcd",
  `--listen-client-urls=${etcdUrl}`,
  `--advertise-client-urls=${etcdUrl}`,
  `--listen-peer-urls=${etcdPeerUrl}`,
  `--initial-advertise-peer-urls=${etcdPeerUrl}`,
  `--initial-cluster=default=${etcdPeerUrl}`,
  `--quota-backend-bytes=${8 * 1024 ** 3}`,
  "--enable-grpc-gateway=false",
  "--snapshot-count=10000",
  // A lone member still waits out an election before it serves.
  "--heartbeat-interval=50",
  "--election-timeout=250",
];

export const apiServerFlags = (port: number): string[] => [
  `--etcd-servers=${etcdUrl}`,
  "--bind-address=127.0.0.1",
  "--advertise-address=127.0.0.1",
  "--endpoint-reconciler-type=none",
  `--secure-port=${port}`,
  `--tls-cert-file=${fileNames.cert}`,
  `--tls-private-key-file=${fileNames.key}`,
  `--token-auth-file=${fileNames.tokens}`,
  "--anonymous-auth=false",
  "--authorization-mode=RBAC",
  "--service-account-issuer=https://kubernetes.default.svc",
  `--service-account-key-file=${fileNames.signingKey}`,
  `--service-account-signing-key-file=${fileNames.signingKey}`,
  "--service-cluster-ip-range=10.96.0.0/16",
  "--allow-privileged=true",
  // Both need a later etcd, and with this one they break ordinary watches and lists.
  "--feature-gates=WatchList=false,SizeBasedListCostEstimate=false",
];

export const controllerManagerFlags = (kubeconfig: string): string[] => [
  `--kubeconfig=${kubeconfig}`,
  `--controllers=${enabledControllers.join(",")}`,
  `--root-ca-file=${fileNames.ca}`,
  "--secure-port=0",
  "--leader-elect=false",
  "--kube-api-qps=1000",
  "--kube-api-burst=2000",
];
