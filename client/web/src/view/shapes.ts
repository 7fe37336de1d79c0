// The triangles of a body's shape.
import {
  BoxGeometry,
  BufferGeometry,
  CapsuleGeometry,
  CylinderGeometry,
  Float32BufferAttribute,
  MathUtils,
  Quaternion,
  SphereGeometry,
  Vector3,
} from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";
import type { Shape } from "../../gen/orrery/v1/rigid_pb";

// What is round is darker on alternate quarters, to show it turn.
function finish(indexed: BufferGeometry, isRound: boolean): BufferGeometry {
  const geometry = (isRound ? indexed.rotateX(Math.PI / 2) : indexed).toNonIndexed().deleteAttribute("uv");
  const at = geometry.getAttribute("position"),
    shades = new Float32Array(3 * at.count).fill(1);
  for (let i = 0; isRound && i < at.count; i += 3) {
    const x = at.getX(i) + at.getX(i + 1) + at.getX(i + 2),
      y = at.getY(i) + at.getY(i + 1) + at.getY(i + 2);
    if (x * y < 0) shades.fill(0.7, 3 * i, 3 * i + 9);
  }
  if (!isRound) geometry.computeVertexNormals();
  return geometry.setAttribute("color", new Float32BufferAttribute(shades, 3));
}

/** `sides` is a multiple of 4. */
export function geometryOf({ kind }: Shape, sides: number): BufferGeometry {
  switch (kind.case) {
    case "sphere":
      return finish(new SphereGeometry(kind.value.radius, sides, sides / 2), true);
    case "capsule":
      return finish(new CapsuleGeometry(kind.value.radius, kind.value.length, sides / 4, sides), true);
    case "cylinder":
      return finish(
        new CylinderGeometry(kind.value.radius, kind.value.radius, kind.value.length, sides),
        true,
      );
    case "box":
      return finish(new BoxGeometry(...kind.value.size), false);
    case "mesh": {
      const geometry = new BufferGeometry().setAttribute(
        "position",
        new Float32BufferAttribute(kind.value.vertices, 3),
      );
      return finish(geometry.setIndex(kind.value.triangles.map(Number)), false);
    }
    case "compound":
      return mergeGeometries(
        kind.value.parts.flatMap(({ shape, position: [x = 0, y = 0, z = 0], rotation }) => {
          const turn = new Quaternion().setFromAxisAngle(
            new Vector3(...(rotation?.axis ?? [])).normalize(),
            MathUtils.degToRad(rotation?.degrees ?? 0),
          );
          return shape ? geometryOf(shape, sides).applyQuaternion(turn).translate(x, y, z) : [];
        }),
      );
    default:
      return new BufferGeometry();
  }
}
