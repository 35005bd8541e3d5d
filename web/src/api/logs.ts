// Reading a job's output in bounded memory and time, however much it writes.
import { fromBase64 } from "../lib/bytes";
import { toText, type Place, type Stream } from "../lib/place";
import { ApiError, jsonLines, messageOf, request, sleep } from "./client";
import type { LogFrame } from "./history";
import { connect } from "./socket";

export interface LogLine {
  /** Counts the lines of all readers. */
  number: number;
  /** In Unix nanoseconds. */
  time: bigint;
  /** A note is the console's own word. */
  stream: Stream | "note";
  text: string;
  allocID?: string;
  task?: string;
}

/** What one reader shows: a stream's last lines before a place or up to now, or else its first lines after a place. */
export interface Stretch {
  /** The API's path, with a query that says whose lines. */
  path: string;
  stream: Stream;
  search: string;
  before?: Place;
  after?: Place;
}

/** The servers give no more of the last lines. */
const longestTail = 100_000;
const mostCharacters = 1 << 20;
/** Output that comes faster is picked up at its end once a second. */
const mostCharactersPerSecond = 1 << 20;

// eslint-disable-next-line no-control-regex
const terminalCodes = /\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]/g;

let lastNumber = 0;

export const note = (time: bigint, text: string): LogLine => ({ number: ++lastNumber, time, stream: "note", text });

/** Each state of a progress bar, which a terminal would draw over the last, is a line of its own. */
const linesOf = (text: string): string[] =>
  text
    .replace(/\r*\n$/, "")
    .split(/\r*\n\r?|\r+/)
    .map((line) => line.replace(terminalCodes, ""));

const parseFrame = (line: string): LogFrame => ({ ...(JSON.parse(line) as LogFrame), Time: BigInt(/"Time":(\d+)/.exec(line)?.[1] ?? 0) });

/** Some lines, and whether more were left out. */
class Window {
  lines: LogLine[] = [];
  cut = false;
  /** The lines that were left out after the last one, and have its very time. */
  beyond = 0;
  private characters = 0;

  constructor(
    private readonly most: number,
    private readonly keeps: "first" | "last",
  ) {}

  add(line: LogLine): void {
    this.cut ||= this.keeps === "first" && (this.lines.length >= this.most || this.characters > mostCharacters);
    if (this.cut && this.keeps === "first") {
      if (line.stream !== "note" && line.time === this.lines.at(-1)?.time) this.beyond++;
      return;
    }
    this.lines.push(line);
    this.characters += line.text.length;
  }

  trim(): void {
    if (this.keeps === "first") return;
    let dropped = 0;
    while (this.lines.length - dropped > this.most || (this.characters > mostCharacters && dropped < this.lines.length - 1)) {
      this.characters -= this.lines[dropped++]?.text.length ?? 0;
    }
    if (dropped > 0) [this.lines, this.cut] = [this.lines.slice(dropped), true];
  }
}

/** Reads one stream. The two are read apart, so that a flood on one cannot push out the line that matters on the other. */
export class LogReader {
  window = new Window(0, "last");
  /** Says that all that was stored has been read once. */
  ready = false;
  /** Why lines may be missing, by node, or under "" for the whole. */
  troubles = new Map<string, string>();
  /** Rises with every change. */
  revision = 0;
  private readonly most: number;

  constructor(readonly stretch: Stretch) {
    this.most = stretch.after ? 500 : stretch.before ? 2000 : 5000;
  }

  /** Where lines were left out: before the first that is kept, or for a stretch after a place, after the last. */
  edge(): Place | undefined {
    const { stream, before, after } = this.stretch;
    const { lines, cut, beyond } = this.window;
    const time = lines.at(after ? -1 : 0)?.time;
    if (!cut || time === undefined) return undefined;
    if (after) return { time, after: { [stream]: beyond } };
    const kept = lines.filter((line) => line.time === time && line.stream !== "note").length;
    return { time, after: { [stream]: kept + (before?.time === time ? (before.after[stream] ?? 0) : 0) } };
  }

