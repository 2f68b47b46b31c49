/** The public face of kube/, cache/, lifecycle/ and runtime/. Built-in parts and the hook controller use nothing else. */
export { z } from "zod";

export * from "./kube/builtin.ts";
export { Client } from "./kube/client.ts";
export type { ClientOptions, JsonPatch, ListOptions, MergePatch } from "./kube/options.ts";
export { defineKind, type CustomObject, type DefinedKind } from "./kube/define.ts";
export { milliseconds, type Duration } from "./kube/duration.ts";
export { ApiError, ConnectionError, isApiError, messageOf } from "./kube/errors.ts";
export { groupOf, kindOf, type Kind, type ObjectOf } from "./kube/kind.ts";
export type { Logger } from "./kube/logger.ts";
export { conditionOf, hasFinalizer, isTerminating, keyOf, nameOf } from "./kube/object.ts";
export type {
  AnyObject,
  Condition,
  Json,
  KubeObject,
  LabelSelector,
  Manifest,
  ObjectMeta,
  Ref,
  Target,
} from "./kube/object.ts";
export { matchesSelector } from "./kube/selector.ts";
export { parseStored } from "./kube/stored.ts";

export type { Cached, WatchOptions } from "./cache/cache.ts";

export { contextWith, type Context } from "./lifecycle/context.ts";
export { isHeldAsNeed } from "./lifecycle/holds.ts";
export { need, type Need, type Selection } from "./lifecycle/need.ts";
export { digest, recordOf, type ProgressRecord } from "./lifecycle/record.ts";
export { owning } from "./lifecycle/removed.ts";
export { annotations } from "./lifecycle/requests.ts";
export { controllerOf, descentFrom } from "./lifecycle/selection.ts";
export { approval, done, Pending, resultOf, step, TerminalError, wait } from "./lifecycle/step.ts";
export type { Handler, Part, Result, Step, StepOptions, Use, Verb } from "./lifecycle/step.ts";
export { Superseded } from "./lifecycle/subject.ts";
export { withFinalizer } from "./lifecycle/with-finalizer.ts";

export type { ElectionOptions } from "./runtime/election.ts";
export { Operator, type ControllerHandle, type OperatorOptions, type RunOptions } from "./runtime/operator.ts";
export { watches, type ControllerOptions } from "./runtime/options.ts";
