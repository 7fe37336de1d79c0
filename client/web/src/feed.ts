// Follows one session: its frames and its state, through lost connections and failures.
import { Code } from "@connectrpc/connect";
import { type Session, SessionState } from "../gen/orrery/v1/service_pb";
import { type Api, codeOf, isLost, LOST, messageOf } from "./api";
import { notify, sleep } from "./dom";
import { type Frame, join } from "./frames";

export interface Wish {
  arrays: string[];
  maxPoints: bigint;
}

export class Feed {
  private stream = new AbortController();
  private wish?: Wish;
  private trouble = "";
  private isFailed = false;
  onFrame: (frame: Frame) => void = () => {};
  onSession: (session: Session) => void = () => {};

  constructor(
    private api: Api,
    private sessionId: string,
    private signal: AbortSignal,
  ) {
    signal.addEventListener("abort", () => this.stream.abort());
    // A browser opens six connections to a server, for all its tabs together.
    document.addEventListener("visibilitychange", () => this.stream.abort(), { signal });
  }

  async start(): Promise<void> {
    void this.watch();
    while (!this.signal.aborted) {
      await this.refresh();
      await sleep(1);
    }
  }

  ask(wish: Wish): void {
    this.wish = wish;
    this.stream.abort();
  }

  async refresh(): Promise<void> {
    try {
      const { session } = await this.api.getSession(
        { sessionId: this.sessionId },
        { signal: this.signal, timeoutMs: 10_000 },
      );
      if (!session) return;
      this.isFailed = session.state === SessionState.FAILED;
      if (this.isFailed || !this.stream.signal.aborted) this.report(session.failure);
      this.onSession(session);
    } catch (error) {
      this.fail(error);
    }
  }

  private report(trouble: string): void {
    if (trouble !== this.trouble && !this.signal.aborted) notify((this.trouble = trouble));
  }

  private fail(error: unknown): void {
    this.stream.abort();
    const code = codeOf(error);
    if (code === Code.NotFound) this.report("This session no longer exists.");
    else if (code === Code.Unauthenticated)
      this.report("The session has ended, or this link is no longer valid.");
    else if (code !== Code.Canceled) this.report(isLost(error) ? LOST : messageOf(error));
  }

  private async watch(): Promise<void> {
    while (!this.signal.aborted) {
      if (!this.wish || document.hidden || this.isFailed) {
        await sleep(0.05);
        continue;
      }
      const { signal } = (this.stream = new AbortController());
      try {
        for await (const frame of join(
          this.api.watch({ sessionId: this.sessionId, ...this.wish }, { signal }),
        )) {
          if (signal.aborted) break;
          this.report("");
          this.onFrame(frame);
        }
      } catch (error) {
        if (signal.aborted) continue;
        this.fail(error);
      }
      await sleep(0.7);
    }
  }
}
