// What draws one group.
import { type BufferGeometry, BufferAttribute, DynamicDrawUsage, type Object3D } from "three";
import type { Arrays } from "../frames";
import type { Scale } from "./colors";

/** The values that colour a group. */
export interface Tint {
  name: string;
  values: Float32Array;
  scale: Scale;
}

export interface Figure {
  readonly object: Object3D;

  /** Those that it needs, if the group has them. */
  readonly arrays: string[];

  /** How far it reaches beyond its positions, m. */
  readonly reach: number;

  /** `share` is that of the group's rows which the frame has. */
  show(arrays: Arrays, tint: Tint | undefined, share: number): void;
}

export function upload(
  geometry: BufferGeometry,
  name: string,
  values: ArrayLike<number>,
  columns: number,
): void {
  let attribute = geometry.getAttribute(name) as BufferAttribute | undefined;
  if (!attribute || attribute.array.length < values.length) {
    geometry.dispose();
    const room = attribute ? 2 * values.length : values.length;
    attribute = new BufferAttribute(new Float32Array(room), columns).setUsage(DynamicDrawUsage);
    geometry.setAttribute(name, attribute);
  }
  attribute.set(values).needsUpdate = true;
}
