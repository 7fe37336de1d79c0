// Colours for groups and for values, as in the CLI's pictures.
import { Color, DataTexture, LinearFilter, SRGBColorSpace } from "three";
import type { ArrayLayout, GroupLayout, Layout } from "../../gen/orrery/v1/layout_pb";
import { h } from "../dom";
import { short } from "../format";

export const GROUP_COLORS = ["#2888ec", "#faac30", "#e85474", "#44c88c", "#a87cf0", "#e2e6ec"];
export const BY_GROUP = "group";

const STOPS = [0x1c54cc, 0x1884ea, 0x24b8ee, 0x70e0e4, 0xd0f4e2, 0xfff4be];

export const RAMP = new DataTexture(
  new Uint8Array(STOPS.flatMap((stop) => [stop >> 16, stop >> 8, stop, 255])),
  STOPS.length,
);
Object.assign(RAMP, { magFilter: LinearFilter, colorSpace: SRGBColorSpace, needsUpdate: true });

export const RAMP_GLSL = `
  uniform sampler2D ramp;
  vec3 rampColor(float share) { return texture(ramp, vec2((0.5 + 5.0 * clamp(share, 0.0, 1.0)) / 6.0, 0.5)).rgb; }`;

/** Red, green, blue and alpha at that share of the ramp. */
export function rampPixel(share: number): number[] {
  const place = (STOPS.length - 1) * (share > 0 ? Math.min(share, 1) : 0),
    below = Math.min(Math.floor(place), STOPS.length - 2);
  const channel = (shift: number) => {
    const [low, high] = [(STOPS[below] >> shift) & 255, (STOPS[below + 1] >> shift) & 255];
    return low + (place - below) * (high - low);
  };
  return [channel(16), channel(8), channel(0), 255];
}

export function groupColor(index: number): Color {
  return index < GROUP_COLORS.length
    ? new Color(GROUP_COLORS[index])
    : new Color().setHSL((index * 0.382) % 1, 0.7, 0.45);
}

/** Those with a value for each of its particles or cells. */
export function colorArrays({ drawing, arrays }: GroupLayout): ArrayLayout[] {
  if (drawing.case === "grid") return arrays.filter((array) => array.onGrid);
  const position = arrays.find(({ name }) => name === "position");
  if (drawing.case !== "points" || !position) return [];
  return arrays.filter(
    ({ name, shape, rowsVary }) =>
      name !== drawing.value.links && rowsVary === position.rowsVary && shape[0] === position.shape[0],
  );
}

export function colorChoices(layout: Layout): string[] {
  return [...new Set([BY_GROUP, ...layout.groups.flatMap(colorArrays).map(({ name }) => name)])];
}

/** The values at the ramp's ends. It only widens, so that a colour keeps its meaning while the session plays. */
export class Scale {
  low = Infinity;
  high = -Infinity;

  observe(values: Float32Array): void {
    // A prime stride does not keep to one plane of a grid.
    const stride = [1, 3, 7, 31, 127].find((prime) => values.length / prime < 8000) ?? 509;
    const sample: number[] = [];
    for (let i = 0; i < values.length; i += stride) if (Number.isFinite(values[i])) sample.push(values[i]);
    if (sample.length === 0) return;
    const sorted = new Float32Array(sample).sort(),
      strays = Math.floor(0.003 * sorted.length);
    this.low = Math.min(this.low, sorted[strays]);
    this.high = Math.max(this.high, sorted[sorted.length - 1 - strays]);
  }

  get span(): number {
    return this.high - this.low || 1;
  }

  legend(title: string, isGrey: boolean): HTMLElement[] {
    if (this.low > this.high) return [];
    const ramp = h("div", { className: "ramp" });
    const stops = isGrey ? ["#ffffff10", "#fff"] : STOPS.map((stop) => `#${stop.toString(16)}`);
    ramp.style.background = `linear-gradient(to right, ${stops.join()})`;
    return [
      h("div", {}, title),
      ramp,
      h(
        "div",
        { className: "ends" },
        h("span", {}, short(this.low)),
        h("span", {}, short(this.low + this.span)),
      ),
    ];
  }
}

export function swatch(name: string, color: Color): HTMLElement {
  const dot = h("i");
  dot.style.background = color.getStyle();
  return h("div", {}, dot, name);
}
