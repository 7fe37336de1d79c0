// All groups of a session, drawn from its layout alone.
import { Box3, type Color, Group, Vector3 } from "three";
import type { GroupLayout, Layout } from "../../gen/orrery/v1/layout_pb";
import { h } from "../dom";
import { count, withUnit } from "../format";
import { type Frame, magnitudes } from "../frames";
import { Bodies } from "./bodies";
import { BY_GROUP, colorArrays, groupColor, Scale, swatch } from "./colors";
import type { Figure, Tint } from "./figure";
import { Particles } from "./particles";
import { Sheets } from "./sheets";
import { Stage } from "./stage";
import { MOST_TRAILS, Trails } from "./trails";
import { dispose, type Viewport } from "./viewport";
import { flatAxis, Volume } from "./volume";

// Bodies that fly off are let go at this many times the first view's size, unless no other is left.
const MOST_GROWTH = 1;

interface Actor {
  group: GroupLayout;
  color: Color;
  figure: Figure;
  trails?: Trails;
}

function firstColor({ groups }: Layout): string {
  const clouds = groups.filter(({ drawing }) => drawing.case === "points" && drawing.value.radius > 0);
  for (const { drawing } of groups) if (drawing.case === "grid") return drawing.value.array;
  return clouds.length === 1 && colorArrays(clouds[0]).some(({ name }) => name === "velocity")
    ? "velocity"
    : BY_GROUP;
}

export class SceneGraph {
  readonly legend = h("div", { className: "legend" });
  color: string;
  hasTrails: boolean;
  thinning = "";
  bodies?: Bodies;

  private actors: Actor[] = [];
  private root = new Group();
  private scale = new Scale();
  private stage: Stage;
  private domain?: Box3;
  private bounds = new Box3();
  private limit?: Box3;
  private shown?: Frame;
  private step = 0;

  constructor(
    private viewport: Viewport,
    private layout: Layout,
  ) {
    const { domain, groundHeight, groups } = layout;
    this.domain = domain && new Box3(new Vector3(...domain.min), new Vector3(...domain.max));
    const flat = Math.max(
      ...groups.map(({ drawing }) => (drawing.case === "grid" ? flatAxis(drawing.value) : -1)),
    );
    if (flat >= 0) viewport.lookAlong(flat);
    this.stage = new Stage(this.domain, groundHeight, flat >= 0);
    viewport.world.add(this.stage);
    this.color = firstColor(layout);
    this.hasTrails = groups.some(
      ({ drawing, arrays }) =>
        drawing.case === "points" && drawing.value.radius === 0 && arrays[0].shape[0] <= MOST_TRAILS,
    );
    this.cast(layout);
    viewport.onFit = () => {
      this.bounds.makeEmpty();
      if (this.shown) this.show(this.shown);
    };
  }

  /** As a request names them. */
  arrays(): string[] {
    return this.actors.flatMap((actor) => {
      const wanted = [...actor.figure.arrays, this.colorOf(actor)];
      return actor.group.arrays
        .filter(({ name }) => wanted.includes(name))
        .map(({ name }) => `${actor.group.name}.${name}`);
    });
  }

  setColor(name: string): void {
    this.color = name;
    this.scale = new Scale();
  }

  setTrails(isOn: boolean): void {
    this.hasTrails = isOn;
    if (this.shown) this.show(this.shown);
  }

  /** For every frame, also those that are never shown. */
  follow(frame: Frame): void {
    if (frame.layout !== this.layout) this.cast(frame.layout);
    const isBack = frame.step < this.step;
    this.step = frame.step;
    if (isBack) this.scale = new Scale();
    for (const { group, trails } of this.actors) {
      const position = frame.groups.get(group.name)?.arrays.get("position");
      if (isBack) trails?.forget();
      if (position) trails?.extend(position);
    }
  }

  show(frame: Frame): void {
    this.shown = frame;
    const arraysOf = (group: GroupLayout) => frame.groups.get(group.name)?.arrays ?? new Map();
    const first = this.actors.find(({ figure }) => figure === this.bodies);
    if (first && this.bounds.isEmpty()) this.bodies?.show(arraysOf(first.group));
    if (!this.viewport.isHeld || this.bounds.isEmpty()) this.fit(frame);

    const tints = this.actors.map((actor) => this.tintOf(actor, frame));
    let [drawn, all] = [0, 0];
    this.actors.forEach(({ group, figure, trails }, i) => {
      const position = group.arrays.find(({ name }) => name === "position");
      const rows = frame.groups.get(group.name)?.arrays.get("position")?.shape[0] ?? 0;
      const whole = frame.groups.get(group.name)?.diagnostics.count ?? Number(position?.shape[0] ?? 0);
      if (figure instanceof Particles) [drawn, all] = [drawn + rows, all + whole];
      figure.show(arraysOf(group), tints[i], rows / whole || 1);
      if (trails) trails.visible = this.hasTrails;
      if (this.hasTrails) trails?.show();
    });
    this.thinning = drawn < all ? ` · ${count(drawn)} of ${count(all)} points` : "";
    this.explain(tints);
    this.viewport.invalidate();
  }

