import { ArrowDownToLine, Pause } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { memo } from "preact/compat";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { visible } from "../../api/live";
import { LogBuffer, LogReader, type LogLine, type Stream } from "../../api/logs";
import { rights } from "../../api/session";
import { plural } from "../../lib/format";
import { useParams } from "../../lib/links";
import { Button } from "../../parts/action";
import { Card, Denied, Notice } from "../../parts/basics";
import { Choice, SearchBox } from "../../parts/table";
import { useChosenTask, type OfAllocation } from "./tasks";

const linesPerBlock = 100;
const redrawEvery = 200;

/** The lines stand still while frozen, though reading goes on. */
function useLog(allocID: string, task: string, streams: string, frozen: boolean): { lines: LogLine[]; trouble: string } {
  const { buffer, readers } = useMemo(() => {
    const buffer = new LogBuffer();
    const wanted: Stream[] = streams === "stdout" || streams === "stderr" ? [streams] : ["stdout", "stderr"];
    return { buffer, readers: wanted.map((stream) => new LogReader(allocID, task, stream, buffer)) };
  }, [allocID, task, streams]);
  const [shown, setShown] = useState({ buffer, lines: [] as LogLine[], trouble: "" });
  const seen = visible.value;

  useEffect(() => {
    const stop = new AbortController();
    if (seen) for (const reader of readers) void reader.run(stop.signal);
    return () => stop.abort();
  }, [readers, seen]);

  useEffect(() => {
    if (frozen && shown.buffer === buffer) return;
    let drawn = -1;
    const timer = setInterval(() => {
      if (drawn !== buffer.revision) setShown({ buffer, lines: buffer.latest(), trouble: buffer.trouble });
      drawn = buffer.revision;
    }, redrawEvery);
    return () => clearInterval(timer);
  }, [buffer, frozen, shown.buffer]);
  return shown;
}

function highlighted(text: string, search: string): ComponentChildren {
  const at = search ? text.toLowerCase().indexOf(search) : -1;
  return at < 0 ? text : [text.slice(0, at), <mark>{text.slice(at, at + search.length)}</mark>, text.slice(at + search.length)];
}

/** The browser lays out only the blocks in view, and a block whose lines are the same is not drawn again. */
const Block = memo(
  ({ lines, search }: { lines: LogLine[]; search: string }) => (
    <div class="block">
      {lines.map((line, i) => (
        <div key={i} class={line.stream}>
          {highlighted(line.text, search)}
        </div>
      ))}
    </div>
  ),
  (a, b) => a.search === b.search && a.lines.length === b.lines.length && a.lines.every((line, i) => line === b.lines[i]),
);

function blocksOf(lines: LogLine[]): [number, LogLine[]][] {
  const blocks = new Map<number, LogLine[]>();
  for (const line of lines) {
    const number = Math.floor(line.number / linesPerBlock);
    const block = blocks.get(number) ?? [];
    block.push(line);
    blocks.set(number, block);
  }
  return [...blocks];
}

function LogView({ allocation: a }: OfAllocation): JSX.Element {
  const [params, change] = useParams();
  const [task, taskPicker] = useChosenTask(a);
  const [following, setFollowing] = useState(true);
  const streams = params.stream ?? "both";
  const { lines, trouble } = useLog(a.ID, task?.Name ?? "", streams, !following);
  const search = params.search?.toLowerCase() ?? "";
  const matching = search ? lines.filter((line) => line.text.toLowerCase().includes(search)) : lines;
  const screen = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (following) screen.current?.scrollTo(0, 0);
  }, [following]);
  return (
    <Card
      aside={
        <>
          <SearchBox label="Search these lines" />
          {search && <span class="muted">{plural(matching.length, "line")}</span>}
          {taskPicker}
          <Choice label="Stream" options={["both", "stdout", "stderr"]} value={streams} onChange={(stream) => change({ stream })} />
          <Button
            label={following ? "Pause" : "Follow"}
            icon={following ? Pause : ArrowDownToLine}
            kind={following ? undefined : "primary"}
            onClick={() => setFollowing(!following)}
          />
        </>
      }
    >
      {trouble && <Notice tone="warn">{trouble}</Notice>}
      {/* It is laid out from the bottom, where scrollTop is 0, and so stays at its end by itself. */}
      <div
        ref={screen}
        class="screen log"
        role="log"
        aria-live="off"
        tabIndex={0}
        onScroll={(e) => setFollowing(e.currentTarget.scrollTop > -8)}
      >
        <div>
          {blocksOf(matching).map(([number, block]) => (
            <Block key={number} lines={block} search={search} />
          ))}
          {matching.length === 0 && <div class="note">{lines.length > 0 ? "No line has that." : "Nothing has been written yet."}</div>}
        </div>
      </div>
    </Card>
  );
}

export function Logs({ allocation }: OfAllocation): JSX.Element {
  const denied = rights().lacksIn(allocation.Namespace, "read-logs", "read-fs");
  return denied ? (
    <Card>
      <Denied reason={denied} />
    </Card>
  ) : (
    <LogView allocation={allocation} />
  );
}
