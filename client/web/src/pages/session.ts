// One session, live: its picture, its plots and its controls.
import { type Session, SessionState } from "../../gen/orrery/v1/service_pb";
import type { Layout } from "../../gen/orrery/v1/layout_pb";
import type { Api } from "../api";
import { choice, h, notify, part } from "../dom";
import { Feed } from "../feed";
import { count, short } from "../format";
import type { Frame } from "../frames";
import { Plots } from "../plots";
import { colorChoices } from "../view/colors";
import { Drag } from "../view/drag";
import { Field } from "../view/field";
import { SceneGraph } from "../view/scene_graph";
import { Viewport } from "../view/viewport";
import { Controls } from "./controls";

const DETAILS = [30_000, 150_000, 500_000, 2_000_000];

interface Visit {
  id: string;
  plays: boolean;
  isGuest: boolean;
}

function openViewport(layout: Layout, signal: AbortSignal): Viewport | undefined {
  if (layout.groups.every((group) => group.drawing.case === undefined)) return undefined;
  try {
    return new Viewport(signal);
  } catch {
    notify("This browser has no WebGL 2, so there are only plots.", 8);
  }
}

// Gives what to do with each later description of the session.
function build(
  api: Api,
  visit: Visit,
  feed: Feed,
  session: Session,
  layout: Layout,
  signal: AbortSignal,
): (now: Session) => void {
  const controls = visit.isGuest ? undefined : new Controls(api, session, () => feed.refresh());
  const state = h("span", { className: "dim" }),
    clock = h("div", { className: "clock" });
  document.title = `${session.name || "Session"} · Orrery`;
  part("bar").append(
    h("h1", {}, session.name || session.id),
    state,
    h("span", { className: "spacer" }),
    ...(controls?.elements ?? []),
  );

  const viewport = openViewport(layout, signal);
  const sceneGraph = viewport && new SceneGraph(viewport, layout);
  const drag = viewport && sceneGraph && controls && new Drag(api, session, viewport, sceneGraph);
  const fields = viewport ? [] : Field.choices(layout),
    field = fields.length ? new Field(fields[0]) : undefined;
  const plots = new Plots(layout, signal),
    recovery = h("p", { className: "warning", role: "status", hidden: true }),
    aside = h("aside", {}, recovery),
    split = h("div", { className: "split" }, aside);
  const detail = choice(
    "Detail",
    DETAILS.map((points) => [String(points), `${count(points)} points`]),
    () => ask(),
  );
  detail.value = String(DETAILS[1]);
  const ask = () => {
    const arrays = [
      ...new Set([...(sceneGraph?.arrays() ?? (field ? [field.array] : [])), ...plots.arrays()]),
    ];
    feed.ask({ arrays: arrays.length ? arrays : ["none"], maxPoints: BigInt(detail.value) });
  };
  if (viewport && sceneGraph) {
    const colors = choice(
      "Colour",
      colorChoices(layout).map((name) => [name, name]),
      (name) => {
        sceneGraph.setColor(name);
        ask();
      },
    );
    colors.value = sceneGraph.color;
    const trails = h("input", {
      type: "checkbox",
      checked: sceneGraph.hasTrails,
      onchange: () => sceneGraph.setTrails(trails.checked),
    });
    aside.append(
      h("h2", {}, "View"),
      h("label", {}, "Colour by", colors),
      h("label", {}, "At most", detail),
      h("label", {}, trails, "Trails"),
    );
    const moves = drag && layout.groups.some((group) => group.drawing.case === "shapes");
    const hint = h(
      "div",
      { className: "hint" },
      `Drag to orbit${moves ? " or to move a body" : ""} · scroll to zoom · double-click to fit`,
    );
    split.prepend(h("section", { className: "stage" }, viewport.canvas, clock, sceneGraph.legend, hint));
  } else if (field) {
    const arrays = choice(
      "Colour",
      fields.map((name) => [name, name]),
      (name) => {
        field.choose(name);
        ask();
      },
    );
    aside.append(h("h2", {}, "View"), h("label", {}, "Colour by", arrays));
    split.prepend(h("section", { className: "stage" }, field.canvas, clock, field.legend));
  } else {
    aside.append(clock);
  }
  aside.append(plots.element);
  part("page").append(split);

  // Frames may come faster than they are drawn, and then the newest wins.
  let pending: Frame | undefined,
    plays = visit.plays;
  const draw = () => {
    if (!pending || signal.aborted) return;
    sceneGraph?.show(pending);
    field?.show(pending);
    viewport?.render();
    plots.draw();
    clock.textContent = `t = ${short(pending.time, 5)} s · step ${count(pending.step)}${sceneGraph?.thinning ?? ""}`;
    pending = undefined;
    if (plays) controls?.playThrough();
    plays = false;
  };
  feed.onFrame = (frame) => {
    plots.add(frame);
    sceneGraph?.follow(frame);
    if (!pending) requestAnimationFrame(draw);
    pending = frame;
  };
  ask();
  return (now) => {
    state.textContent = SessionState[now.state].toLowerCase() + (visit.isGuest ? " · watching" : "");
    recovery.textContent = now.recoveryWarning;
    recovery.hidden = !now.recoveryWarning;
    controls?.show(now);
    if (drag) drag.isPlaying = now.state === SessionState.PLAYING;
  };
}

export function showSession(api: Api, visit: Visit, signal: AbortSignal): void {
  const feed = new Feed(api, visit.id, signal);
  let update: ((now: Session) => void) | undefined;
  feed.onSession = (session) => {
    if (session.layout && !signal.aborted)
      (update ??= build(api, visit, feed, session, session.layout, signal))(session);
  };
  void feed.start();
}
