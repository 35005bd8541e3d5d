// Buttons that change the cluster. What one will do is fixed when it is pressed, whatever then becomes of the page.
import { signal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, isConflict, messageOf } from "../api/client";
import { announce } from "../api/live";
import { plainly } from "../lib/refusals";
import { retype } from "../lib/text";
import { leave, leaving, useUnsaved } from "../lib/unsaved";
import { Notice, type Parent } from "./basics";
import { Button, isRepeat, tell, type ButtonProps } from "./button";
import { Refusal } from "./refusal";

interface ModalProps extends Parent {
  label: string;
  kind?: string;
  onClose: () => void;
  /** Whether Escape is to ask first, since it would lose what was typed. */
  holds?: boolean;
}

export function Modal({ label, kind = "", onClose, holds, children }: ModalProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close(); // gives the focus back
  }, []);
  return (
    <dialog
      ref={dialog}
      class={kind}
      aria-label={label}
      onCancel={(e) => holds && (e.preventDefault(), leave(onClose))}
      // The event of a removed dialog comes late, and would close the next one.
      onClose={(e) => e.currentTarget.isConnected && onClose()}
      onMouseDown={(e) => kind === "jump" && e.target === dialog.current && onClose()}
    >
      {children}
    </dialog>
  );
}

/** Gives the text of a field in the dialog. A ticked box has "on". */
export type Fields = (name: string) => string;

export interface Attempt {
  field: Fields;
  /** The values of the ticked boxes of one name, or of all its fields. */
  ticked: (name: string) => string[];
  progress: (text: string) => void;
  /** After it has thrown Overtaken, the index that the user chose to save over. */
  over?: number;
  /** It is aborted when the dialog closes, and so are the requests of put and remove. */
  signal: AbortSignal;
  put: <T>(path: string, body?: unknown) => Promise<T>;
  remove: <T>(path: string) => Promise<T>;
}

interface ActionProps extends ButtonProps, Parent {
  /** With a question, a dialog asks it and shows the children. */
  question?: string;
  /** The label of the dialog's button, if it is not that of the one that opens it. */
  answer?: string;
  /** Shows what would happen, with the fields as they are. */
  preview?: (field: Fields) => ComponentChildren;
  /** Returns what to tell the user. Its requests name the index of what the user saw, so that the servers refuse them after a change. */
  run: (attempt: Attempt) => Promise<string>;
}

function fieldsOf(form: HTMLFormElement | null): Fields {
  return (name) => {
    const element = form?.elements.namedItem(name);
    if (!form || !element) return "";
    const typed = (new FormData(form).get(name) as string | null) ?? "";
    if (element instanceof HTMLTextAreaElement) return retype(element.defaultValue, typed);
    // A field of one line drops the line breaks of a value that it is given.
    const given = element instanceof HTMLInputElement && element.type === "text" ? element.defaultValue : typed;
    return given.replace(/[\r\n]/g, "") === typed ? given : typed;
  };
}

function attemptOf(form: HTMLFormElement | null, signal: AbortSignal, progress: (text: string) => void): Attempt {
  return {
    field: fieldsOf(form),
    ticked: (name) => (form ? (new FormData(form).getAll(name) as string[]) : []),
    progress,
    signal,
    put: (path, body = {}) => get(path, { method: "PUT", body, signal }),
    remove: (path) => get(path, { method: "DELETE", signal }),
  };
}

/** The open question. It belongs to no page, so it stays as it is when its button changes or goes. */
const asked = signal<ActionProps | undefined>(undefined);

export function closeDialogs(): void {
  asked.value = leaving.value = undefined;
}

function Question({ action }: { action: ActionProps }): JSX.Element {
  const { question = "", label, answer = label, kind, run, preview, children } = action;
  const form = useRef<HTMLFormElement>(null);
  const [state, setState] = useState<{ busy?: boolean; progress?: string; error?: unknown; outdated?: boolean }>({});
  const [typed, setTyped] = useState<{ field: Fields; inText?: boolean }>();
  const [closed] = useState(() => new AbortController());
  const close = (): unknown => asked.peek() === action && (asked.value = undefined);
  useUnsaved(!!typed?.inText && "What you typed is not saved.");
  useLayoutEffect(() => {
    setTyped({ field: fieldsOf(form.current) });
    return () => closed.abort();
  }, [closed]);

  async function submit(over?: number): Promise<void> {
    if (state.busy || (state.outdated && over === undefined)) return;
    setState({ busy: true });
    try {
      const attempt = attemptOf(form.current, closed.signal, (progress) => setState({ busy: true, progress }));
      tell(await run({ ...attempt, over }));
      close();
    } catch (error) {
      if (closed.signal.aborted) tell("Cancelled, but the request was sent, and may still take effect: see the page.", "bad");
      setState({ error, outdated: isConflict(error) });
    }
    announce();
  }

  return (
    <Modal label={question} kind={preview && "wide"} onClose={close} holds={typed?.inText}>
      <form
        ref={form}
        onInput={(e) =>
          setTyped({
            field: fieldsOf(form.current),
            inText: typed?.inText || (e.target as Element).matches("textarea, input:not([type]), .fields input"),
          })
        }
        onSubmit={(e) => {
          e.preventDefault();
          void submit();
        }}
      >
        <h2>{question}</h2>
        {children}
        {preview && (
          <div class="preview" role="group" aria-label="What would happen" tabIndex={0}>
            {typed && preview(typed.field)}
          </div>
        )}
        {state.progress && <Notice tone="busy">{state.progress}</Notice>}
        {!!state.error && (
          <Refusal
            error={state.error}
            advice={state.outdated ? " Close this to see it as it is now." : ""}
            saveOver={(index) => void (form.current?.reportValidity() && submit(index))}
          />
        )}
        <footer>
          <Button label={state.outdated ? "Close" : "Cancel"} onClick={close} />
          <button
            type="submit"
            class={`button primary ${kind === "danger" ? "danger" : ""} ${state.busy || state.outdated ? "off" : ""}`}
            aria-disabled={state.busy || state.outdated}
            onClick={(e) => isRepeat(e) && e.preventDefault()}
          >
            {answer}
          </button>
        </footer>
      </form>
    </Modal>
  );
}

function Leaving({ loss, go }: { loss: string; go: () => void }): JSX.Element {
  const stay = (): void => (leaving.value = undefined);
  return (
    <Modal label="Leave?" onClose={stay}>
      <form>
        <h2>Leave?</h2>
        <p>{loss}</p>
        <footer>
          <Button label="Stay" kind="primary" onClick={stay} />
          <Button label="Leave" kind="danger" onClick={() => (closeDialogs(), go())} />
        </footer>
      </form>
    </Modal>
  );
}

export function Dialogs(): JSX.Element {
  return (
    <>
      {asked.value && <Question key={asked.value} action={asked.value} />}
      {leaving.value && <Leaving {...leaving.value} />}
    </>
  );
}

export function Action(props: ActionProps): JSX.Element {
  const [busy, setBusy] = useState(false);
  async function runAtOnce(): Promise<void> {
    setBusy(true);
    try {
      tell(await props.run(attemptOf(null, AbortSignal.timeout(30_000), tell)));
    } catch (error) {
      tell(plainly(messageOf(error)), "bad");
    }
    setBusy(false);
    announce();
  }
  const press = (): void => void (props.question ? (asked.value = props) : runAtOnce());
  return <Button label={props.label} icon={props.icon} kind={props.kind} denied={props.denied} busy={busy} onClick={press} />;
}
