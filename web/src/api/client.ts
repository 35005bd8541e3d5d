// Requests to the agent that served the page.
import { signal } from "@preact/signals";
import { inRegion } from "./region";
import { fetchThroughSocket, socketOpen } from "./socket";

const tokenKey = "caravan.token";

/** The token that goes with every request. */
export const secret = signal(localStorage.getItem(tokenKey) ?? "");

export function keepSecret(value: string): void {
  if (value) localStorage.setItem(tokenKey, value);
  else localStorage.removeItem(tokenKey);
  secret.value = value;
}

addEventListener("storage", (event) => {
  if (event.key === tokenKey) secret.value = event.newValue ?? ""; // another tab signed in or out
});

/** A request that failed. The status is 0 if no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Whether the servers refused a write because its object is no longer as the user saw it. */
export const isConflict = (error: unknown): boolean => error instanceof ApiError && error.status === 412;

/** An edit that came second. It can be saved over the other, which has this index. */
export class Overtaken extends ApiError {
  constructor(readonly index: number) {
    super(412, `It has ${index ? "changed" : "been deleted"} since you looked at it, so nothing was done.`);
  }
}

/** Counts the answers that said "not allowed". Any of them may mean that the token is no more. */
export const refusals = signal(0);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** A tag for templates that escapes what is put into a path or a query. */
export function url(parts: TemplateStringsArray, ...values: (string | number | boolean)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export interface RequestOptions {
  method?: string;
  /** A string goes as it is, and anything else as JSON. */
  body?: unknown;
  signal?: AbortSignal;
  token?: string;
  /** A status that is an answer, though not a success. */
  accept?: number;
  /** Asks the agent's own region, whichever the tab looks at. */
  home?: boolean;
  /** Gives a large read a connection of its own. */
  apart?: boolean;
}

export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  const { method, body, signal, token = secret.peek(), accept, home, apart } = options;
  if (!/^[ -~]*$/.test(token)) throw new ApiError(400, "That is not a token: it holds a character that no token has.");
  // A browser would resolve it, and ask for something else.
  if (/^[^?]*\/\.\.?([/?]|$)/.test(path)) throw new ApiError(400, "A browser cannot ask for the name “.” or “..”. Choose another.");
  const address = `/v1/${home ? path : inRegion(path)}`;
  let response: Response;
  try {
    const text = typeof body === "string" || body === undefined ? body : JSON.stringify(body);
    response = await (!method && !apart && socketOpen.peek()
      ? fetchThroughSocket(address, token, signal)
      : fetch(address, { method, signal, body: text, cache: "no-store", headers: token ? { "X-Nomad-Token": token } : {} }));
  } catch {
    throw new ApiError(
      0,
      method ? "The agent does not answer, so it is not known whether this took effect." : "The agent does not answer.",
    );
  }
  if (response.ok || response.status === accept) return response;
  if (response.status === 403 && !home) refusals.value++;
  throw new ApiError(response.status, (await response.text()).trim() || `${response.status} ${response.statusText}`);
}

export async function get<T>(path: string, options?: RequestOptions): Promise<T> {
  const text = await (await request(path, options)).text();
  return JSON.parse(text || "null") as T;
}

export const put = <T>(path: string, body: unknown = {}): Promise<T> => get<T>(path, { method: "PUT", body });

/** Has a write refused if its object is no longer at this index. Zero is for one that must not exist yet. */
export const ifUnchanged = (path: string, index: number): string => `${path}${path.includes("?") ? "&" : "?"}if_index=${index}`;

/** Yields the JSON values of a stream that has one on each line. */
export async function* jsonLines<T>(response: Response, parse = (line: string) => JSON.parse(line) as T): AsyncGenerator<T> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line) yield parse(line);
  }
}

/** Waits, but no longer than until the signal. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", wake);
  });
}
