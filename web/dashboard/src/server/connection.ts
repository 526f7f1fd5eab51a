import { fetchTicket } from "./api";
import { backOff } from "./back-off";
import { type Frame, readFrame } from "./frame";
import type { Status, TextMessage, ViewMessage } from "./protocol";
import { currentToken } from "./token";

export interface ConnectionListener {
  onStatus(status: Status): void;
  onFrame(frame: Frame): void;
  onError(cause: string): void;
  onLost(): void;
}

/** The WebSocket to the server. It reopens itself, and each opening starts with a status. */
export class Connection {
  private socket: WebSocket | undefined;
  private failures = 0;
  private sentView = "";

  constructor(private readonly listener: ConnectionListener) {
    void this.open();
  }

  /** Does nothing if the server has this view already or is away, so it may be called freely. */
  sendView(view: ViewMessage): void {
    const text = JSON.stringify(view);
    if (text === this.sentView || this.socket?.readyState !== WebSocket.OPEN) return;
    this.socket.send(text);
    this.sentView = text;
  }

  private async open(): Promise<void> {
    const url = new URL("live", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    // A WebSocket cannot be given a header, and does not tell why it was refused.
    const ticket = currentToken() || this.failures > 1 ? await fetchTicket() : "";
    if (ticket) url.searchParams.set("token", ticket);
    const socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    socket.onmessage = (event) => this.receive(event.data);
    socket.onclose = () => this.reopen();
    this.socket = socket;
  }

  private async reopen(): Promise<void> {
    this.sentView = "";
    this.listener.onLost();
    await backOff(this.failures++);
    await this.open();
  }

  private receive(data: string | ArrayBuffer): void {
    this.failures = 0;
    if (typeof data !== "string") {
      this.listener.onFrame(readFrame(data));
      return;
    }
    const message: TextMessage = JSON.parse(data);
    if (message.type === "status") this.listener.onStatus(message);
    else if (message.type === "error") this.listener.onError(message.error);
  }
}
