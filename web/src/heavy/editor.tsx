// CodeMirror, with enough of HCL's grammar to colour and indent it.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, indentOnInput, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { EditorState, type Text } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { CheckedFile, PlacedProblem } from "../api/types";
import { styleNonce } from "../lib/theme";
import { keyHelp } from "./keys";

const hcl = StreamLanguage.define<{ depth: number; heredoc: string; inComment: boolean }>({
  startState: () => ({ depth: 0, heredoc: "", inComment: false }),
  token(stream, state) {
    if (state.heredoc) {
      if (stream.string.trim() === state.heredoc) state.heredoc = "";
      stream.skipToEnd();
      return "string";
    }
    if (state.inComment || stream.match("/*")) {
      state.inComment = !stream.match(/^.*?\*\//);
      if (state.inComment) stream.skipToEnd();
      return "comment";
    }
    if (stream.eatSpace()) return null;
    if (stream.match(/^(#|\/\/).*/)) return "comment";
    if (stream.match(/^<<-?\w+$/)) {
      state.heredoc = stream.current().replace(/^<<-?/, "");
      return "string";
    }
    if (stream.match(/^[\w.-]+(?=:(\s|$))/)) return "keyword"; // of a Compose file
    if (stream.match(/^"([^"\\]|\\.)*"(?=\s*:)/) || stream.match(/^[\w.-]+(?=\s*=[^=])/)) return "propertyName";
    if (stream.match(/^"([^"\\]|\\.)*"?/)) return "string";
    if (stream.match(/^(-?\d[\d.]*|true|false|null)\b/)) return "number";
    if (stream.match(/^[\w-]+(?=\s*[{"])/)) return "keyword";
    if (stream.match(/^[\w-]+/)) return null;
    const mark = stream.next() ?? "";
    state.depth += "{[(".includes(mark) ? 1 : "}])".includes(mark) ? -1 : 0;
    return null;
  },
  indent: (state, after, context) => (state.heredoc ? null : Math.max(0, state.depth - Number(/^[}\])]/.test(after))) * context.unit),
  languageData: { commentTokens: { line: "#" }, indentOnInput: /^\s*[}\]]$/ },
});

const colours = HighlightStyle.define([
  { tag: tags.keyword, class: "syntax-block" },
  { tag: tags.string, class: "syntax-string" },
  { tag: tags.number, class: "syntax-number" },
  { tag: tags.comment, class: "muted" },
]);

/** Left to itself, Chromium replaces a selection with an inline style, which the policy forbids. */
const replaceSelections = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

function mark(text: Text, problems: PlacedProblem[], severity: Diagnostic["severity"]): Diagnostic[] {
  return problems
    .filter(({ Line }) => Line >= 1 && Line <= text.lines)
    .map(({ Line, Column, Message }) => {
      const line = text.line(Line);
      const from = Math.min(line.to, line.from + (Column > 0 ? Column - 1 : Math.max(0, line.text.search(/\S/))));
      return { from, to: line.to, severity, message: Message };
    });
}

interface Props {
  /** What the editor starts with. From then on it owns the text. */
  text: string;
  checked?: CheckedFile;
  /** Without it, the text can only be read. */
  onChange?: (text: string) => void;
}

export function Editor(props: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useRef(props);
  latest.current = props;

  useEffect(() => {
    const editing = [
      history(),
      keymap.of([...defaultKeymap, ...historyKeymap]),
      indentOnInput(),
      highlightActiveLine(),
      lintGutter(),
      replaceSelections,
      EditorView.updateListener.of((update) => update.docChanged && latest.current.onChange?.(update.state.doc.toString())),
    ];
    const editor = new EditorView({
      parent: frame.current ?? undefined,
      doc: latest.current.text,
      extensions: [
        EditorView.cspNonce.of(styleNonce),
        EditorView.contentAttributes.of({ "aria-label": "Job file", tabindex: "0" }),
        latest.current.onChange ? editing : EditorState.readOnly.of(true),
        lineNumbers(),
        bracketMatching(),
        keyHelp,
        hcl,
        syntaxHighlighting(colours),
      ],
    });
    view.current = editor;
    if (latest.current.onChange) editor.focus();
    return () => editor.destroy();
  }, []);

  const { checked } = props;
  useEffect(() => {
    if (!view.current || !checked) return;
    const { state } = view.current;
    view.current.dispatch(
      setDiagnostics(state, [...mark(state.doc, checked.Errors, "error"), ...mark(state.doc, checked.Warnings, "warning")]),
    );
  }, [checked]);

  return <div ref={frame} class="editor" />;
}
