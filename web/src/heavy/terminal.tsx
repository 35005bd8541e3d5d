// xterm.js, on the exec websocket.
import { FitAddon } from "@xterm/addon-fit";
import { Terminal as XTerm } from "@xterm/xterm";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { secret } from "../api/client";
import { inRegion } from "../api/region";
import { socketAddress } from "../api/socket";
import { fromBase64, toBase64 } from "../lib/bytes";
import { colour, styleNonce } from "../lib/theme";

/**
 * xterm.js writes style sheets and style attributes, takes no nonce, and passes over its documentOverride for some.
 * While a terminal is open this makes the document's elements, which then do both in ways that the policy allows.
 */
function createCompliantElement(tag: string): HTMLElement {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag.toLowerCase());
  if (tag === "style") element.nonce = styleNonce;
  if (tag === "span") {
    element.setAttribute = (name, value) => {
      if (name === "style") element.style.cssText = value;
      else Element.prototype.setAttribute.call(element, name, value);
    };
  }
  return element;
}

interface Frame {
  stdout?: { data?: string };
  stderr?: { data?: string };
  result?: { exit_code?: number };
}

interface Props {
  /** The API's path of a command or an action, with its query. */
  path: string;
  /** It is told how the session ended. */
  onEnd: (how: string) => void;
}

function connect(terminal: XTerm, { path, onEnd }: Props): () => void {
  const socket = new WebSocket(socketAddress(inRegion(`${path}&tty=true&ws_handshake=true`)));
  const early: object[] = [{ version: 1, auth_token: secret.peek() }, { tty_size: { width: terminal.cols, height: terminal.rows } }];
  const send = (frame: object): void => {
    if (socket.readyState === WebSocket.CONNECTING) early.push(frame);
    else if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
  };
  let ending = "";
  socket.onopen = () => early.splice(0).forEach(send);
  socket.onmessage = ({ data }: MessageEvent<string>) => {
    const { stdout, stderr, result } = JSON.parse(data) as Frame;
    terminal.write(fromBase64(stdout?.data ?? stderr?.data ?? ""));
    if (result) ending = `The command ended with status ${result.exit_code ?? 0}.`;
  };
  socket.onclose = ({ reason }) => onEnd(ending || reason || "The connection was lost.");
  terminal.onData((text) => send({ stdin: { data: toBase64(text) } }));
  terminal.onResize(({ cols, rows }) => send({ tty_size: { width: cols, height: rows } }));
  const heartbeat = setInterval(() => send({}), 10_000);
  return () => {
    clearInterval(heartbeat);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}

/** One session: it starts when shown, with the first props, and ends when taken away. */
export function Terminal(props: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const first = useRef(props);
  useEffect(() => {
    if (!frame.current) return;
    document.createElement = createCompliantElement;
    const terminal = new XTerm({
      fontFamily: colour("mono"),
      fontSize: 13,
      lineHeight: 1.2,
      scrollback: 5000,
      theme: { background: colour("screen"), foreground: colour("screen-text") },
    });
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    terminal.open(frame.current);
    fit.fit();
    terminal.focus();
    const resizes = new ResizeObserver(() => fit.fit());
    resizes.observe(frame.current);
    const disconnect = connect(terminal, first.current);
    return () => {
      disconnect();
      resizes.disconnect();
      terminal.dispose();
      Reflect.deleteProperty(document, "createElement");
    };
  }, []);
  return (
    <div class="screen terminal-frame">
      <div ref={frame} />
    </div>
  );
}
