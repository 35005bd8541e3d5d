// Following a task's output in bounded memory and time, however much it writes.
import { fromBase64 } from "../lib/bytes";
import { ApiError, jsonLines, messageOf, request, sleep, url } from "./client";

export type Stream = "stdout" | "stderr";

export interface LogLine {
  number: number;
  /** A note is the console's own word. */
  stream: Stream | "note";
  text: string;
}

export const mostLines = 5000;
const longestLine = 2000;
/** How far from its end a log is picked up. */
const tailBytes = 256 << 10;
/** A task that writes more in a second is sampled. */
const mostBytesPerSecond = 1 << 20;

// eslint-disable-next-line no-control-regex
const terminalCodes = /\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]/g;

/** The latest lines of one or both streams, in the order in which they came. */
export class LogBuffer {
  lines: LogLine[] = [];
  /** Lines that have no end yet. */
  readonly unfinished: Record<Stream, string> = { stdout: "", stderr: "" };
  trouble = "";
  /** Rises with every change. */
  revision = 0;
  private count = 0;

  write(stream: Stream, text: string): void {
    const lines = (this.unfinished[stream] + text).split("\n");
    const last = lines.pop() ?? "";
    const whole = last.length - (last.length % longestLine);
    if (whole > 0) lines.push(last.slice(0, whole));
    this.unfinished[stream] = last.slice(whole);
    for (const line of lines.slice(-mostLines)) {
      const plain = line.replace(terminalCodes, "");
      for (let at = 0; at === 0 || at < plain.length; at += longestLine) this.add(stream, plain.slice(at, at + longestLine));
    }
    this.revision++;
  }

  add(stream: LogLine["stream"], text: string): void {
    this.lines.push({ number: this.count++, stream, text });
    if (this.lines.length > 2 * mostLines) this.lines = this.lines.slice(-mostLines);
    this.revision++;
  }

  report(trouble: string): void {
    if (trouble !== this.trouble) this.revision++;
    this.trouble = trouble;
  }

  latest(): LogLine[] {
    const open = (["stdout", "stderr"] as const).filter((stream) => this.unfinished[stream]);
    const tails = open.map((stream, i) => ({ number: this.count + i, stream, text: this.unfinished[stream].replace(terminalCodes, "") }));
    return [...this.lines.slice(-mostLines), ...tails];
  }
}

interface Frame {
  Data?: string;
  File?: string;
  /** Where in the file the data ends. */
  Offset?: number;
  FileEvent?: string;
}

/** Reads one stream into a buffer. It knows its place, so that it can be stopped and run again. */
export class LogReader {
  private file = -1;
  private offset = 0;
  private decoder = new TextDecoder();

  constructor(
    private readonly allocID: string,
    private readonly task: string,
    private readonly stream: Stream,
    private readonly buffer: LogBuffer,
  ) {}

  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const connection = new AbortController();
      let pause = 3000;
      try {
        if ((await this.read(AbortSignal.any([stop, connection.signal]))) === "flooded") pause = 1000;
      } catch (error) {
        if (stop.aborted) return;
        this.buffer.report(error instanceof ApiError ? error.message : `The stream broke (${messageOf(error)}). Trying again.`);
      }
      connection.abort();
      await sleep(pause, stop);
    }
  }

  private async read(signal: AbortSignal): Promise<"ended" | "flooded"> {
    const path = url`client/fs/logs/${this.allocID}?task=${this.task}&type=${this.stream}&follow=true&origin=end&offset=${tailBytes}`;
    const response = await request(path, { signal });
    this.buffer.report("");
    let [first, second, bytes] = [true, performance.now(), 0];
    for await (const frame of jsonLines<Frame>(response)) {
      if (frame.FileEvent) this.offset = 0;
      if (!frame.Data) continue;
      const data = fromBase64(frame.Data);
      this.take(Number(frame.File?.split(".").pop()), frame.Offset ?? 0, data, first);
      first = false;
      if (performance.now() - second > 1000) [second, bytes] = [performance.now(), 0];
      if ((bytes += data.length) > mostBytesPerSecond) return "flooded";
    }
    return "ended";
  }

  /** Adds the part of a frame that is new. Only the first of a connection can follow a gap. */
  private take(file: number, end: number, data: Uint8Array, first: boolean): void {
    if (file < this.file || (file === this.file && end <= this.offset)) return;
    const start = end - data.length;
    const gap = first && (file === this.file ? start > this.offset : start > 0 || file > this.file + 1);
    if (gap) {
      const what = this.file < 0 ? `Earlier ${this.stream} is left out` : `Some ${this.stream} is left out here`;
      this.buffer.add("note", `${what}. The whole log is under Files, in alloc/logs.`);
      this.buffer.unfinished[this.stream] = "";
      this.decoder = new TextDecoder();
      data = data.subarray(data.indexOf(10) + 1);
    } else if (file === this.file && start < this.offset) {
      data = data.subarray(this.offset - start);
    }
    this.buffer.write(this.stream, this.decoder.decode(data, { stream: true }));
    [this.file, this.offset] = [file, end];
  }
}
