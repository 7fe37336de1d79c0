// Cloth, soft bodies and ropes.
import { BufferGeometry, type Color, DoubleSide, Group, Mesh, MeshStandardMaterial } from "three";
import type { MeshDrawing } from "../../gen/orrery/v1/layout_pb";
import type { Arrays } from "../frames";
import { type Figure, upload } from "./figure";
import { Tubes } from "./tubes";

export class Sheets implements Figure {
  readonly object = new Group();
  readonly arrays = ["position"];
  readonly reach: number;
  private geometry = new BufferGeometry();
  private tubes: Tubes;

  constructor(
    private drawing: MeshDrawing,
    color: Color,
  ) {
    this.reach = drawing.radius;
    this.tubes = new Tubes(color);
    this.geometry.setIndex(drawing.triangles);
    const mesh = new Mesh(
      this.geometry,
      new MeshStandardMaterial({ color, roughness: 0.75, side: DoubleSide }),
    );
    this.object.add(
      this.tubes,
      Object.assign(mesh, { castShadow: true, receiveShadow: true, frustumCulled: false }),
    );
  }

  show(arrays: Arrays): void {
    const points = arrays.get("position")?.values;
    if (!points) return;
    upload(this.geometry, "position", points, 3);
    this.geometry.computeVertexNormals();
    this.tubes.show(points, this.drawing.lines, this.drawing.radius);
  }
}
