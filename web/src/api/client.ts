// Requests to the agent that served the page.
import { signal } from "@preact/signals";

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
}

export async function request(
  path: string,
  { method, body, signal, token = secret.peek(), accept }: RequestOptions = {},
): Promise<Response> {
  if (!/^[ -~]*$/.test(token)) throw new ApiError(400, "That is not a token: it holds a character that no token has.");
  let response: Response;
  try {
    const text = typeof body === "string" || body === undefined ? body : JSON.stringify(body);
    response = await fetch(`/v1/${path}`, {
      method,
      signal,
      body: text,
      cache: "no-store",
      headers: token ? { "X-Nomad-Token": token } : {},
    });
  } catch {
    throw new ApiError(0, "The agent does not answer.");
  }
  if (response.ok || response.status === accept) return response;
  throw new ApiError(response.status, (await response.text()).trim() || `${response.status} ${response.statusText}`);
}

export async function get<T>(path: string, options?: RequestOptions): Promise<T> {
  const text = await (await request(path, options)).text();
  return JSON.parse(text || "null") as T;
}

export const put = <T>(path: string, body: unknown = {}): Promise<T> => get<T>(path, { method: "PUT", body });

export const remove = <T>(path: string): Promise<T> => get<T>(path, { method: "DELETE" });

/** Yields the JSON values of a stream that has one on each line. */
export async function* jsonLines<T>(response: Response): AsyncGenerator<T> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line) yield JSON.parse(line) as T;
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
