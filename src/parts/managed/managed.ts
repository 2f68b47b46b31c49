import { done, milliseconds, wait, type Context, type KubeObject, type Part, type Result } from "../../core.ts";
import { Build } from "./build.ts";
import { secretUse } from "./connection.ts";
import type { External, NamedCall } from "./external.ts";
import { allowedBy } from "./policies.ts";
import { Resolver, type Reference, type Values } from "./reference.ts";
import { quoted, Resource, type Definition } from "./resource.ts";
import { sharingCheck } from "./sharing.ts";

export interface ManagedPart<T extends KubeObject, Session = undefined, Refs = object> extends Part<T> {
  /**
   * For hooks: connects, and runs `work` on the object's own resource. If there is none it answers `done()`, and if
   * none was ever created it does so without connecting.
   */
  using(
    object: T,
    ctx: Context<T>,
    work: (call: NamedCall<T, Session, Refs>) => Result | Promise<Result>,
  ): Promise<Result>;
}

/**
 * A part for a resource outside Kubernetes.
 *
 * @example
 * managed("bucket", {
 *   name: (bucket) => `data-${bucket.metadata.uid}`,
 *   observe: async ({ name }) => ((await store.has(name)) ? {} : undefined),
 *   create: ({ name }) => store.create(name),
 *   delete: ({ name }) => store.remove(name),
 * });
 */
export function managed<T extends KubeObject, Session = undefined, Refs extends Values = Record<never, never>>(
  part: string,
  external: External<T, Session, Refs>,
): ManagedPart<T, Session, Refs> {
  const { deadline, onDeadline, uses = [], needs = [], references = {}, connectionSecret } = external;
  for (const duration of [external.poll, external.createGrace]) milliseconds(duration ?? 0);
  const resolvers = Object.entries<Reference<T>>(references).map(([key, one]) => new Resolver(part, key, one));
  const definition: Definition<T, Session, Refs> = { part, external, unsaved: new Map() };
  const checkUnshared = sharingCheck<T>(part);

  async function withOwn(
    resource: Resource<T, Session, Refs>,
    work: (name: string, deleting: boolean) => Result | Promise<Result>,
  ): Promise<Result> {
    await resource.publisher.read();
    await resource.settle();
    if (!resource.bound) return done();
    return resource.connected(async () => {
      const found = await resource.locate();
      return found ? work(found.name, found.observation.deleting ?? false) : done();
    });
  }

  return {
    name: part,
    deadline,
    onDeadline,
    uses: connectionSecret ? [...uses, secretUse] : uses,
    needs: [...needs, ...resolvers.map(({ need }) => need), ...(connectionSecret ? [connectionSecret] : [])],

    reconcile: (object, ctx) => new Build(new Resource(definition, object, ctx), resolvers).run(),

    async cleanup(object, ctx) {
      const resource = new Resource(definition, object, ctx);
      if (!resource.bound) return done();
      if (!allowedBy(external.policies?.(object)).has("Delete")) {
        await resource.settle();
        const { name = "whatever the last create made" } = resource.store.binding;
        ctx.event("Normal", "OrphanedExternalResource", `${part}: ${name} stays, as the policies lack Delete`);
        return done();
      }
      return withOwn(resource, async (name, deleting) => {
        if (!deleting) {
          checkUnshared(resource.store.binding, object, ctx);
          await resource.change("Delete", name, () => external.delete(resource.named(name)));
          if (!(await resource.locate())) return done();
        }
        resource.store.show("Deleting");
        return wait(`${quoted(name)} still exists`);
      });
    },

    async using(object, ctx, work) {
      const resource = new Resource(definition, object, ctx);
      return resource.bound ? withOwn(resource, (name) => work(resource.named(name))) : done();
    },
  };
}