  async run(stop: AbortSignal): Promise<void> {
    const follows = !this.stretch.before && !this.stretch.after;
    while (!stop.aborted && (follows || !this.ready || this.troubles.size > 0)) {
      const connection = new AbortController();
      try {
        await connect();
        await this.read(AbortSignal.any([stop, connection.signal]), follows);
      } catch (error) {
        if (stop.aborted) return;
        this.troubles.set("", error instanceof ApiError ? error.message : `The stream broke (${messageOf(error)}). Trying again.`);
        this.revision++;
      }
      connection.abort();
      await sleep(this.troubles.size > 0 ? 3000 : 1000, stop);
    }
  }

  private query(follows: boolean): string {
    const { path, stream, search, before, after } = this.stretch;
    const query = new URLSearchParams({ stream });
    if (search) query.set("grep", `(?i)${search.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")}`);
    if (after) query.set("since", toText(after.time));
    else query.set("tail", String(Math.min(longestTail, this.most + 1 + (before?.after[stream] ?? 0))));
    if (before) query.set("until", toText(before.time));
    if (follows) query.set("follow", "true");
    if (follows && !search) query.set("tail_bytes", String(4 * mostCharacters));
    return `${path}&${query}&stale`;
  }

  /** Each reading replaces the lines of the one before, so none is shown twice and none is passed over in silence. */
  private async read(signal: AbortSignal, follows: boolean): Promise<void> {
    const response = await request(this.query(follows), { signal });
    const [window, troubles] = [new Window(this.most, this.stretch.after ? "first" : "last"), new Map<string, string>()];
    const place = this.stretch.before ?? this.stretch.after;
    const atPlace: LogLine[] = [];
    let [second, characters] = [0n, 0];
    for await (const frame of jsonLines(response, parseFrame)) {
      const text = frame.Text ?? new TextDecoder().decode(fromBase64(frame.Data ?? ""));
      const lines = this.linesIn(frame, text, troubles);
      // Which side the lines of the place's very time are on is known only once all have come.
      if (frame.Time === place?.time) {
        for (const line of lines) atPlace.push(line);
      } else if (lines.length > 0 || frame.Complete) {
        for (const line of [...this.ownSide(atPlace.splice(0)), ...lines]) window.add(line);
        window.trim();
      }
      const full = this.stretch.after && window.cut && text !== "" && frame.Time !== window.lines.at(-1)?.time;
      if (frame.Complete || full) [this.window, this.troubles, this.ready] = [window, troubles, true];
      if (this.window !== window) continue;
      this.revision++;
      // By the log's own time: a slow tab would never see a fast second, and would read all of a flood.
      if (frame.Time - second > 1_000_000_000n) [second, characters] = [frame.Time, 0];
      characters += text.length;
      if (!follows || characters > mostCharactersPerSecond) return;
    }
    if (this.window !== window) throw new Error("it ended early");
  }

  private ownSide(atPlace: LogLine[]): LogLine[] {
    const { stream, before, after } = this.stretch;
    const split = Math.max(0, atPlace.length - ((before ?? after)?.after[stream] ?? 0));
    return after ? atPlace.slice(split) : atPlace.slice(0, split);
  }

  private linesIn(frame: LogFrame, text: string, troubles: Map<string, string>): LogLine[] {
    const { Time: time, Unreached, Gap, AllocID: allocID, Task: task } = frame;
    const { stream } = this.stretch;
    if (Unreached) troubles.set(Unreached.NodeID, `The lines of node ${Unreached.NodeName} are missing: ${Unreached.Reason}`);
    const notes = Gap ? [{ ...note(time, `Some ${stream} is missing here: ${Gap}`), allocID, task }] : [];
    if (!text) return notes;
    troubles.delete(frame.NodeID ?? "");
    return [...notes, ...linesOf(text).map((line) => ({ number: ++lastNumber, time, stream, text: line, allocID, task }))];
  }
}
