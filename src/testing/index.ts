export { startCluster, type Cluster, type ClusterOptions } from "./cluster.ts";
export { onFreePort } from "./programs/ports.ts";
export { programs, type ProgramsOptions } from "./programs/programs.ts";
export { Sandbox, type Program, type ProgramOptions } from "./programs/sandbox.ts";
export type {
  Interceptor,
  OpenWatch,
  ProxiedEvent,
  ProxiedRequest,
  Reply,
  RequestMatcher,
  Verdict,
} from "./proxy/interception.ts";
export type { Fault, FaultProxy, ProxyOptions } from "./proxy/proxy.ts";
export {
  startHarness,
  type Harness,
  type HarnessOptions,
  type HarnessRunOptions,
  type RunningOperator,
} from "./harness.ts";
export { until, type WaitOptions } from "./until.ts";
export type { LogLine } from "./log.ts";
export { startKubelet, type Kubelet, type KubeletOptions, type PodOutcome } from "./kubelet/kubelet.ts";
export { explore, ExplorationError, type Exploration } from "./explorer/explore.ts";
export type { ExploreOptions, FaultKind, Outlets, Scenario, Stage } from "./explorer/scenario.ts";
