// Tables that sort and page, and the controls that narrow them.
import { ArrowDown, ArrowUp, ChevronLeft, ChevronRight, Search, SearchX } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { Query } from "../api/query";
import { count, found } from "../lib/format";
import { useParams } from "../lib/links";
import { Card, Empty, Loaded } from "./basics";

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  sort?: (row: T) => string | number;
  /** A minor column is left out on a phone. */
  minor?: boolean;
  end?: boolean;
}

interface TableProps<T> {
  rows: T[];
  columns: Column<T>[];
  id: (row: T) => string;
  empty: ComponentChildren;
  /** The main table of a page keeps its order and page in the address. */
  main?: boolean;
  pageSize?: number;
}

const collator = new Intl.Collator("en", { numeric: true });

const compare = (a: string | number, b: string | number): number =>
  typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b));

export function Table<T>({ rows, columns, id, empty, main, pageSize = main ? 50 : 15 }: TableProps<T>): JSX.Element {
  const inAddress = useParams();
  const [own, setOwn] = useState<Partial<Record<string, string>>>({});
  const [view, change] = main ? inAddress : [own, (changes: Record<string, string>) => setOwn({ ...own, page: "", ...changes })];
  if (rows.length === 0) return <>{empty}</>;

  const descending = view.sort?.startsWith("-") ?? false;
  const sorted = columns.find(({ title }) => title.toLowerCase() === view.sort?.replace(/^-/, ""));
  const by = sorted?.sort;
  const ordered = by ? rows.toSorted((a, b) => compare(by(a), by(b)) * (descending ? -1 : 1)) : rows;
  const pages = Math.ceil(rows.length / pageSize);
  const page = Math.max(1, Math.min(pages, Math.floor(Number(view.page)) || 1));
  const classOf = (column: Column<T>): string => `${column.minor ? "minor" : ""} ${column.end ? "end" : ""}`;
  return (
    <>
      <div class="table" tabIndex={0}>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th
                  key={column.title}
                  class={classOf(column)}
                  aria-sort={column !== sorted ? undefined : descending ? "descending" : "ascending"}
                >
                  {column.sort ? (
                    <button
                      type="button"
                      onClick={() => change({ sort: (column === sorted && !descending ? "-" : "") + column.title.toLowerCase() })}
                    >
                      {column.title}
                      {column === sorted && (descending ? <ArrowDown /> : <ArrowUp />)}
                    </button>
                  ) : (
                    column.title || <span class="unseen">Actions</span>
                  )}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {ordered.slice((page - 1) * pageSize, page * pageSize).map((row) => (
              <tr key={id(row)}>
                {columns.map((column) => (
                  <td key={column.title} class={classOf(column)}>
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {pages > 1 && (
        <footer class="pager">
          {count((page - 1) * pageSize + 1)}–{count(Math.min(rows.length, page * pageSize))} of {count(rows.length)}
          <button
            type="button"
            class="button"
            aria-label="Previous page"
            disabled={page === 1}
            onClick={() => change({ page: String(page - 1) })}
          >
            <ChevronLeft />
          </button>
          <button
            type="button"
            class="button"
            aria-label="Next page"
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

/** It writes the address's "search". */
export function SearchBox({ label }: { label: string }): JSX.Element {
  const [params, change] = useParams();
  return (
    <label class="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={params.search ?? ""}
        onInput={(e) => change({ search: e.currentTarget.value })}
      />
    </label>
  );
}

/** It writes the parameter of its name, and shows only when there is a choice. */
export function Filter({ name, all, options }: { name: string; all: string; options: string[] }): JSX.Element | null {
  const [params, change] = useParams();
  const chosen = params[name] === "*" ? "" : (params[name] ?? "");
  if (options.length < 2 && !chosen) return null;
  return (
    <select aria-label={name} value={chosen} onChange={(e) => change({ [name]: e.currentTarget.value })}>
      <option value="">{all}</option>
      {[...new Set([...options, chosen])].map((option) => option && <option key={option}>{option}</option>)}
    </select>
  );
}

/** Whether a value passes a Filter. */
export const passes = (chosen: string | undefined, value: string): boolean => !chosen || chosen === "*" || chosen === value;

export function NoMatch(): JSX.Element {
  return (
    <Empty icon={SearchX} title="Nothing matches">
      Try fewer words, or <a href={location.pathname}>clear the filters</a>.
    </Empty>
  );
}

interface ListingProps<T> extends Omit<TableProps<T>, "rows"> {
  title?: string;
  query: Query<T[] | null>;
  /** With it, the card has a search box, which looks at this text of a row. */
  text?: (row: T) => string;
}

/** A card with the table of a query's rows. */
export function Listing<T>({ title, query, text, empty, ...table }: ListingProps<T>): JSX.Element {
  const [{ search = "" }] = useParams();
  return (
    <Card title={title} aside={text && (query.data?.length || search) ? <SearchBox label="Search" /> : undefined}>
      <Loaded query={query}>
        {(all) => (
          <Table
            {...table}
            rows={(all ?? []).filter((row) => !text || found(search, text(row)))}
            empty={all?.length ? <NoMatch /> : empty}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Choice({
  label,
  options,
  value,
  onChange,
}: {
  label: string;
  options: string[];
  value: string;
  onChange: (v: string) => void;
}): JSX.Element {
  return (
    <div class="choice" role="group" aria-label={label}>
      {options.map((option) => (
        <button type="button" key={option} aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}
