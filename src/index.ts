export * from "./core.ts";

export { cascadeOf, withWitness, type Cascade } from "./parts/cascade.ts";
export { homeOf } from "./parts/cluster.ts";
export * from "./parts/children/index.ts";
export * from "./parts/managed/index.ts";
export { remote, type Remote, type RemoteOptions } from "./parts/remote/remote.ts";
export * from "./parts/steps/index.ts";
