// Forms and their fields. They keep the bytes that were not touched, guard what is not saved, and take the focus.
import { Plus, X } from "lucide-preact";
import type { ComponentChildren, JSX, TextareaHTMLAttributes } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { announce } from "../api/live";
import { asTyped, retype } from "../lib/text";
import { leave, useUnsaved } from "../lib/unsaved";
import type { Parent } from "./basics";
import { Button } from "./button";
import { Refusal } from "./refusal";

export const focusPage = (): void => document.querySelector("main")?.focus({ preventScroll: true });

interface Props extends Parent {
  label: string;
  /** After it has thrown Overtaken, it may be given the index to save over. */
  submit: (over?: number) => Promise<void>;
  /** With it, the form is an edit: it takes the focus, has a Cancel button, and is guarded once it is changed. */
  cancel?: () => void;
  changed?: boolean;
}

/** A form in a page. If it fails, it shows why and keeps what was typed. */
export function Form({ label, submit, cancel, changed = false, children }: Props): JSX.Element {
  const form = useRef<HTMLFormElement>(null);
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: unknown }>({});
  const isEdit = cancel !== undefined;
  useUnsaved(changed && "What you typed is not saved, and will be lost.");
  useLayoutEffect(() => {
    if (!isEdit) return;
    form.current?.querySelector<HTMLElement>("input, textarea")?.focus();
    return focusPage;
  }, [isEdit]);
  function send(over?: number): void {
    if (busy) return;
    setState({ busy: true });
    void submit(over)
      .then(
        () => setState({}),
        (failure: unknown) => setState({ error: failure }),
      )
      .then(() => announce());
  }
  return (
    <form ref={form} class="padded stack" onSubmit={(e) => (e.preventDefault(), send())}>
      {children}
      {!!error && <Refusal error={error} saveOver={send} />}
      <div class="row">
        <button type="submit" class={busy ? "button primary off" : "button primary"} aria-disabled={busy}>
          {label}
        </button>
        {cancel && <Button label="Cancel" onClick={() => leave(cancel)} />}
      </div>
    </form>
  );
}

export function Field({ label, hint, children }: Parent & { label: string; hint?: ComponentChildren }): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

export function Tick({ name, value, ticked, children }: Parent & { name: string; value?: string; ticked?: boolean }): JSX.Element {
  return (
    <label class="tick">
      <input type="checkbox" name={name} value={value ?? "on"} defaultChecked={ticked} />
      {children}
    </label>
  );
}

/** A box for each name, for a dialog. */
export function Ticks({
  label,
  name,
  options,
  ticked = [],
}: {
  label: string;
  name: string;
  options: string[];
  ticked?: string[];
}): JSX.Element {
  return (
    <fieldset class="field">
      <legend>{label}</legend>
      {[...new Set([...options, ...ticked])].map((option) => (
        <Tick key={option} name={name} value={option} ticked={ticked.includes(option)}>
          {option}
        </Tick>
      ))}
      {options.length + ticked.length === 0 && <small>There are none yet.</small>}
    </fieldset>
  );
}

interface TextProps extends Omit<TextareaHTMLAttributes, "value" | "onChange" | "rows"> {
  value: string;
  onChange: (value: string) => void;
  rows?: number;
}

/** It is as high as its text, up to a screen. */
export function TextArea({ value, onChange, rows = 1, ...rest }: TextProps): JSX.Element {
  const typed = asTyped(value);
  const lines = typed.split("\n", 24).reduce((count, line) => count + Math.ceil((line.length + 1) / 80), 0);
  return (
    <textarea
      {...rest}
      rows={Math.max(rows, Math.min(24, lines))}
      spellcheck={false}
      value={typed}
      onInput={(e) => onChange(retype(value, e.currentTarget.value))}
    />
  );
}

export type Item = [key: string, value: string];

/** Keys and their values. The focus goes to an item that is added, and stays in the form when one is removed. */
export function Items({ items, onChange, masked }: { items: Item[]; onChange: (items: Item[]) => void; masked?: boolean }): JSX.Element {
  const list = useRef<HTMLDivElement>(null);
  const before = useRef(items.length);
  useLayoutEffect(() => {
    const grown = items.length - before.current;
    before.current = items.length;
    if (grown !== 0) [...(list.current?.querySelectorAll<HTMLElement>(grown > 0 ? "input" : "button") ?? [])].at(-1)?.focus();
  }, [items.length]);
  return (
    <div ref={list} class="stack tight">
      {items.map(([key, value], i) => (
        <div key={i} class="item">
          <input
            class="mono"
            aria-label="Key"
            placeholder="key"
            required
            value={key}
            onInput={(e) => onChange(items.with(i, [e.currentTarget.value, value]))}
          />
          <TextArea
            class={masked ? "masked" : ""}
            aria-label="Value"
            placeholder="value"
            value={value}
            onChange={(typed) => onChange(items.with(i, [key, typed]))}
          />
          <button type="button" class="button plain" aria-label="Remove this item" onClick={() => onChange(items.toSpliced(i, 1))}>
            <X />
          </button>
        </div>
      ))}
      <div>
        <Button label="Add an item" icon={Plus} onClick={() => onChange([...items, ["", ""]])} />
      </div>
    </div>
  );
}
