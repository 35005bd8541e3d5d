import { ArrowDownToLine, ChevronLeft, ChevronRight, Download, File, FileQuestion, Folder, FolderOpen } from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useQuery } from "../../api/query";
import { rights } from "../../api/session";
import type { FileInfo } from "../../api/types";
import { save } from "../../lib/bytes";
import { bytes } from "../../lib/format";
import { to, useParams } from "../../lib/links";
import { Action } from "../../parts/action";
import { Card, Crumbs, Empty, Loaded, Time, type Crumb } from "../../parts/basics";
import { Button } from "../../parts/button";
import { Table, type Column } from "../../parts/table";
import { jobOf, type OfAllocation } from "./tasks";

/** A file is shown this much at a time. */
const pageBytes = 128 << 10;

interface Place {
  allocID: string;
  path: string;
}

const linkTo = (allocID: string, path: string): string => to.allocation(allocID, path ? url`fs?path=${path}` : "fs");

function Listing({ allocID, path }: Place): JSX.Element {
  const entries = useQuery<FileInfo[]>(url`client/fs/ls/${allocID}?path=/${path}`, { every: 5000 });
  const columns: Column<FileInfo>[] = [
    {
      title: "Name",
      sort: (file) => file.Name,
      cell: (file) => (
        <a class="with-icon" href={linkTo(allocID, path ? `${path}/${file.Name}` : file.Name)}>
          {file.IsDir ? <Folder /> : <File />}
          {file.Name}
        </a>
      ),
    },
    { title: "Mode", minor: true, cell: (file) => <span class="mono muted">{file.FileMode}</span> },
    { title: "Size", end: true, sort: (file) => file.Size, cell: (file) => !file.IsDir && bytes(file.Size) },
    { title: "Changed", minor: true, end: true, sort: (file) => file.ModTime, cell: (file) => <Time at={file.ModTime} /> },
  ];
  const empty = (
    <Empty icon={FolderOpen} title="This folder is empty">
      Files appear here as a task writes them.
    </Empty>
  );
  return (
    <Loaded query={entries}>
      {(all) => (
        <Table rows={all.toSorted((a, b) => Number(b.IsDir) - Number(a.IsDir))} columns={columns} id={(f) => f.Name} empty={empty} main />
      )}
    </Loaded>
  );
}

const isAtEnd = (element: Element): boolean => element.scrollTop + element.clientHeight > element.scrollHeight - 8;

const readText = (response: Response): Promise<string> => response.text();

function Content({ allocID, path, file }: Place & { file: FileInfo }): JSX.Element {
  const [params, change] = useParams();
  const pages = Math.max(1, Math.ceil(file.Size / pageBytes));
  const [wasSmall] = useState(pages === 1);
  // A file that is shown whole is followed as it grows.
  const follows = params.page === "end" || (wasSmall && !params.page);
  const page = follows ? pages : Math.max(1, Math.min(pages, Math.floor(Number(params.page)) || 1));
  const offset = follows ? Math.max(0, file.Size - pageBytes) : (page - 1) * pageBytes;
  const read = useQuery(
    url`client/fs/readat/${allocID}?path=${path}&offset=${offset}&limit=${pageBytes}&seen=${file.Size}-${file.ModTime}`,
    { read: readText },
  );
  const shown = useRef<{ text?: string; atEnd?: boolean }>({ atEnd: !wasSmall });
  shown.current.text = read.data ?? (read.error ? undefined : shown.current.text); // it stays until the next has come
  const text = { data: shown.current.text, error: read.error };
  const screen = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    const element = screen.current;
    if (!element || !follows) return;
    if (shown.current.atEnd) element.scrollTop = element.scrollHeight;
    shown.current.atEnd = isAtEnd(element);
  }, [follows, text.data]);
  const binary = (
    <Empty icon={FileQuestion} title="This is not text">
      Download it to look inside.
    </Empty>
  );
  return (
    <>
      <Loaded query={text}>
        {(data) =>
          data.includes("\0") ? (
            binary
          ) : (
            <pre ref={screen} class="file" tabIndex={0} onScroll={(e) => (shown.current.atEnd = isAtEnd(e.currentTarget))}>
              {data || "(empty)"}
            </pre>
          )
        }
      </Loaded>
      {pages > 1 && (
        <footer class="pager">
          {follows ? (
            <span class="grow">Following its last {bytes(pageBytes)}</span>
          ) : (
            <Button label="Follow the end" icon={ArrowDownToLine} onClick={() => ((shown.current.atEnd = true), change({ page: "end" }))} />
          )}
          Part
          <input
            type="number"
            aria-label="Part"
            min={1}
            max={pages}
            value={page}
            onChange={(e) => change({ page: e.currentTarget.value })}
          />
          of {pages}
          <button
            type="button"
            class="button"
            aria-label="Previous part"
            disabled={page === 1}
            onClick={() => change({ page: String(page - 1) })}
          >
            <ChevronLeft />
          </button>
          <button
            type="button"
            class="button"
            aria-label="Next part"
            disabled={page === pages}
            onClick={() => change({ page: String(page + 1) })}
          >
            <ChevronRight />
          </button>
        </footer>
      )}
    </>
  );
}

export function Files({ allocation: a, file: named = "" }: OfAllocation): JSX.Element {
  const { ID } = a;
  const parts = (useParams()[0].path ?? named).split("/").filter(Boolean);
  const path = parts.join("/");
  const stat = useQuery<FileInfo>(url`client/fs/stat/${ID}?path=/${path}`, {
    every: 2000,
    denied: rights().lacksOnJob(jobOf(a), "read-fs"),
  });
  const names = ["Allocation", ...parts];
  const trail = names.slice(0, -1).map((name, i): Crumb => [name, linkTo(ID, parts.slice(0, i).join("/"))]);
  const file = stat.data?.IsDir === false && stat.data;
  async function download(): Promise<string> {
    save(names.at(-1) ?? "", await (await request(url`client/fs/cat/${ID}?path=${path}`, { apart: true })).blob());
    return `Downloaded ${path}.`;
  }
  return (
    <Card
      title={
        <>
          {trail.length > 0 && <Crumbs trail={trail} label="Folders" />}
          {names.at(-1)}
        </>
      }
      aside={file && <Action label={`Download ${bytes(file.Size)}`} icon={Download} run={download} />}
    >
      <Loaded query={stat}>
        {(found) => (found.IsDir ? <Listing allocID={ID} path={path} /> : <Content key={path} allocID={ID} path={path} file={found} />)}
      </Loaded>
    </Card>
  );
}
