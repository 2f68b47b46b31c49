export type { DeletionStep, KindSource } from "./deletion-step.ts";
export { unlessOrphaned } from "./orphan.ts";
export { deleteAll, noneLeft, type ObjectQuery } from "./selected.ts";
export { changeStatus, markCondition } from "./status.ts";
export { together } from "./together.ts";