  private cast(layout: Layout): void {
    this.layout = layout;
    dispose(this.root);
    this.viewport.world.add((this.root = new Group()));
    this.actors = [];
    for (const group of layout.groups) {
      const color = groupColor(this.actors.filter(({ figure }) => !(figure instanceof Bodies)).length);
      const figure = this.figureOf(group, color);
      if (!figure) continue;
      const trails = figure instanceof Particles || figure instanceof Bodies ? new Trails(color) : undefined;
      this.root.add(figure.object, ...(trails ? [trails] : []));
      this.actors.push({ group, color, figure, trails });
    }
  }

  private figureOf({ drawing }: GroupLayout, color: Color): Figure | undefined {
    if (drawing.case === "points") return new Particles(drawing.value, color, this.viewport);
    if (drawing.case === "mesh") return new Sheets(drawing.value, color);
    if (drawing.case === "shapes") return (this.bodies = new Bodies(drawing.value));
    if (drawing.case === "grid" && this.domain) return new Volume(drawing.value, this.domain);
  }

  // A grid takes the colour from the particles in it, and has its own when they have it.
  private colorOf({ group }: Actor): string | undefined {
    const has = (own: GroupLayout) => colorArrays(own).some(({ name }) => name === this.color);
    if (group.drawing.case === "grid") return has(group) ? this.color : group.drawing.value.array;
    return has(group) && !this.layout.groups.some((other) => other.drawing.case === "grid" && has(other))
      ? this.color
      : undefined;
  }

  private tintOf(actor: Actor, frame: Frame): Tint | undefined {
    const name = this.colorOf(actor),
      table = frame.groups.get(actor.group.name)?.arrays.get(name ?? "");
    if (!name || !table) return undefined;
    const [x, y, z] = table.shape;
    const values = magnitudes(table, actor.figure instanceof Volume ? x * y * z : x),
      scale = name === this.color ? this.scale : new Scale();
    scale.observe(values);
    return { name, values, scale };
  }

  private explain(tints: (Tint | undefined)[]): void {
    const tinted = this.actors.find((_, i) => tints[i]?.name === this.color);
    const unit = tinted?.group.arrays.find(({ name }) => name === this.color)?.unit ?? "";
    const plain = this.actors.filter(
      ({ figure }, i) => !tints[i] && (figure instanceof Particles || figure instanceof Sheets),
    );
    const isGrey = this.color === "smoke" && tinted?.figure instanceof Volume && tinted.figure.isCloud;
    this.legend.replaceChildren(
      ...plain.slice(0, 12).map(({ group, color }) => swatch(group.name, color)),
      ...(tinted ? this.scale.legend(withUnit(this.color, unit), isGrey) : []),
    );
  }

  // With no domain, the view grows to hold what there is.
  private fit(frame: Frame): void {
    const isFirst = this.bounds.isEmpty(),
      box = this.domain?.clone() ?? this.bounds.clone(),
      point = new Vector3();
    if (!this.domain) {
      if (isFirst) this.bodies?.include(box);
      const limit = isFirst ? undefined : this.limit,
        strays = new Box3();
      let isAnyInView = false;
      for (const { group, figure } of this.actors) {
        const values = frame.groups.get(group.name)?.arrays.get("position")?.values ?? [],
          own = new Box3();
        for (let i = 0; i < values.length; i += 3) {
          if (point.fromArray(values, i).lengthSq() < 1e60)
            (limit?.containsPoint(point) === false ? strays : own).expandByPoint(point);
        }
        isAnyInView ||= !own.isEmpty();
        box.union(own.expandByScalar(figure.reach));
      }
      if (!isAnyInView) box.union(strays);
      if (isFirst && box.getSize(point).length() === 0) box.expandByPoint(point.set(0, 0, 0));
      if (isFirst && this.layout.groundHeight !== undefined)
        box.expandByPoint(box.getCenter(point).setZ(this.layout.groundHeight));
    }
    const size = box.getSize(point).length();
    if (isFirst && this.bodies && size > 0) this.limit = box.clone().expandByScalar(MOST_GROWTH * size);
    if (box.equals(this.bounds)) return;
    this.bounds = box;
    this.viewport.frame(box);
    if (!this.domain && this.layout.groundHeight === undefined)
      this.viewport.lookAlong(box.min.z === 0 && box.max.z === 0 ? 2 : -1);
    this.stage.cover(size > 0 ? box : box.clone().expandByScalar(1));
  }
}
