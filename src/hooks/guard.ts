import { groupOf, hasFinalizer, isApiError, isHeldAsNeed, isTerminating, matchesSelector } from "../core.ts";
import { nameOf, Namespace, Pending, Secret } from "../core.ts";
import type { AnyObject, Client, ControllerHandle, Kind, KubeObject, Operator } from "../core.ts";
import { holding, obstacles } from "./access.ts";
import type { Compiled } from "./compile.ts";
import { holdForProvider, providerKindsOf, type ProviderKinds } from "./crossplane.ts";
import { AppliedHook, type Applied } from "./kinds.ts";
import { finalizers, providerAnnotation } from "./names.ts";

/** How often kinds and permissions are looked at again, in milliseconds: while one is missing, and otherwise. */
const auditEvery = { failing: 3000, passing: 120_000 };

const needsOf = ({ configs }: ProviderKinds): Kind[] => [...configs, Secret];

const hasHeldForProvider = ({ metadata }: Applied): boolean => metadata.annotations?.[providerAnnotation] !== undefined;

interface Search {
  kind: Kind;
  test: (object: KubeObject) => boolean;
  /** What a person can do other than permit the list. */
  otherwise?: string;
}

const heldAsNeed = (kind: Kind, finalizer: string): Search => ({
  kind,
  test: (object) => isHeldAsNeed(object, finalizer),
});

/** The name of the first object that passes the test, from a live list. */
export async function firstOf(client: Client, kind: Kind, test: Search["test"]): Promise<string | undefined> {
  let found: string | undefined;
  await client.each(kind, { metadataOnly: true }, (object) => void (test(object) && (found ??= nameOf(object))));
  return found;
}

/** The controllers that serve one version of one hook. */
export class Guard {
  readonly #targets: ControllerHandle<AnyObject>;
  #provider?: ProviderKinds;
  #holds?: ReturnType<typeof holdForProvider>;
  #audit = { due: 0, obstacles: [] as string[] };
  /** The UIDs of the objects that matched when the guard began, and are not held yet. */
  #backlog?: Set<string>;

  constructor(
    private readonly operator: Operator,
    private readonly hook: string,
    readonly compiled: Compiled,
    /** Lets live objects go. Those that are being deleted still finish their steps. */
    readonly releasing: boolean,
  ) {
    this.#targets = operator.control(compiled.kind, { ...compiled.options, filter: () => !releasing });
  }

  get counts(): { protected: number; running: number; overdue: number } {
    const { held, deleting, overdue } = this.#targets.summary();
    return { protected: held, running: deleting, overdue };
  }

  /** From the cache: what the hook holds, if anything. */
  get held(): string | undefined {
    const { held } = this.#targets.summary();
    if (held > 0) return `${held} object${held > 1 ? "s" : ""}`;
    return this.#holds?.summary().held ? "what a Crossplane provider needs to finish a deletion" : undefined;
  }

  /** What would keep a deletion from going through. Starts the holds for a Crossplane provider when they can work. */
  async problems(client: Client, applied: Applied): Promise<string[]> {
    if (Date.now() >= this.#audit.due) {
      const { kind, access } = this.compiled;
      const provider = (this.#provider ??= await providerKindsOf(client, kind));
      const lacking = provider
        ? await obstacles(client, kind, [provider.usage, ...needsOf(provider)].map(holding))
        : [];
      if (provider && lacking.length === 0 && !this.#holds) {
        // A later process that lacks the permissions must still know that there may be holds.
        if (!hasHeldForProvider(applied))
          await client.patch(AppliedHook, applied, { metadata: { annotations: { [providerAnnotation]: "true" } } });
        this.#holds = holdForProvider(this.operator, this.hook, kind, provider);
      }
      const found = [
        ...(await obstacles(client, kind, access)),
        ...lacking.map((obstacle) => `${obstacle}, so the provider can lose what it needs during a hook`),
      ];
      this.#audit = { due: Date.now() + auditEvery[found.length > 0 ? "failing" : "passing"], obstacles: found };
    }
    await Promise.all([this.#targets.tried, this.#holds?.tried]);
    if (this.#audit.obstacles.length > 0) return this.#audit.obstacles;
    return [this.#targets.problem ?? this.#holds?.problem ?? (await this.#lag(client)) ?? []].flat();
  }

  /** From live lists: an object that the hook holds or is about to, if there is one. Waits while that cannot be seen. */
  async remaining(client: Client, applied: Applied): Promise<string | undefined> {
    const { kind, options } = this.compiled;
    const [own, usage] = [finalizers.target(this.hook), finalizers.usage(this.hook)];
    const inScope = await this.#scope(client);
    const provider = this.#holds || hasHeldForProvider(applied) ? this.#provider : undefined;
    const searches: Search[] = [
      { kind, test: (object) => hasFinalizer(object, own) || inScope(object) },
      ...(options.needs ?? []).map(({ kind }) => ({
        ...heldAsNeed(kind, own),
        otherwise: ", or remove the need from the hook if it has never been permitted",
      })),
    ];
    if (provider) {
      searches.push({ kind: provider.usage, test: (object) => hasFinalizer(object, usage) });
      searches.push(...needsOf(provider).map((kind) => heldAsNeed(kind, usage)));
    }
    for (const { kind, test, otherwise = "" } of searches) {
      try {
        const found = await firstOf(client, kind, test);
        if (found) return found;
      } catch (error) {
        if (isApiError(error, "Forbidden")) {
          const doubt = `the hook is deleted, but may still hold a ${kind.kind}, which the controller may not list`;
          throw new Pending(`${doubt}; permit that until the hook has gone${otherwise}`, { after: auditEvery.failing });
        }
        if (!isApiError(error, "KindNotServed") || (await isServed(client, kind))) throw error;
      }
    }
    return undefined;
  }

  async stop(): Promise<void> {
    await Promise.all([this.#targets.stop(), this.#holds?.stop()]);
  }

  /** Whoever waits for the hook to be ready, and then deletes an object, counts on that object's being held. */
  async #lag(client: Client): Promise<string | undefined> {
    if (this.#backlog?.size === 0) return undefined;
    const inScope = await this.#scope(client);
    const unheld = this.#targets
      .objects()
      .filter((object) => inScope(object) && !hasFinalizer(object, this.#targets.finalizer))
      .filter(({ metadata }) => this.#backlog?.has(metadata.uid) ?? true);
    this.#backlog = new Set(unheld.map(({ metadata }) => metadata.uid));
    return unheld[0] && `${unheld.length} matching objects have no finalizer yet, such as ${nameOf(unheld[0])}`;
  }

  async #scope(client: Client): Promise<(object: KubeObject) => boolean> {
    if (this.releasing) return () => false;
    const { selector = {}, namespaceSelector } = this.compiled.options;
    const listed =
      namespaceSelector && (await client.list(Namespace, { selector: namespaceSelector, metadataOnly: true }));
    const namespaces = listed && new Set(listed.map(({ metadata }) => metadata.name));
    return (object) => {
      const { namespace, labels } = object.metadata;
      return (
        !isTerminating(object) &&
        matchesSelector(selector, labels) &&
        (!namespace || (namespaces?.has(namespace) ?? true))
      );
    };
  }
}

/** Whether the kind may live on under another version, with our finalizers on its objects. */
async function isServed(client: Client, kind: Kind): Promise<boolean> {
  const { kinds, failures } = await client.discover();
  return [...kinds.filter((one) => one.kind === kind.kind), ...failures].some((one) => groupOf(one) === groupOf(kind));
}
