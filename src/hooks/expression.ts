import { createContext, Script } from "node:vm";
import { Environment, EvaluationError, type ASTNode } from "@marcbachmann/cel-js";
import { messageOf, type Json } from "../core.ts";

/** A mistake in a hook. Its message begins with the field. */
export class HookError extends Error {
  override readonly name = "HookError";

  constructor(path: string, why: string) {
    super(`${path}: ${why}`);
  }
}

/** An expression asked for a field that is not there, or not yet. */
class MissingField extends Error {
  override readonly name = "MissingField";
}

export type Values = Record<string, unknown>;
export type Expression = (values: Values) => Json;

/** What the expressions in one place may speak of. */
export interface Vocabulary {
  variables: string[];
  /** The variables whose keys are known beforehand, with those keys. */
  keys?: Record<string, string[]>;
  /** Collects the ids of the needs that are mentioned. */
  mentioned?: Set<string>;
}

/** In characters. With the limits on its tree, it keeps one hook from stalling the process that serves them all. */
export const longestExpression = 4096;
const limits = { maxDepth: 100, maxAstNodes: 1000 };

/** In milliseconds. The library counts no cost, and loops or a regular expression can take hours on a large target. */
const longestRun = 250;
const [caller, realm] = [new Script("work()"), createContext()];

/** Only `vm` can end synchronous code from outside. It serves as a timer here, and not as a sandbox. */
function inTime(work: () => Json): Json {
  try {
    return caller.runInContext(Object.assign(realm, { work }), { timeout: longestRun }) as Json;
  } catch (cause) {
    if ((cause as { code?: string }).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw cause;
    throw new Error(`it ran for more than ${longestRun} ms on this object`, { cause });
  } finally {
    delete realm.work;
  }
}

const environmentOf = ({ variables }: Vocabulary): Environment =>
  variables.reduce(
    (environment, name) => environment.registerVariable(name, "map"),
    new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false, limits }),
  );

/** The library's own message goes on to draw the source over several lines. */
const summaryOf = (error: unknown): string => (error as { summary?: string }).summary ?? messageOf(error);

const isNode = (value: unknown): value is ASTNode => typeof value === "object" && value !== null && "op" in value;

/** Each node with its parent, left to right. */
function* nodesOf(node: ASTNode, parent?: ASTNode): Generator<[ASTNode, ASTNode | undefined]> {
  yield [node, parent];
  for (const child of ([node.args] as unknown[]).flat(3)) if (isNode(child)) yield* nodesOf(child, node);
}

/** CEL's `has(a.b.c)` fails when `b` is absent, as a new object's status is. Here it is false. */
function withDeepHas(source: string, ast: ASTNode): string {
  const chain = (node: ASTNode): string | undefined => {
    if (node.op === "id") return node.args;
    if (node.op !== ".") return undefined;
    const base = chain(node.args[0]);
    return base && `${base}.?${node.args[1]}`;
  };
  return [...nodesOf(ast)].reduceRight((text, [node]) => {
    const path = node.op === "call" && node.args[0] === "has" && chain(node.args[1][0]!);
    return path ? `${text.slice(0, node.start)}${path}.hasValue()${text.slice(node.end)}` : text;
  }, source);
}

/** A path into the object, as most expressions are, is spared the timer, which costs a thread each time. */
const isPath = (ast: ASTNode): boolean =>
  [...nodesOf(ast)].every(([{ op }]) => ["id", "value", ".", ".?", "[]", "[?]"].includes(op));

function keyTaken(parent: ASTNode | undefined): unknown {
  if (parent?.op === "." || parent?.op === ".?") return parent.args[1];
  if (parent?.op === "[]" || parent?.op === "[?]") return parent.args[1].op === "value" && parent.args[1].args;
  return undefined;
}

function checkKeys(ast: ASTNode, { keys = {}, mentioned }: Vocabulary): void {
  for (const [node, parent] of nodesOf(ast)) {
    if (node.op !== "id" || !Object.hasOwn(keys, node.args)) continue;
    const [known, key] = [keys[node.args]!, keyTaken(parent)];
    if (typeof key !== "string") throw new Error(`name one of the ${node.args}, as in ${node.args}.name`);
    if (!known.includes(key))
      throw new Error(`${node.args} has no "${key}" here; it has: ${known.join(", ") || "none"}`);
    if (node.args === "needs") mentioned?.add(key);
  }
}

/** Whole numbers become CEL's ints. Maps keep a key such as `constructor` from being taken for a type. */
function toCel(value: unknown): unknown {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(toCel);
  if (typeof value !== "object" || value === null) return value;
  return new Map(Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, toCel(item)]])));
}

function toJson(value: unknown): Json {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== "object" || value === null) return value as Json;
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(toJson);
  if (!(value instanceof Map) && Object.getPrototypeOf(value) !== Object.prototype)
    throw new Error("its value has no form in JSON; use string() or orValue()");
  const entries: [unknown, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [String(key), toJson(item)]));
}

/** Throws a `HookError` for what can be known wrong without an object. */
export function expression(source: string, path: string, vocabulary: Vocabulary, type?: "bool"): Expression {
  if (source.length > longestExpression)
    throw new HookError(path, `an expression has more than ${longestExpression} characters`);
  const environment = environmentOf(vocabulary);
  let program, run;
  try {
    const { ast } = environment.parse(source);
    const checked = environment.check(source);
    if (checked.error) throw checked.error;
    if (type && checked.type !== type && checked.type !== "dyn") throw new Error(`it is ${checked.type}, not ${type}`);
    checkKeys(ast, vocabulary);
    program = environment.parse(withDeepHas(source, ast));
    run = isPath(ast) ? (work: () => Json) => work() : inTime;
  } catch (error) {
    throw new HookError(path, `${summaryOf(error)} (in ${JSON.stringify(source)})`);
  }
  return (values) => {
    try {
      const variables = Object.fromEntries(toCel(values) as Map<string, unknown>);
      const result = run(() => toJson(program(variables)));
      if (type && typeof result !== "boolean") throw new Error("it is neither true nor false");
      return result;
    } catch (error) {
      const missing = error instanceof EvaluationError && ["no_such_key", "index_out_of_bounds"].includes(error.code);
      throw new (missing ? MissingField : Error)(`${path}: ${summaryOf(error)} (in ${JSON.stringify(source)})`);
    }
  };
}

/** The result, or nothing if a field is not there. */
export function unlessMissing<V>(evaluate: () => V): V | undefined {
  try {
    return evaluate();
  } catch (error) {
    if (error instanceof MissingField) return undefined;
    throw error;
  }
}
