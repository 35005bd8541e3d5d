// The tab's one lasting connection. It carries any number of reads, since a browser has only six connections for all its tabs.
import { signal } from "@preact/signals";

export const socketOpen = signal(false);

/** A message from the agent is a read's number in four bytes, one of these, and the rest. */
const kinds = { head: 1, data: 2, end: 3 };

/** The agent sends a heartbeat every 10 seconds. */
const longestSilence = 25_000;

interface Read {
  begin: (head: { Status: number; Encoding?: string }) => void;
  take: (data: Uint8Array<ArrayBuffer>) => void;
  end: (failure?: Error) => void;
}

const reads = new Map<number, Read>();
let socket: WebSocket | undefined;
let opening: Promise<void> | undefined;
let lastNumber = 0;

export const socketAddress = (path: string): string => `${location.origin.replace(/^http/, "ws")}/v1/${path}`;

function receive(message: ArrayBuffer): void {
  const view = new DataView(message);
  const [read, kind, rest] = [reads.get(view.getUint32(0)), view.getUint8(4), new Uint8Array(message, 5)];
  if (kind === kinds.head) read?.begin(JSON.parse(new TextDecoder().decode(rest)) as Parameters<Read["begin"]>[0]);
  else if (kind === kinds.data) read?.take(rest);
  else read?.end(kind === kinds.end ? undefined : new Error("the answer broke off"));
}

/** Opens the socket unless it is open, and waits for the outcome. */
export function connect(): Promise<void> {
  return (opening ??= new Promise((settle) => {
    const own = (socket = new WebSocket(socketAddress("live")));
    own.binaryType = "arraybuffer";
    let watchdog = setTimeout(close, 5000);
    function close(): void {
      clearTimeout(watchdog);
      own.onopen = own.onmessage = own.onclose = null;
      own.close();
      [socket, opening, socketOpen.value] = [undefined, undefined, false];
      for (const read of reads.values()) read.end(new Error("the connection was lost"));
      settle();
    }
    function heard(): void {
      clearTimeout(watchdog);
      watchdog = setTimeout(close, longestSilence);
    }
    own.onclose = close;
    own.onopen = () => {
      heard();
      socketOpen.value = true;
      settle();
    };
    own.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
      heard();
      receive(data);
    };
  }));
}

/** Does what fetch does for a GET, through the open socket. */
export function fetchThroughSocket(path: string, token: string, stop?: AbortSignal): Promise<Response> {
  const ID = ++lastNumber;
  return new Promise((resolve, reject) => {
    stop?.throwIfAborted();
    let body: ReadableStreamDefaultController<BufferSource> | undefined;
    const forget = (): boolean => (stop?.removeEventListener("abort", cancel), reads.delete(ID));
    function end(failure?: Error): void {
      forget();
      if (failure) body?.error(failure);
      else body?.close();
      reject(failure ?? new Error("no answer came")); // this counts only before the head
    }
    function cancel(): void {
      if (reads.has(ID)) socket?.send(JSON.stringify({ ID }));
      end(new Error("cancelled"));
    }
    function begin({ Status, Encoding }: Parameters<Read["begin"]>[0]): void {
      const stream = new ReadableStream<BufferSource>({ start: (controller) => void (body = controller), cancel });
      const plain = Encoding === "gzip" ? stream.pipeThrough(new DecompressionStream("gzip")) : stream;
      resolve(new Response(Status === 204 ? null : plain, { status: Status }));
    }
    reads.set(ID, { begin, take: (data) => body?.enqueue(data), end });
    stop?.addEventListener("abort", cancel);
    socket?.send(JSON.stringify({ ID, Path: path, Token: token }));
  });
}
