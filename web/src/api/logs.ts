// Reading a job's output in bounded memory and time, however much it writes.
import { fromBase64 } from "../lib/bytes";
import { ApiError, jsonLines, messageOf, request, sleep } from "./client";
import type { LogFrame } from "./history";
import { connect } from "./socket";

export type Stream = "stdout" | "stderr";

export interface LogLine {
  /** Counts the lines of all readers. */
  number: number;
  /** In Unix milliseconds. */
  time: number;
  /** A note is the console's own word. */
  stream: Stream | "note";
  text: string;
  allocID?: string;
  task?: string;
}

/** What one reader shows: a stream's last lines before a time or up to now, or else its first lines after a time. */
export interface Stretch {
  /** The API's path, with a query that says whose lines. */
  path: string;
  stream: Stream;
  search: string;
  before?: number;
  after?: number;
}

const mostCharacters = 1 << 20;
/** Output that comes faster is picked up at its end once a second. */
const mostCharactersPerSecond = 1 << 20;

// eslint-disable-next-line no-control-regex
const terminalCodes = /\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]/g;

let lastNumber = 0;

export const note = (time: number, text: string): LogLine => ({ number: ++lastNumber, time, stream: "note", text });

/** Each state of a progress bar, which a terminal would draw over the last, is a line of its own. */
const linesOf = (text: string): string[] =>
  text
    .replace(/\r*\n$/, "")
    .split(/\r*\n\r?|\r+/)
    .map((line) => line.replace(terminalCodes, ""));

/** Some lines, and whether more were left out. */
class Window {
  lines: LogLine[] = [];
  cut = false;
  private characters = 0;

  constructor(
    private readonly most: number,
    private readonly keeps: "first" | "last",
  ) {}

  add(line: LogLine): void {
    this.cut ||= this.keeps === "first" && (this.lines.length >= this.most || this.characters > mostCharacters);
    if (this.cut && this.keeps === "first") return;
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
    if (after) query.set("since", new Date(after + 1).toISOString());
    else query.set("tail", String(this.most + 1));
    if (before) query.set("until", new Date(before).toISOString().replace("Z", "999999Z"));
    if (follows) query.set("follow", "true");
    if (follows && !search) query.set("tail_bytes", String(4 * mostCharacters));
    return `${path}&${query}&stale`;
  }

  /** Each reading replaces the lines of the one before, so none is shown twice and none is passed over in silence. */
  private async read(signal: AbortSignal, follows: boolean): Promise<void> {
    const response = await request(this.query(follows), { signal });
    const [window, troubles] = [new Window(this.most, this.stretch.after ? "first" : "last"), new Map<string, string>()];
    let [second, characters] = [0, 0];
    for await (const frame of jsonLines<LogFrame>(response)) {
      const text = frame.Text ?? new TextDecoder().decode(fromBase64(frame.Data ?? ""));
      this.take(frame, text, window, troubles);
      const full = window.cut && this.stretch.after !== undefined;
      if (frame.Complete || full) [this.window, this.troubles, this.ready] = [window, troubles, true];
      if (this.window !== window) continue;
      this.revision++;
      // By the log's own time: a slow tab would never see a fast second, and would read all of a flood.
      if (frame.Time - second > 1e9) [second, characters] = [frame.Time, 0];
      characters += text.length;
      if (!follows || characters > mostCharactersPerSecond) return;
    }
    if (this.window !== window) throw new Error("it ended early");
  }

  private take(frame: LogFrame, text: string, window: Window, troubles: Map<string, string>): void {
    const { Unreached, Gap, AllocID: allocID, Task: task } = frame;
    const [time, { stream }] = [Math.floor((frame.Time + 1000) / 1e6), this.stretch]; // a number holds nanoseconds only roughly
    if (Unreached) troubles.set(Unreached.NodeID, `The lines of node ${Unreached.NodeName} are missing: ${Unreached.Reason}`);
    if (Gap) window.add({ ...note(time, `Some ${stream} is missing here: ${Gap}`), allocID, task });
    if (!text) return;
    troubles.delete(frame.NodeID ?? "");
    for (const line of linesOf(text)) window.add({ number: ++lastNumber, time, stream, text: line, allocID, task });
    window.trim();
  }
}
