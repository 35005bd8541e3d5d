// The output of a job, or of one allocation: in the order of time, with each gap marked, and searched on the nodes.
import { ArrowDownToLine, ChevronsDown, ChevronsUp, Pause } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { memo } from "preact/compat";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { sleep, url } from "../api/client";
import { visible } from "../api/live";
import { LogReader, note, type LogLine, type Stretch } from "../api/logs";
import { rights } from "../api/session";
import type { JobName } from "../api/types";
import { clock, distinct, plural, shortID } from "../lib/format";
import { to, useParams } from "../lib/links";
import { parsePlace, queryOf, toMilliseconds, type Place, type Stream } from "../lib/place";
import { Card, Denied, Notice, type Parent } from "./basics";
import { Button } from "./button";
import { Choice, SearchBox } from "./table";

const linesPerBlock = 100;
const redrawEvery = 200;

interface Log {
  lines: LogLine[];
  troubles: string[];
  ready: boolean;
  /** The places from which to go on, where lines were left out. */
  earlier?: Place;
  later?: Place;
}

function merge(readers: LogReader[], moment?: Place): Log {
  const log: Log = {
    lines: [],
    troubles: distinct(readers.flatMap((r) => [...r.troubles.values()])),
    ready: readers.every((r) => r.ready),
  };
  for (const reader of readers.filter(({ stretch }) => !stretch.after)) {
    const edge = reader.edge();
    if (edge) log.lines.push(note(edge.time, `Earlier ${reader.stretch.stream} is left out here. Press Earlier, or search.`));
    if (edge && (!log.earlier || edge.time > log.earlier.time)) log.earlier = edge;
    log.lines.push(...reader.window.lines);
  }
  if (moment) log.lines.push({ ...note(moment.time, "The moment that you chose"), number: 0 });
  for (const reader of readers.filter(({ stretch }) => stretch.after)) {
    const edge = reader.edge();
    log.lines.push(...reader.window.lines);
    if (edge) log.lines.push(note(edge.time, `Later ${reader.stretch.stream} is left out here. Press Later, or search.`));
    if (edge && (!log.later || edge.time < log.later.time)) log.later = edge;
  }
  log.lines.sort((a, b) => Number(a.time - b.time));
  return log;
}

/** The lines stand still while frozen, though reading goes on. */
function useLog(path: string, streams: string, search: string, moment: Place | undefined, frozen: boolean): Log {
  const readers = useMemo(() => {
    const wanted: Stream[] = streams === "stdout" || streams === "stderr" ? [streams] : ["stdout", "stderr"];
    const sides: Partial<Stretch>[] = moment ? [{ before: moment }, { after: moment }] : [{}];
    return sides.flatMap((side) => wanted.map((stream) => new LogReader({ path, stream, search, ...side })));
  }, [path, streams, search, moment]);
  const [shown, setShown] = useState<{ readers?: LogReader[]; log?: Log }>({});
  const log = shown.readers === readers ? shown.log : undefined;
  const [seen, holds] = [visible.value, frozen && log?.ready];

  useEffect(() => {
    const stop = new AbortController();
    // A search waits for the typing to end.
    if (seen) void sleep(search ? 250 : 0, stop.signal).then(() => readers.map((reader) => reader.run(stop.signal)));
    return () => stop.abort();
  }, [readers, seen, search]);

  useEffect(() => {
    if (holds) return;
    let drawn = "";
    const timer = setInterval(() => {
      const revision = readers.map((reader) => reader.revision).join();
      if (drawn !== revision) setShown({ readers, log: merge(readers, moment) });
      drawn = revision;
    }, redrawEvery);
    return () => clearInterval(timer);
  }, [readers, moment, holds]);
  return log ?? { lines: [], troubles: [], ready: false };
}

function highlighted(text: string, search: string): ComponentChildren {
  const at = search ? text.toLowerCase().indexOf(search.toLowerCase()) : -1;
  return at < 0 ? text : [text.slice(0, at), <mark>{text.slice(at, at + search.length)}</mark>, text.slice(at + search.length)];
}

