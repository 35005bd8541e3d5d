// A place in a job's output, between two lines. A time alone cannot name one: thousands of lines may arrive in the same nanosecond.

export type Stream = "stdout" | "stderr";

export interface Place {
  /** In Unix nanoseconds. */
  time: bigint;
  /** How many of a stream's lines of that very time come after the place. */
  after: Partial<Record<Stream, number>>;
}

const million = 1_000_000n;

export const toMilliseconds = (time: bigint): number => Number(time / million);

export function toText(time: bigint): string {
  return new Date(toMilliseconds(time)).toISOString().replace("Z", `${String(time % million).padStart(6, "0")}Z`);
}

/** Reads an address's query. A time in milliseconds stands for the end of that millisecond. */
export function parsePlace(at = "", after = ""): Place | undefined {
  const finer = /(?<=\.\d{3})\d{1,6}/;
  const milliseconds = Date.parse(at.replace(finer, ""));
  if (!(milliseconds > 0)) return undefined;
  const [stdout, stderr] = after.split(",").map((count) => Math.max(0, parseInt(count) || 0));
  return { time: BigInt(milliseconds) * million + BigInt((finer.exec(at)?.[0] ?? "").padEnd(6, "9")), after: { stdout, stderr } };
}

export const queryOf = ({ time, after }: Place): Record<string, string> => ({
  at: toText(time),
  after: `${after.stdout ?? 0},${after.stderr ?? 0}`,
});
