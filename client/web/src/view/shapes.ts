// The triangles of a body's shape.
import {
  BoxGeometry,
  BufferGeometry,
  CapsuleGeometry,
  Color,
  CylinderGeometry,
  Float32BufferAttribute,
  MathUtils,
  Quaternion,
  SphereGeometry,
  SRGBColorSpace,
  Vector3,
} from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";
import type { Shape, Shape_Part } from "../../gen/orrery/v1/rigid_pb";

// What is round is darker on alternate quarters, to show it turn.
function finish(indexed: BufferGeometry, isRound: boolean, color: Color): BufferGeometry {
  const geometry = (isRound ? indexed.rotateX(Math.PI / 2) : indexed).toNonIndexed().deleteAttribute("uv");
  const at = geometry.getAttribute("position"),
    colors = new Float32Array(3 * at.count),
    shaded = color.clone().multiplyScalar(0.7);
  for (let i = 0; i < at.count; i += 3) {
    const x = at.getX(i) + at.getX(i + 1) + at.getX(i + 2),
      y = at.getY(i) + at.getY(i + 1) + at.getY(i + 2);
    for (let k = i; k < i + 3; ++k) (isRound && x * y < 0 ? shaded : color).toArray(colors, 3 * k);
  }
  if (!isRound) geometry.computeVertexNormals();
  return geometry.setAttribute("color", new Float32BufferAttribute(colors, 3));
}

function partsOf({ kind }: Shape): Shape_Part[] {
  return kind.case === "compound" ? kind.value.parts : [];
}

export function hasColors(shape: Shape): boolean {
  return partsOf(shape).some((part) => part.color.length > 0 || (part.shape && hasColors(part.shape)));
}

export function hasMesh(shape: Shape): boolean {
  return shape.kind.case === "mesh" || partsOf(shape).some((part) => part.shape && hasMesh(part.shape));
}

// Black is lifted to a dark grey, on which shading shows, and which stands out from the background.
function colorOfPart([red, green, blue]: number[]): Color {
  const lift = 0.16 * (1 - Math.max(red, green, blue)),
    lifted = (channel: number) => MathUtils.lerp(channel, 1, lift);
  return new Color().setRGB(lifted(red), lifted(green), lifted(blue), SRGBColorSpace);
}

/** `sides` is a multiple of 4. Parts that have no colour of their own get `color`. */
export function geometryOf({ kind }: Shape, sides: number, color: Color): BufferGeometry {
  switch (kind.case) {
    case "sphere":
      return finish(new SphereGeometry(kind.value.radius, sides, sides / 2), true, color);
    case "capsule":
      return finish(new CapsuleGeometry(kind.value.radius, kind.value.length, sides / 4, sides), true, color);
    case "cylinder":
      return finish(
        new CylinderGeometry(kind.value.radius, kind.value.radius, kind.value.length, sides),
        true,
        color,
      );
    case "box":
      return finish(new BoxGeometry(...kind.value.size), false, color);
    case "mesh": {
      const geometry = new BufferGeometry().setAttribute(
        "position",
        new Float32BufferAttribute(kind.value.vertices, 3),
      );
      return finish(geometry.setIndex(kind.value.triangles.map(Number)), false, color);
    }
    case "compound":
      return mergeGeometries(
        kind.value.parts.flatMap(({ shape, position: [x = 0, y = 0, z = 0], rotation, color: own }) => {
          const turn = new Quaternion().setFromAxisAngle(
            new Vector3(...(rotation?.axis ?? [])).normalize(),
            MathUtils.degToRad(rotation?.degrees ?? 0),
          );
          const paint = own.length === 3 ? colorOfPart(own) : color;
          return shape ? geometryOf(shape, sides, paint).applyQuaternion(turn).translate(x, y, z) : [];
        }),
      );
    default:
      return new BufferGeometry();
  }
}
