// Where a group's first points or bodies have been.
import { BufferGeometry, type Color, LineBasicMaterial, LineSegments } from "three";
import type { Table } from "../frames";
import { upload } from "./figure";

export const MOST_TRAILS = 64;
const LENGTH = 400;

export class Trails extends LineSegments {
  private history: Float32Array[] = [];

  constructor(private color: Color) {
    super(
      new BufferGeometry(),
      new LineBasicMaterial({ vertexColors: true, transparent: true, depthWrite: false }),
    );
    this.frustumCulled = false;
  }

  forget(): void {
    this.history = [];
  }

  extend({ values }: Table): void {
    const now = new Float32Array(values.subarray(0, 3 * MOST_TRAILS));
    if (now.length !== this.history[0]?.length) this.forget();
    if (this.history.push(now) > LENGTH) this.history.shift();
  }

  show(): void {
    const { history, color } = this,
      points: number[] = [],
      colors: number[] = [];
    for (let age = 1; age < history.length; ++age) {
      for (let i = 0; i < history[age].length; i += 3) {
        for (const at of [history[age - 1], history[age]]) {
          points.push(at[i], at[i + 1], at[i + 2]);
          colors.push(color.r, color.g, color.b, 1 - (history.length - age) / LENGTH);
        }
      }
    }
    upload(this.geometry, "position", points, 3);
    upload(this.geometry, "color", colors, 4);
    this.geometry.setDrawRange(0, points.length / 3);
  }
}
