// Lines with a thickness: ropes, springs and joints.
import {
  type ColorRepresentation,
  CylinderGeometry,
  Group,
  InstancedMesh,
  MeshStandardMaterial,
  Object3D,
  Vector3,
} from "three";

const Y = new Vector3(0, 1, 0);

export class Tubes extends Group {
  private mesh?: InstancedMesh;
  private shape = new CylinderGeometry(1, 1, 1, 10);
  private material: MeshStandardMaterial;

  constructor(color: ColorRepresentation) {
    super();
    this.material = new MeshStandardMaterial({ color, roughness: 0.7 });
  }

  /** `ends` has two rows of `points` for each. None is drawn thinner than a pixel or so. */
  show(points: ArrayLike<number>, ends: ArrayLike<number>, radius: number): void {
    const count = ends.length / 2;
    if (!this.mesh || this.mesh.instanceMatrix.count < count) {
      this.mesh?.removeFromParent().dispose();
      this.mesh = Object.assign(new InstancedMesh(this.shape, this.material, count), {
        castShadow: true,
        frustumCulled: false,
      });
      this.add(this.mesh);
    }
    const width = Math.max(radius, 0.0025 / this.getWorldScale(new Vector3()).x);
    const a = new Vector3(),
      b = new Vector3(),
      tube = new Object3D();
    for (let i = 0; i < count; ++i) {
      a.fromArray(points, 3 * ends[2 * i]);
      b.fromArray(points, 3 * ends[2 * i + 1]);
      tube.position.lerpVectors(a, b, 0.5);
      tube.scale.set(width, a.distanceTo(b) + width / 2, width);
      tube.quaternion.setFromUnitVectors(Y, b.sub(a).normalize());
      tube.updateMatrix();
      this.mesh.setMatrixAt(i, tube.matrix);
    }
    this.mesh.count = count;
    this.mesh.instanceMatrix.needsUpdate = true;
  }
}
