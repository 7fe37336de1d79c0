// Rigid bodies and their joints.
import {
  type Box3,
  Color,
  DoubleSide,
  Group,
  InstancedMesh,
  Matrix4,
  MeshStandardMaterial,
  Quaternion,
  type Raycaster,
  Vector3,
} from "three";
import type { ShapesDrawing } from "../../gen/orrery/v1/layout_pb";
import type { Arrays } from "../frames";
import type { Figure } from "./figure";
import { geometryOf, hasColors, hasMesh } from "./shapes";
import { Tubes } from "./tubes";

const COLORS = ["#faac30", "#e85474", "#44c88c", "#a87cf0", "#5aa9f5", "#e2e6ec"],
  STILL = "#8d9ab3";
const ONE = new Vector3(1, 1, 1);

export interface Grip {
  name: string;

  /** In the viewport's space. */
  point: Vector3;
}

export class Bodies implements Figure {
  readonly object = new Group();
  readonly arrays = ["position", "quaternion", "shape", "mass", "joint_path"];
  readonly reach = 0;
  private joints = new Tubes(0xa8bad6);
  private batches = new Map<number, { mesh: InstancedMesh; rows: number[] }>();
  private paintedRows: number[] = [];
  private shown?: Arrays;

  constructor(private drawing: ShapesDrawing) {
    this.object.add(this.joints);
    if (drawing.shapes.some(hasColors)) this.arrays.push("center_of_mass");
  }

  show(arrays: Arrays): void {
    const [position, quaternion, shapes, , paths, centers] = this.arrays.map(
      (name) => arrays.get(name)?.values,
    );
    if (!position || !quaternion || !shapes) return;
    const isFirst = !this.shown;
    this.shown = arrays;
    if (isFirst) this.build(shapes);
    const matrix = new Matrix4(),
      place = new Vector3(),
      turn = new Quaternion();
    for (const { mesh, rows } of this.batches.values()) {
      rows.forEach((row, i) => {
        turn.set(
          quaternion[4 * row + 1],
          quaternion[4 * row + 2],
          quaternion[4 * row + 3],
          quaternion[4 * row],
        );
        mesh.setMatrixAt(i, matrix.compose(place.fromArray(position, 3 * row), turn, ONE));
      });
      mesh.instanceMatrix.needsUpdate = true;
    }
    this.showJoints(paths ?? [], centers ?? []);
  }

  include(box: Box3): void {
    for (const { mesh } of this.batches.values()) {
      mesh.computeBoundingBox();
      if (mesh.boundingBox) box.union(mesh.boundingBox);
    }
  }

  /** The nearest body on the ray that can be moved. */
  pick(ray: Raycaster): Grip | undefined {
    const batches = [...this.batches.values()];
    for (const { mesh } of batches) mesh.computeBoundingSphere();
    for (const { object, instanceId = 0, point } of ray.intersectObjects(batches.map(({ mesh }) => mesh))) {
      const row = batches.find(({ mesh }) => mesh === object)?.rows[instanceId] ?? 0;
      if (this.isFree(row)) return { name: this.drawing.names[row], point };
    }
  }

  positionOf(name: string): Vector3 | undefined {
    const row = this.drawing.names.indexOf(name),
      position = this.shown?.get("position");
    return row >= 0 && position ? new Vector3().fromArray(position.values, 3 * row) : undefined;
  }

  // A joint's path has four corners, and starts and ends at its bodies' centres of mass. A body whose parts
  // have colours looks as it is meant to, so no line is drawn to its centre.
  private showJoints(paths: ArrayLike<number>, centers: ArrayLike<number>): void {
    const keyOf = (points: ArrayLike<number>, row: number) =>
      `${points[3 * row]} ${points[3 * row + 1]} ${points[3 * row + 2]}`;
    const hidden = new Set(this.paintedRows.map((row) => keyOf(centers, row))),
      isShown = (corner: number) => hidden.size === 0 || !hidden.has(keyOf(paths, corner)),
      ends: number[] = [];
    for (let first = 0; 3 * first < paths.length; first += 4) {
      if (isShown(first)) ends.push(first, first + 1);
      ends.push(first + 1, first + 2);
      if (isShown(first + 3)) ends.push(first + 2, first + 3);
    }
    this.joints.show(paths, ends, 0);
  }

  private isFree(row: number): boolean {
    const mass = this.shown?.get("mass")?.values[row] ?? 0;
    return mass > 0 && mass < Infinity;
  }

  private build(shapes: ArrayLike<number>): void {
    const rowsOf = this.drawing.shapes.map((): number[] => []);
    for (let row = 0; row < shapes.length; ++row) rowsOf[shapes[row]].push(row);
    rowsOf.forEach((rows, index) => {
      if (rows.length === 0) return;
      const shape = this.drawing.shapes[index],
        isHollow = shape.kind.case === "mesh" && shape.kind.value.hollow;
      const material = new MeshStandardMaterial({ roughness: 0.5, vertexColors: true });
      if (hasMesh(shape)) material.side = DoubleSide;
      if (isHollow) material.setValues({ transparent: true, opacity: 0.22, depthWrite: false });
      // An instance's colour multiplies those of the vertices, so a shape has only one of the two.
      const isPainted = hasColors(shape),
        colorOf = (row: number) => new Color(this.isFree(row) ? COLORS[index % COLORS.length] : STILL);
      const geometry = geometryOf(
        shape,
        rows.length > 1000 ? 12 : 32,
        isPainted ? colorOf(rows[0]) : new Color("white"),
      );
      const mesh = new InstancedMesh(geometry, material, rows.length);
      if (isPainted) this.paintedRows = this.paintedRows.concat(rows);
      else
        rows.forEach((row, i) =>
          mesh.setColorAt(i, colorOf(row).multiplyScalar(1 - 0.4 * ((0.618 * i) % 1))),
        );
      this.object.add(
        Object.assign(mesh, { castShadow: !isHollow, receiveShadow: true, frustumCulled: false }),
      );
      this.batches.set(index, { mesh, rows });
    });
  }
}
