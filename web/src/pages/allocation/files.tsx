import { ChevronLeft, ChevronRight, Download, File, FileQuestion, Folder, FolderOpen } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ApiError, request, url } from "../../api/client";
import { useQuery, type Query } from "../../api/query";
import { rights } from "../../api/session";
import type { FileInfo } from "../../api/types";
import { save } from "../../lib/bytes";
import { bytes } from "../../lib/format";
import { to, useParams } from "../../lib/links";
import { Action } from "../../parts/action";
import { Card, Crumbs, Empty, Loaded, Time, type Crumb } from "../../parts/basics";
import { Table, type Column } from "../../parts/table";
import type { OfAllocation } from "./tasks";

/** A file is shown this much at a time. */
const pageBytes = 128 << 10;

interface Place {
  allocID: string;
  path: string;
}

const linkTo = (allocID: string, path: string): string => to.allocation(allocID, "fs") + (path && url`?path=${path}`);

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

function Content({ allocID, path, file }: Place & { file: FileInfo }): JSX.Element {
  const [params, change] = useParams();
  const pages = Math.max(1, Math.ceil(file.Size / pageBytes));
  const page = Math.max(1, Math.min(pages, Math.floor(Number(params.page)) || 1));
  const [text, setText] = useState<Query<string>>({});
  useEffect(() => {
    const stop = new AbortController();
    request(url`client/fs/readat/${allocID}?path=${path}&offset=${(page - 1) * pageBytes}&limit=${pageBytes}`, { signal: stop.signal })
      .then((response) => response.text())
      .then(
        (data) => setText({ data }),
        (error: unknown) => stop.signal.aborted || (error instanceof ApiError && setText({ error })),
      );
    return () => stop.abort();
  }, [allocID, path, page, file.ModTime]);
  const binary = (
    <Empty icon={FileQuestion} title="This is not text">
      Download it to look inside.
    </Empty>
  );
  return (
    <>
      <Loaded query={text}>{(data) => (data.includes("\0") ? binary : <pre class="file">{data || "(empty)"}</pre>)}</Loaded>
      {pages > 1 && (
        <footer class="pager">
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

export function Files({ allocation: { ID, Namespace } }: OfAllocation): JSX.Element {
  const parts = useParams()[0].path?.split("/").filter(Boolean) ?? [];
  const path = parts.join("/");
  const stat = useQuery<FileInfo>(url`client/fs/stat/${ID}?path=/${path}`, { denied: rights().lacksIn(Namespace, "read-fs") });
  const names = ["Allocation", ...parts];
  const trail = names.slice(0, -1).map((name, i): Crumb => [name, linkTo(ID, parts.slice(0, i).join("/"))]);
  const file = stat.data?.IsDir === false && stat.data;
  async function download(): Promise<string> {
    save(names.at(-1) ?? "", await (await request(url`client/fs/cat/${ID}?path=${path}`)).blob());
    return `Downloaded ${path}.`;
  }
  return (
    <Card
      title={
        <>
          {trail.length > 0 && <Crumbs trail={trail} />}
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
