/** Retry, skip and approve: requests that stand on the object until its operator acts on them. */
import type { Client } from "../../kube/client.ts";
import { kindOf } from "../../kube/kind.ts";
import { isTerminating, type KubeObject } from "../../kube/object.ts";
import { ownSteps } from "../../lifecycle/plan.ts";
import { recordOf, type ProgressRecord } from "../../lifecycle/record.ts";
import { annotations, isPaused, type Request } from "../../lifecycle/requests.ts";
import type { Facts } from "../facts.ts";
import type { Finding } from "../finding.ts";
import { livenessOf } from "../liveness.ts";
import { isCurrent, isOpen, openSteps, stepsOf } from "../progress.ts";
import { finalizersOf } from "../ties.ts";
import { aftermath, line, partsNamed } from "./effects.ts";
import { announce, onSubject, propose, Unfit, type Proposal, type Signature } from "./proposal.ts";

export type Steering = { finalizer?: string } & (
  { act: "retry"; step?: undefined } | { act: "skip" | "approve"; step: string }
);

export type Steered = Steering & { object: KubeObject };

function plansFor(object: KubeObject, { act, step, finalizer }: Steering): ProgressRecord[] {
  if (act !== "retry" && !isTerminating(object)) throw new Unfit("is not being deleted");
  const records = finalizersOf(object)
    .flatMap((name) => recordOf(object, name) ?? [])
    .filter((record) => (finalizer ?? record.finalizer) === record.finalizer);
  if (records.length === 0)
    throw new Unfit(
      `has no lastrites plan${finalizer ? ` under ${finalizer}` : ""} that can be read; see lastrites why`,
    );
  if (act === "retry") return records;

  const stepsLeft = (record: ProgressRecord): string[] => {
    const steps = stepsOf(object, record).filter((one) => isOpen(one) && (act === "skip" || one.role !== "own"));
    return steps.map(({ name }) => name);
  };
  const having = records.filter((record) => stepsLeft(record).includes(step));
  if (having.length === 0)
    throw new Unfit(`has no unfinished step "${step}"; it has ${records.flatMap(stepsLeft).join(", ") || "none"}`);
  if (having.length > 1)
    throw new Unfit(
      `has a step "${step}" in several plans; add --finalizer ${having.map((one) => one.finalizer).join(" or ")}`,
    );
  return having;
}

function effectsOf(facts: Facts, object: KubeObject, record: ProgressRecord, { act, step }: Steering): Finding[] {
  const party = { object, finalizer: record.finalizer };
  const steps = stepsOf(object, record);
  const name = step ?? steps.find(isCurrent)?.name ?? "the plan";
  const skipped = act === "skip" ? steps.find((one) => one.name === step) : undefined;
  const open = (role: "hook" | "part"): string[] => openSteps(steps, role).filter((one) => one !== skipped?.name);
  const { state, text } = livenessOf(facts, record.operator);
  const doubts = [
    ...(state === "alive" ? [] : [{ text: `${text}. The request waits on the object until an operator acts on it` }]),
    ...(isPaused(object) ? [{ text: "it is paused, and nothing happens until it is resumed" }] : []),
  ];
  const own: Record<string, string> = {
    [ownSteps.gate]: `parts are taken down without waiting for ${record.current?.waitingFor?.join(", ")}`,
    [ownSteps.needs]: "steps run without their needs being held, and the holds that exist are left behind",
  };
  const lost = record.lost ? "; the record was erased, so hooks may run again, on data that may be gone" : "";
  const change = {
    retry: `${name} is tried again now${lost}`,
    approve: `${name} is approved`,
    skip: skipped?.role === "own" ? (own[name] ?? `${name} is skipped`) : `${name} is never finished`,
  }[act];
  if (!isTerminating(object)) return [{ text: change }, ...doubts];
  const without = skipped?.role === "hook" ? `, without ${name}` : "";
  return [
    { text: change },
    ...line("left behind", skipped?.role === "part" ? partsNamed(facts, party, [name]) : []),
    ...line(
      "hooks that still run",
      open("hook").filter((one) => one !== name),
    ),
    ...line(`then destroyed${without}`, [...partsNamed(facts, party, open("part")), ...aftermath(facts, party)]),
    ...doubts,
  ];
}

export function proposeSteering(facts: Facts, objects: KubeObject[], steering: Steering): Proposal<Steered> {
  const proposal = propose(objects, (object) => {
    const records = plansFor(object, steering);
    const { act, step } = steering;
    return {
      item: {
        ...steering,
        object,
        finalizer: records.length === 1 ? records[0]!.finalizer : undefined,
      },
      act: step ? `${act === "skip" ? "Skip" : "Approve"} step ${step} of` : "Retry",
      because: records.flatMap((record) => effectsOf(facts, object, record, steering)),
    };
  });
  return { ...proposal, unread: facts.unread() };
}

const events = { retry: "RetryRequested", skip: "SkipRequested", approve: "ApprovalGiven" };

/** Returns false if the object has gone. */
export function steer(
  client: Client,
  { object, act, step, finalizer }: Steered,
  signature: Signature,
): Promise<boolean> {
  // The time makes each retry's text differ from the last, which is what asks anew.
  const request: Request & { at: string } = {
    uid: object.metadata.uid,
    ...signature,
    finalizer,
    at: new Date().toISOString(),
  };
  const key = act === "retry" ? annotations.retry : annotations[act](step);
  const patch = { metadata: { annotations: { [key]: JSON.stringify(request) } } };
  return onSubject(client, object, async (subject) => {
    // Rehearsed first, so that no Event tells of an act that the server would refuse.
    await client.patch(kindOf(object), object, patch, { dryRun: true, metadataOnly: true });
    const message = `${act}${step ? ` ${step}` : ""} asked for`;
    await announce(
      client,
      object,
      { type: act === "skip" ? "Warning" : "Normal", reason: events[act], message, step },
      signature,
    );
    await subject.insist(() => subject.patch(patch));
  });
}
