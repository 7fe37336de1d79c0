// Moves a body with the mouse. While the session plays, the body is given the velocity that takes it to the pointer, so
// it still collides, and can be thrown. Otherwise it is put there.
import { Plane, Raycaster, Vector2, Vector3 } from "three";
import type { Session } from "../../gen/orrery/v1/service_pb";
import { type Api, attempt } from "../api";
import { sleep } from "../dom";
import type { SceneGraph } from "./scene_graph";
import type { Viewport } from "./viewport";

export class Drag {
  isPlaying = false;
  private ray = new Raycaster();
  private plane = new Plane();
  private target?: Vector3;

  constructor(
    private api: Api,
    private session: Session,
    private viewport: Viewport,
    private sceneGraph: SceneGraph,
  ) {
    const { canvas } = viewport;
    // Before the orbit controls see it.
    canvas.addEventListener("pointerdown", (event) => this.grab(event), { capture: true });
    canvas.addEventListener(
      "pointermove",
      (event) => this.target && this.aim(event).ray.intersectPlane(this.plane, this.target),
    );
    canvas.addEventListener("lostpointercapture", () => {
      this.target = undefined;
      canvas.style.cursor = "";
    });
  }

  private aim({ offsetX, offsetY }: PointerEvent): Raycaster {
    const { canvas, camera } = this.viewport;
    this.ray.setFromCamera(
      new Vector2((2 * offsetX) / canvas.clientWidth - 1, 1 - (2 * offsetY) / canvas.clientHeight),
      camera,
    );
    return this.ray;
  }

  private grab(event: PointerEvent): void {
    const { canvas, camera, world } = this.viewport,
      { bodies } = this.sceneGraph;
    const grip = event.button === 0 && !this.target ? bodies?.pick(this.aim(event)) : undefined;
    const position = grip && bodies?.positionOf(grip.name);
    if (!grip || !position) return;
    event.stopImmediatePropagation();
    canvas.setPointerCapture(event.pointerId);
    canvas.style.cursor = "grabbing";
    this.viewport.isHeld = true;
    this.plane.setFromNormalAndCoplanarPoint(camera.getWorldDirection(new Vector3()), grip.point);
    const target = (this.target = grip.point.clone());
    void attempt(() => this.pull(grip.name, target, position.sub(world.worldToLocal(grip.point))))();
  }

  private async pull(body: string, target: Vector3, offset: Vector3): Promise<void> {
    const { id: sessionId, dt } = this.session,
      last = target.clone();
    let lag = dt,
      before: number | undefined;
    for (let isHeld = true; isHeld; await sleep(0.016)) {
      isHeld = this.target === target;
      const goal = this.viewport.world.worldToLocal(target.clone()).add(offset);
      const position = this.sceneGraph.bodies?.positionOf(body);
      if (!position || (!this.isPlaying && target.equals(last))) continue;
      last.copy(target);
      const value = this.isPlaying
        ? {
            body,
            velocity: goal
              .sub(position)
              .divideScalar(Math.max(0.1, 4 * lag))
              .toArray(),
          }
        : { body, position: goal.toArray(), velocity: [0, 0, 0] };
      const { frame } = await this.api.step({ sessionId, commands: [{ kind: { case: "setBody", value } }] });
      lag = Math.max(0.9 * lag, dt, (frame?.time ?? 0) - (before ?? frame?.time ?? 0));
      before = frame?.time;
    }
  }
}
