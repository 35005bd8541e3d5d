// Completes and explains the keys of a job file, from the same reference as "caravan job explain".
import {
  autocompletion,
  snippetCompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
} from "@codemirror/autocomplete";
import type { EditorState, Extension } from "@codemirror/state";
import { hoverTooltip } from "@codemirror/view";
import { get } from "../api/client";
import { blocksAt } from "../lib/hcl";

interface Key {
  Name: string;
  Type: string;
  Labelled?: boolean;
  Default?: string;
  OnChange?: string;
  Sentence: string;
  Keys?: Key[];
}

let reference: Promise<{ Job: Key; Drivers: Key } | undefined> | undefined;

/** The keys that may stand at a place in the file. */
async function keysAt(state: EditorState, at: number): Promise<Key[]> {
  reference ??= get<{ Job: Key; Drivers: Key }>("jobs/keys?stale").catch(() => (reference = undefined));
  const [known, text] = [await reference, state.doc.toString()];
  const blocks = blocksAt(text, at);
  if (!known || !blocks) return [];
  let keys = [known.Job];
  for (const [i, { type }] of blocks.entries()) {
    const task = blocks[i - 1];
    const driver = type === "config" && task?.type === "task" ? /\bdriver\s*=\s*"([\w-]+)"/.exec(text.slice(task.start))?.[1] : undefined;
    keys = (driver ? known.Drivers.Keys : keys)?.find((key) => key.Name === (driver ?? type))?.Keys ?? [];
  }
  return keys;
}

function explain({ Name, Type, Default, OnChange, Sentence }: Key): HTMLElement {
  const element = Object.assign(document.createElement("div"), { className: "explanation" });
  const text = [
    `\`${Name}\` (${Type})\n${Sentence}`,
    Default && `Default: ${Default}`,
    OnChange && `After a change, allocations are ${OnChange}.`,
  ];
  const parts = text.filter(Boolean).join("\n").split("`");
  element.append(...parts.map((part, i) => (i % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part)));
  return element;
}

function completionOf(key: Key): Completion {
  const value = ["string", "duration"].includes(key.Type) ? '"${}"' : key.Type.startsWith("list") ? "[${}]" : "${}";
  const isBlock = key.Type === "block" || key.Type.startsWith("map");
  const template = isBlock ? `${key.Name} ${key.Labelled ? '"${name}" ' : ""}{\n\t\${}\n}` : `${key.Name} = ${value}`;
  return snippetCompletion(template, { label: key.Name, detail: key.Type, info: () => explain(key) });
}

async function complete({ state, pos, explicit }: CompletionContext): Promise<CompletionResult | null> {
  const line = state.doc.lineAt(pos);
  const word = /(?:^|\{)\s*(\w*)$/.exec(line.text.slice(0, pos - line.from))?.[1];
  if (word === undefined || (!word && !explicit)) return null;
  return { from: pos - word.length, options: (await keysAt(state, pos)).map(completionOf), validFor: /^\w*$/ };
}

const explainOnHover = hoverTooltip(async ({ state }, pos) => {
  const word = state.wordAt(pos);
  if (!word || !/^\s*[={"]/.test(state.sliceDoc(word.to, word.to + 80))) return null;
  const key = (await keysAt(state, word.from)).find(({ Name }) => Name === state.sliceDoc(word.from, word.to));
  return key ? { pos: word.from, end: word.to, above: true, create: () => ({ dom: explain(key) }) } : null;
});

export const keyHelp: Extension = [autocompletion({ override: [complete], icons: false }), explainOnHover];
