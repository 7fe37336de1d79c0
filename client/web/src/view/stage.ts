// The floor, and the outline of the domain.
import { type Box3, Box3Helper, Group, Mesh, MeshStandardMaterial, PlaneGeometry, Vector3 } from "three";

// Ruled at a round number of metres, and fading with the distance from the middle of the view.
function floorMaterial(fades: boolean): MeshStandardMaterial {
  const material = new MeshStandardMaterial({
    color: 0x39445c,
    roughness: 1,
    transparent: fades,
    polygonOffset: true,
    polygonOffsetFactor: 1,
    polygonOffsetUnits: 1,
  });
  material.customProgramCacheKey = () => `floor ${String(fades)}`;
  material.onBeforeCompile = (shader) => {
    const shared = "varying vec2 ruled, seen;";
    shader.vertexShader = shader.vertexShader.replace(
      "void main() {",
      `${shared} $&
        float scale = length(modelMatrix[0].xyz);
        ruled = position.xy / pow(10.0, floor(log(0.6 / scale) / log(10.0)));
        seen = (modelMatrix * vec4(position, 1.0)).xy;`,
    );
    shader.fragmentShader = shader.fragmentShader.replace("void main() {", `${shared} $&`).replace(
      "#include <color_fragment>",
      `
        vec2 gap = abs(fract(ruled + 0.5) - 0.5) / fwidth(ruled);
        diffuseColor.rgb *= 1.0 + 0.45 * (1.0 - min(min(gap.x, gap.y), 1.0));
        ${fades ? "diffuseColor.a = 1.0 - smoothstep(0.9, 2.6, length(seen));" : ""}`,
    );
  };
  return material;
}

export class Stage extends Group {
  private floor?: Mesh;

  constructor(
    private domain: Box3 | undefined,
    private ground: number | undefined,
    isFlat: boolean,
  ) {
    super();
    if (domain && !isFlat) this.add(new Box3Helper(domain, 0x56668a));
    if ((!domain && ground === undefined) || isFlat) return;
    this.floor = Object.assign(new Mesh(new PlaneGeometry(), floorMaterial(!domain)), {
      receiveShadow: true,
      renderOrder: -1,
    });
    this.add(this.floor);
  }

  /** An endless ground is laid under whatever is in view. */
  cover(box: Box3): void {
    if (!this.floor) return;
    const size = box.getSize(new Vector3()),
      { x, y } = box.getCenter(new Vector3());
    if (!this.domain) size.setScalar(3 * size.length());
    this.floor.geometry.dispose();
    this.floor.geometry = new PlaneGeometry(size.x, size.y).translate(
      x,
      y,
      Math.max(this.ground ?? -Infinity, this.domain?.min.z ?? -Infinity),
    );
  }
}