/** The browser lays out only the blocks in view, and a block whose lines are the same is not drawn again. */
const Block = memo(
  ({ lines, search, sources }: { lines: LogLine[]; search: string; sources: boolean }) => (
    <div class="block">
      {lines.map(({ number, time, stream, text, allocID, task }) => (
        <div key={number} class={number === 0 ? "note moment" : stream}>
          <time title={new Date(toMilliseconds(time)).toLocaleString()}>{clock(toMilliseconds(time))}</time>
          {sources && allocID && (
            <a href={to.allocation(allocID)} tabIndex={-1}>
              {shortID(allocID)} {task}
            </a>
          )}
          <span>{stream === "note" ? text : highlighted(text, search)}</span>
        </div>
      ))}
    </div>
  ),
  (a, b) => a.search === b.search && a.lines.length === b.lines.length && a.lines.every((line, i) => line === b.lines[i]),
);

/** A block begins at the same line for as long as that is kept. */
function blocksOf(lines: LogLine[]): LogLine[][] {
  const blocks: LogLine[][] = [];
  for (const line of lines) {
    if (blocks.length === 0 || line.number % linesPerBlock === 0) blocks.push([]);
    blocks.at(-1)?.push(line);
  }
  return blocks;
}

interface Props extends Parent {
  job: JobName;
  /** These narrow it to one allocation, or to the tasks of one name. */
  allocID?: string;
  task?: string;
}

function LogView({ job, allocID = "", task = "", children }: Props): JSX.Element {
  const [params, change] = useParams();
  const [following, setFollowing] = useState(true);
  const [streams, search] = [params.stream ?? "both", params.search ?? ""];
  const moment = useMemo(() => parsePlace(params.at, params.after), [params.at, params.after]);
  const path = url`job/${job.ID}/logs?namespace=${job.Namespace}&alloc=${allocID}&task=${task}`;
  const { lines, troubles, ready, earlier, later } = useLog(path, streams, search, moment, !following && !moment);
  const written = lines.filter((line) => line.stream !== "note").length;
  const screen = useRef<HTMLDivElement>(null);
  const goTo = (place: Place): void => change(queryOf(place));
  useLayoutEffect(() => {
    if (moment) screen.current?.querySelector(".moment")?.scrollIntoView({ block: "center" });
  }, [moment, ready]);
  useLayoutEffect(() => {
    if (following && !moment) screen.current?.scrollTo(0, 0);
  }, [following, moment]);
  // It ends with the window, whatever is above it, so that its last line is in view.
  useLayoutEffect(() => {
    const element = screen.current;
    if (element) element.style.height = `max(200px, 100dvh - ${element.getBoundingClientRect().top + scrollY + 16}px)`;
  });
  const live = following && !moment;
  return (
    <Card
      aside={
        <>
          <SearchBox label="Search the whole log" />
          {search && ready && <span class="muted">{plural(written, "line") + (earlier || later ? ", and more" : "")}</span>}
          {children}
          <Choice label="Stream" options={["both", "stdout", "stderr"]} value={streams} onChange={(stream) => change({ stream })} />
          {earlier && <Button label="Earlier" icon={ChevronsUp} onClick={() => goTo(earlier)} />}
          {later && <Button label="Later" icon={ChevronsDown} onClick={() => goTo(later)} />}
          <Button
            key="follow"
            label={live ? "Pause" : "Follow"}
            icon={live ? Pause : ArrowDownToLine}
            kind={live ? undefined : "primary"}
            onClick={() => (setFollowing(!live), change({ at: "", after: "" }))}
          />
        </>
      }
    >
      {troubles.map((trouble) => (
        <Notice key={trouble} tone="warn">
          {trouble}
        </Notice>
      ))}
      {/* It is laid out from the bottom, where scrollTop is 0, and so stays at its end by itself. */}
      <div
        ref={screen}
        class="screen log"
        role="log"
        aria-label="Output"
        aria-live="off"
        tabIndex={0}
        onScroll={(e) => setFollowing(e.currentTarget.scrollTop > -8)}
      >
        <div>
          {blocksOf(lines).map((block) => (
            <Block key={block[0]?.number} lines={block} search={search} sources={!allocID} />
          ))}
          {written === 0 && (
            <div class="note">
              {!ready
                ? "Reading…"
                : troubles.length > 0
                  ? "No line was found in what could be read."
                  : search
                    ? "No line has that."
                    : "Nothing has been written yet."}
            </div>
          )}
        </div>
      </div>
    </Card>
  );
}

export function Logs(props: Props): JSX.Element {
  const denied = rights().lacksOnJob(props.job, "read-logs", "read-fs");
  return denied ? (
    <Card>
      <Denied reason={denied} />
    </Card>
  ) : (
    <LogView {...props} />
  );
}
