// Reads that keep themselves up to date.
import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, messageOf, request, sleep } from "./client";
import { listen, visible, type ClusterEvent, type Topic } from "./live";
import type { Denial } from "./rights";
import { session, whenSessionEnds } from "./session";

export interface Query<T> {
  data?: T;
  error?: ApiError;
}

export interface QueryOptions<T> {
  /** Events of these topics make the answer stale. */
  topics?: readonly Topic[];
  /** With a key, only events about that object do. */
  key?: string;
  /** For what has no events: the milliseconds between two reads. */
  every?: number;
  /** A read that is known to be denied is not tried. */
  denied?: Denial;
  accept?: number;
  home?: boolean;
  /** Reads an answer that is not plain JSON. It must be the same function each time. */
  read?: (response: Response) => Promise<T>;
}

const readJSON = async <T>(response: Response): Promise<T> => JSON.parse((await response.text()) || "null") as T;

/** The topics that bear on how a job is doing. */
export const jobTopics = ["Job", "Allocation", "Deployment", "Evaluation"] as const;

/** The latest answers, so that going back to a page shows it at once. Secrets have no topics, and are not kept. */
const remembered = new Map<string, unknown>();
const mostRemembered = 24;

whenSessionEnds(() => remembered.clear());

function remember(name: string, data: unknown): void {
  remembered.delete(name);
  remembered.set(name, data);
  for (const oldest of remembered.keys()) if (remembered.size > mostRemembered) remembered.delete(oldest);
}

function watch<T>(
  path: string,
  { topics, key, every, accept, home, read = readJSON }: QueryOptions<T>,
  show: (answer: Query<T>) => void,
): () => void {
  const stop = new AbortController();
  let [stale, reading] = [false, false];

  async function refresh(): Promise<void> {
    stale = true;
    if (reading) return;
    for (reading = true; stale && !stop.signal.aborted;) {
      stale = false;
      const began = performance.now();
      const answer: Query<T> = await request(path, { signal: stop.signal, accept, home })
        .then(read)
        .then(
          (data) => ({ data }),
          (error: unknown) => ({ error: error instanceof ApiError ? error : new ApiError(0, messageOf(error)) }),
        );
      if (!stop.signal.aborted) show(answer);
      // What is missing may come back, as a task's files do after a restart of its agent.
      const retry = answer.error !== undefined && ![400, 403].includes(answer.error.status) && visible.peek();
      stale ||= retry;
      // A costly read of a busy cluster leaves most of the time to others.
      await sleep(retry ? 2000 : Math.min(5000, 200 + 3 * (performance.now() - began)), stop.signal);
    }
    reading = false;
  }

  const concerns = (event: ClusterEvent): boolean =>
    topics?.includes(event.Topic) === true && (!key || event.Key === key || event.FilterKeys?.includes(key) === true);
  const unlisten = listen((events) => {
    if (!events || events.some(concerns)) void refresh();
  });
  const timer = every && window.setInterval(() => visible.peek() && void refresh(), every);
  void refresh();
  return () => {
    stop.abort();
    unlisten();
    clearInterval(timer);
  };
}

/** Reads a path under /v1/, and again whenever it is stale. With no path it reads nothing. */
export function useQuery<T>(path: string | undefined, { topics, key, every, denied, accept, home, read }: QueryOptions<T> = {}): Query<T> {
  const name = `${session.value?.number} ${path}`;
  const [state, setState] = useState<Query<T> & { name?: string }>({});
  const topicList = topics?.join();
  useEffect(() => {
    if (!path || denied) return;
    return watch<T>(path, { topics: topicList?.split(",") as Topic[] | undefined, key, every, accept, home, read }, ({ data, error }) => {
      // What was last known is worth more than nothing while the cluster is in trouble.
      const passing = error && (error.status === 0 || error.status === 429 || error.status >= 500);
      if (topicList && !passing) remember(name, data);
      setState((before) => ({ name, error, data: passing && before.name === name ? before.data : data }));
    });
  }, [name, path, topicList, key, every, denied, accept, home, read]);
  if (denied) return { error: new ApiError(403, denied) };
  return state.name === name ? state : { data: remembered.get(name) as T | undefined };
}

/** Keeps a query's first answer, for work that later ones must not disturb. */
export function useFirst<T>(query: Query<T>): Query<T> {
  const first = useRef<T>(undefined);
  first.current ??= query.data;
  return first.current === undefined ? query : { data: first.current };
}
