// The small pieces that every page is made of.
import { signal } from "@preact/signals";
import { ChevronRight, CircleAlert, Lock, SearchX, type LucideIcon } from "lucide-preact";
import { Fragment, type ComponentChildren, type JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { ApiError } from "../api/client";
import type { Query } from "../api/query";
import { milliseconds, percent, plural, sentence, span, toTheSecond } from "../lib/format";
import { to } from "../lib/links";
import { toneOf, type Tone } from "../lib/state";

export interface Parent {
  children?: ComponentChildren;
}

export type Crumb = [label: string, href: string];

export function Crumbs({ trail, label = "Path" }: { trail: Crumb[]; label?: string }): JSX.Element {
  return (
    <nav class="crumbs" aria-label={label}>
      {trail.map(([label, href]) => (
        <Fragment key={href}>
          <a href={href}>{label}</a>
          <ChevronRight />
        </Fragment>
      ))}
    </nav>
  );
}

interface PageProps extends Parent {
  title: string;
  trail?: Crumb[];
  status?: ComponentChildren;
  summary?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Page({ title, trail, status, summary, actions, children }: PageProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Caravan`;
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div>
          {trail && <Crumbs trail={trail} />}
          <div class="row">
            <h1>{title}</h1>
            {status}
          </div>
          {summary && <p class="muted">{summary}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </>
  );
}

export function Tabs({
  tabs,
  current,
  href,
}: {
  tabs: [id: string, label: string][];
  current: string;
  href: (id: string) => string;
}): JSX.Element {
  return (
    <nav class="tabs" aria-label="Views">
      {tabs.map(([id, label]) => (
        <a key={id} href={href(id)} aria-current={id === current ? "page" : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}

interface CardProps extends Parent {
  title?: ComponentChildren;
  aside?: ComponentChildren;
  tone?: Tone;
  /** Whether the content needs a margin of its own. */
  padded?: boolean;
}

export function Card({ title, aside, tone, padded, children }: CardProps): JSX.Element {
  return (
    <section class={tone ? `card toned ${tone}` : "card"}>
      {(title ?? aside) && (
        <header>
          {title && <h2>{title}</h2>}
          {aside && <div class={title ? "row" : "row grow"}>{aside}</div>}
        </header>
      )}
      {padded ? <div class="padded">{children}</div> : children}
    </section>
  );
}

export function Badge({ status, tone = toneOf(status) }: { status: string; tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone} ${status === "unknown" ? "unknown" : ""}`}>{sentence(status)}</span>;
}

export function Tags({ tags }: { tags: string[] | null }): JSX.Element {
  return (
    <span class="tags">
      {tags?.map((tag, i) => (
        <span class="tag" key={i} title={tag}>
          {tag}
        </span>
      ))}
    </span>
  );
}

export function Empty({
  icon: Icon,
  title,
  tone = "quiet",
  children,
}: Parent & { icon: LucideIcon; title: string; tone?: Tone }): JSX.Element {
  return (
    <div class={`empty ${tone}`}>
      <Icon />
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Notice({ tone = "bad", children }: Parent & { tone?: Tone }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <CircleAlert />
      <div class="grow">{children}</div>
    </div>
  );
}

export function Denied({ reason }: { reason: string }): JSX.Element {
  return (
    <Empty icon={Lock} title="Not open to you">
      {reason} <a href={to.signIn}>Sign in with another token</a>.
    </Empty>
  );
}

function missing(message: string): string {
  const kind = /^(?:ACL )?(\w+) not found$/.exec(message)?.[1]?.replace(/^alloc$/, "allocation");
  if (/no such file/.test(message)) return "There is no such file.";
  return kind ? `There is no such ${kind}.` : sentence(message).replace(/\.?$/, ".");
}

function Failure({ error }: { error: ApiError }): JSX.Element {
  if (error.status === 403) return <Denied reason={error.message.replace(/\.?$/, ".")} />;
  return error.status === 404 ? (
    <Empty icon={SearchX} title="Not found">
      {missing(error.message)} It may have been removed, or be in another namespace or region. Press <kbd>/</kbd> to search.
    </Empty>
  ) : (
    <Empty icon={CircleAlert} title="This could not be read" tone="bad">
      {sentence(error.message).replace(/\.?$/, ".")} {error.status !== 400 && "Trying again…"}
    </Empty>
  );
}

export function Skeleton(): JSX.Element {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** Shows a query's answer, or why there is none. */
export function Loaded<T>({
  query: { data, error },
  children,
}: {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  if (data === undefined) return error ? <Failure error={error} /> : <Skeleton />;
  return (
    <>
      {error && error.status !== 0 && <Notice tone="warn">This may be out of date: {error.message}</Notice>}
      {children(data)}
    </>
  );
}

/** A list of names and values. A row with no value is left out. */
export function Facts({ facts, literal }: { facts: [string, ComponentChildren][]; literal?: boolean }): JSX.Element {
  return (
    <dl class={literal ? "facts mono" : "facts"}>
      {facts
        .filter(([, value]) => literal || value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** A bar of parts. What the parts leave of the total stays empty. */
export function Bar({ parts, total, label }: { parts: [Tone | "accent", number][]; total: number; label: string }): JSX.Element {
  return (
    <div class="bar" role="img" aria-label={label} title={label}>
      {parts.map(([tone, value], i) => value > 0 && <i key={i} class={tone} style={{ width: `${percent(value, total)}%` }} />)}
    </div>
  );
}

export function Meter({ used, total, unit }: { used: number; total: number; unit: (n: number) => string }): JSX.Element {
  const share = percent(used, total);
  return <Bar parts={[[share >= 90 ? "warn" : "accent", used]]} total={total} label={`${unit(used)} of ${unit(total)}`} />;
}

/** A meter for a table, with its figures. */
export function Share({ used, total, unit }: { used: number; total: number; unit: (n: number) => string }): JSX.Element {
  return (
    <div class="inline-bar">
      <Meter used={used} total={total} unit={unit} />
      {unit(used)} of {unit(total)}
    </div>
  );
}

const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), 5000);

export function Time({ at }: { at: number | string }): JSX.Element {
  const time = milliseconds(at);
  if (!(time > 0)) return <span class="muted">never</span>;
  const age = Math.max(now.value, Date.now()) - time;
  return (
    <time dateTime={new Date(time).toISOString()} title={new Date(time).toLocaleString()}>
      {Math.abs(age) < 5000 ? "just now" : age > 0 ? `${span(age)} ago` : `in ${span(age)}`}
    </time>
  );
}

export interface Moment {
  at: number | string;
  /** These two are for filters: what sort of event it is, and the names of what it concerns. */
  kind?: string;
  about?: string;
  tone: Tone;
  title: string;
  text?: string;
  source?: ComponentChildren;
}

/** Shows the rest of a list that was cut short. */
export function More({ count, noun, onClick }: { count: number; noun: string; onClick: () => void }): JSX.Element {
  return (
    <button type="button" class="link" onClick={onClick}>
      {plural(count, noun)}
    </button>
  );
}

/** What a program wrote, whole. A long text scrolls. */
export const Output = ({ text }: { text: string }): JSX.Element => (
  <pre class="output" tabIndex={0}>
    {text}
  </pre>
);

const mostMoments = 200;

/** The latest first. */
export function Timeline({ moments }: { moments: Moment[] }): JSX.Element {
  const [most, setMost] = useState(mostMoments);
  const shown = moments.toReversed().sort((a, b) => milliseconds(b.at) - milliseconds(a.at));
  return (
    <ol class="timeline">
      {shown.slice(0, most).map((moment, i) => (
        <li key={i} class={moment.tone}>
          <div>
            <strong>{moment.title}</strong> {moment.source}
            {moment.text && <p>{moment.text}</p>}
          </div>
          <span class="when">
            <Time at={moment.at} />
            <small>{toTheSecond(milliseconds(moment.at))}</small>
          </span>
        </li>
      ))}
      {shown.length > most && (
        <li class="quiet">
          <More count={shown.length - most} noun="earlier event" onClick={() => setMost(most + mostMoments)} />
        </li>
      )}
    </ol>
  );
}
