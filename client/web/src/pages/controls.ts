// The buttons that drive a session.
import { type Session, SessionState } from "../../gen/orrery/v1/service_pb";
import { type Api, attempt } from "../api";
import { choice, h, showDialog } from "../dom";

// Real time would be slower than this many steps a second if a step is long, as a planet's is.
const LEAST_RATE = 10,
  RATE = 30;

export class Controls {
  readonly elements: HTMLElement[];
  private toggle: HTMLButtonElement;
  private step: HTMLButtonElement;
  private speed: HTMLSelectElement;
  private isPlaying = false;
  private stepsLeft?: bigint;

  constructor(
    private api: Api,
    private session: Session,
    private refresh: () => Promise<void>,
  ) {
    const request = { sessionId: session.id };
    const button = (text: string, action: () => Promise<unknown>) =>
      h("button", { onclick: this.act(action) }, text);
    this.toggle = button("Play", () => (this.isPlaying ? api.pause(request) : this.play()));
    this.toggle.className = "main";
    this.step = button("Step", async () => {
      await api.pause(request);
      await api.step({ ...request, steps: 1n });
    });
    const speeds = [0.1, 0.25, 0.5, 1, 2, 4].map((factor): [string, string] => [
      String(factor),
      `${factor}×`,
    ]);
    this.speed = choice(
      "Speed",
      [...speeds, ["0", "flat out"]],
      this.act(async () => this.isPlaying && this.play(this.stepsLeft)),
    );
    this.speed.value = "1";
    const reset = button("Reset", async () => {
      const plays = this.isPlaying;
      const steps = this.stepsLeft === undefined ? undefined : session.sceneSteps;
      await api.resetSession(request);
      if (plays) await this.play(steps);
    });
    const fork = button(
      "Fork",
      async () => (location.hash = `session=${(await api.forkSession(request)).session?.id ?? ""}`),
    );
    const edit = h("a", { className: "button", href: `#edit&session=${session.id}` }, "Edit");
    this.elements = [
      this.toggle,
      this.step,
      reset,
      this.speed,
      fork,
      edit,
      button("Share", () => this.share()),
    ];
  }

  show({ state, step, playing }: Session): void {
    this.stepsLeft = playing?.untilStep === undefined ? undefined : playing.untilStep - step;
    this.isPlaying = state === SessionState.PLAYING;
    this.toggle.textContent = this.isPlaying ? "Pause" : "Play";
    this.toggle.disabled = this.step.disabled = state === SessionState.FAILED;
  }

  /** Plays for as many steps as the scene has. */
  playThrough(): void {
    void this.act(() => this.play(this.session.sceneSteps))();
  }

  private act(action: () => Promise<unknown>): () => Promise<void> {
    return attempt(async () => {
      await action();
      await this.refresh();
    });
  }

  private play(steps?: bigint): Promise<unknown> {
    const { id, dt } = this.session;
    return this.api.play({
      sessionId: id,
      steps,
      speed: Number(this.speed.value) * (dt * LEAST_RATE > 1 ? dt * RATE : 1),
    });
  }

  private async share(): Promise<void> {
    const link = h("input", { readOnly: true, ariaLabel: "Link" });
    const make = async (renew: boolean) => {
      const { watchToken } = await this.api.shareSession({ sessionId: this.session.id, renew });
      link.value = new URL(`#session=${this.session.id}&watch=${watchToken}`, location.href).href;
      link.select();
    };
    await make(false);
    showDialog(
      h(
        "p",
        {},
        "Anyone who has this link, and can reach the server, can watch this session. Renew ends the old link.",
      ),
      h(
        "form",
        { method: "dialog" },
        link,
        h("button", { type: "button", onclick: attempt(() => make(true)) }, "Renew"),
        h("button", {}, "Close"),
      ),
    );
    link.select();
  }
}
