import { randomInt } from "node:crypto";
import { createServer } from "node:net";

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const server = createServer();
    server.on("error", (error: NodeJS.ErrnoException) =>
      error.code === "EADDRINUSE" ? resolve(false) : reject(error),
    );
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

/**
 * Calls `start` with a free loopback port, and again with another if someone took that port first.
 * The ports are below those that the system hands out by itself, so a server that restarts finds its own still free.
 */
export async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (;;) {
    const port = randomInt(12_000, 30_000);
    if (!(await isFree(port))) continue;
    try {
      return await start(port);
    } catch (error) {
      if (await isFree(port)) throw error;
    }
  }
}
