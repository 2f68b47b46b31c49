/** What the commands use, so that each loads it with one import. */
export { gather, openSession } from "./gather.ts";
export { renderOverview, renderReport } from "./render.ts";
export { namespaceNamed, objectsNamed } from "./target.ts";
export { abandon, proposeAbandoning } from "./ways/abandon.ts";
export { followDeletion, previewDeleting } from "./ways/delete.ts";
export { drainByDeleting, drainByReleasing, proposeDeleting, proposeReleasing } from "./ways/drain.ts";
export { letGo } from "./ways/let-go.ts";
export { sign } from "./ways/proposal.ts";
export { proposeSteering, steer } from "./ways/steer.ts";
export { why, whyAll } from "./why.ts";
