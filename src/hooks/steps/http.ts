import { X509Certificate } from "node:crypto";
import { Agent, request } from "undici";
import { keyOf, messageOf, milliseconds, Secret, wait, type AnyObject, type Context } from "../../core.ts";
import { HookError } from "../expression.ts";
import type { StepSpec } from "../kinds.ts";
import { viewOf } from "../needs.ts";
import { urlTemplate } from "../template.ts";
import type { Action, Site } from "./action.ts";

type Options = NonNullable<StepSpec["http"]>;

async function tokenIn(ref: NonNullable<Options["tokenSecretRef"]>, ctx: Context<AnyObject>): Promise<string> {
  const encoded = (await ctx.client.get(Secret, ref))?.data?.[ref.key];
  if (!encoded) throw new Error(`there is no token under the key "${ref.key}" of Secret ${keyOf(ref)}`);
  const token = Buffer.from(encoded, "base64").toString().trim();
  ctx.conceal(token);
  return token;
}

/** A `Retry-After` header in milliseconds, kept between a second and an hour. Nothing if it is neither seconds nor a date. */
export function retryAfter(header: unknown, now: number): number | undefined {
  const text = typeof header === "string" ? header.trim() : "";
  // Date.parse finds a date in "1.5" too, and takes the one HTTP format that names no zone for local time.
  const date = /^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)/.test(text) ? Date.parse(text.replace(/:\d\d \d{4}$/, "$& GMT")) : NaN;
  const delay = /^\d+$/.test(text) ? Number(text) * 1000 : date - now;
  return Number.isNaN(delay) ? undefined : Math.min(Math.max(delay, 1000), 3_600_000);
}

function parsed(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

/** POSTs the target to a URL. A reply's body is published only as far as the step's `output` asks. */
export function http(options: Options, { hook, path, vocabulary }: Site): Action {
  const { tokenSecretRef, ca, maxReplyBytes } = options;
  const urlFor = urlTemplate(options.url, `${path}.url`, vocabulary);
  const { origin } = new URL(options.url);
  const timeout = Math.ceil(milliseconds(options.timeout));
  if (timeout < 1 || timeout > 3_600_000) throw new HookError(`${path}.timeout`, "it must be between 1ms and 1h");
  try {
    if (ca !== undefined) new X509Certificate(ca);
  } catch {
    throw new HookError(`${path}.ca`, "it is not a certificate in PEM");
  }

  async function post(url: string, object: AnyObject, ctx: Context<AnyObject>): Promise<Reply> {
    const authorization = tokenSecretRef && `Bearer ${await tokenIn(tokenSecretRef, ctx)}`;
    const dispatcher = new Agent({
      connect: { ca },
      maxResponseSize: maxReplyBytes,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    const late = AbortSignal.timeout(timeout);
    try {
      const { statusCode, headers, body } = await request(url, {
        method: "POST",
        headers: { "content-type": "application/json", "idempotency-key": ctx.key, authorization },
        body: JSON.stringify({ hook, step: ctx.step, key: ctx.key, object }),
        signal: AbortSignal.any([ctx.signal, late]),
        dispatcher,
      });
      const after = retryAfter(headers["retry-after"], Date.now());
      return { status: statusCode, after, body: parsed(await body.text()) };
    } catch (cause) {
      const tooLong = (cause as { code?: string }).code === "UND_ERR_RES_EXCEEDED_MAX_SIZE";
      const why = tooLong ? `the reply has more than ${maxReplyBytes} bytes` : messageOf(cause);
      throw new Error(`POST to ${origin}: ${late.aborted ? `no answer within ${options.timeout}` : why}`, { cause });
    } finally {
      await dispatcher.destroy();
    }
  }

  return {
    variable: "response",
    access: tokenSecretRef && [{ ...tokenSecretRef, kind: Secret, verbs: ["get"] }],
    async run({ target, ctx, values, finish }) {
      const { status, after, body } = await post(urlFor(await values()), viewOf(target), ctx);
      if (status === 202) return wait(`${origin} answered 202: not yet`, { after });
      if (status >= 200 && status < 300) return finish({ status }, { response: { status, body } });
      throw new Error(`${origin} answered ${status}${status < 400 ? "; redirects are not followed" : ""}`);
    },
  };
}

interface Reply {
  status: number;
  after?: number;
  body: unknown;
}
