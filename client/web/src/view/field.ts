// An array of equations with two axes, as a coloured sheet with its first axis to the right.
import { ElementType } from "../../gen/orrery/v1/frame_pb";
import type { Layout } from "../../gen/orrery/v1/layout_pb";
import { h } from "../dom";
import type { Frame } from "../frames";
import { rampPixel, Scale } from "./colors";

export class Field {
  readonly canvas = h("canvas", { className: "field" });
  readonly legend = h("div", { className: "legend" });
  private scale = new Scale();

  /** Those of a layout, as a request names them. */
  static choices({ groups }: Layout): string[] {
    return groups.flatMap((group) =>
      group.arrays
        .filter(
          ({ shape, type, sentByDefault }) =>
            sentByDefault && shape.length === 3 && type === ElementType.FLOAT64,
        )
        .map(({ name }) => `${group.name}.${name}`),
    );
  }

  constructor(public array: string) {}

  choose(array: string): void {
    this.array = array;
    this.scale = new Scale();
  }

  /** Draws the first copy. */
  show(frame: Frame): void {
    const dot = this.array.lastIndexOf("."),
      name = this.array.slice(dot + 1),
      table = frame.groups.get(this.array.slice(0, dot))?.arrays.get(name);
    if (!table) return;
    const [, width, height] = table.shape,
      values = new Float32Array(table.values.subarray(0, width * height)),
      image = new ImageData(width, height);
    this.scale.observe(values);
    values.forEach((value, i) => {
      const pixel = (height - 1 - (i % height)) * width + Math.floor(i / height);
      image.data.set(rampPixel((value - this.scale.low) / this.scale.span), 4 * pixel);
    });
    Object.assign(this.canvas, { width, height }).getContext("2d")?.putImageData(image, 0, 0);
    this.legend.replaceChildren(...this.scale.legend(name, false));
  }
}
