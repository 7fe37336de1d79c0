// The camera, the lights and the canvas.
//
// Scenes range from drops to planets. So the world is scaled to fit a ball of radius 1, which camera and lamp are set for.
import {
  Box3,
  DirectionalLight,
  Group,
  HemisphereLight,
  InstancedMesh,
  type Material,
  type Mesh,
  type Object3D,
  PerspectiveCamera,
  Scene,
  Vector3,
  WebGLRenderer,
} from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

export const TO_LAMP = new Vector3(-0.35, -0.5, 1).normalize();
export const SHADOW_PIXELS = 2048,
  SHADOW_REACH = 1.6;
const FIELD_OF_VIEW = 30;
const DIRECTIONS = [
  [0.38, -0.86, 0.36],
  [1, 0, 0],
  [0, -1, 0],
  [0, -1e-3, 1],
];

export function dispose(root: Object3D): void {
  root.removeFromParent();
  root.traverse((object) => {
    const { geometry, material } = object as Partial<Mesh<Mesh["geometry"], Material>>;
    for (const owned of [geometry, material, object.customDepthMaterial]) owned?.dispose();
    if (object instanceof InstancedMesh) object.dispose();
  });
}

export class Viewport {
  private renderer = new WebGLRenderer({ antialias: true });
  private scene = new Scene();
  private isDue = false;
  private flatAxis = -1;
  readonly canvas = this.renderer.domElement;
  readonly camera = new PerspectiveCamera(FIELD_OF_VIEW, 1, 0.02, 100);
  readonly world = new Group();
  readonly orbit: OrbitControls;

  /** The height in pixels of a length of 1 at a distance of 1. */
  readonly focalLength = { value: 1 };

  /** Whether the user has taken over the camera. */
  isHeld = false;
  onFit: () => void = () => {};

  constructor(private signal: AbortSignal) {
    this.renderer.setClearColor(0x131824);
    this.renderer.shadowMap.enabled = true;
    const lamp = new DirectionalLight(0xfff3e2, 2.3),
      sky = new HemisphereLight(0xdce8ff, 0x4a4e5c, 1.5);
    sky.position.set(0, 0, 1);
    lamp.position.copy(TO_LAMP).multiplyScalar(4);
    lamp.castShadow = true;
    lamp.shadow.mapSize.setScalar(SHADOW_PIXELS);
    Object.assign(lamp.shadow, { radius: 3, normalBias: 0.006, bias: -0.0002 });
    Object.assign(lamp.shadow.camera, {
      left: -SHADOW_REACH,
      right: SHADOW_REACH,
      bottom: -SHADOW_REACH,
      top: SHADOW_REACH,
      near: 1,
      far: 8,
    });
    this.scene.add(lamp, sky, this.world);

    this.camera.up.set(0, 0, 1);
    this.orbit = new OrbitControls(this.camera, this.canvas);
    Object.assign(this.orbit, { minDistance: 0.05, maxDistance: 40 });
    this.orbit.addEventListener("change", () => this.invalidate());
    this.orbit.addEventListener("start", () => (this.isHeld = true));
    this.canvas.ondblclick = () => {
      this.isHeld = false;
      this.onFit();
      this.aim();
    };
    const observer = new ResizeObserver(() => this.resize());
    observer.observe(this.canvas);
    signal.addEventListener("abort", () => {
      observer.disconnect();
      this.orbit.dispose();
      this.renderer.dispose();
      this.renderer.forceContextLoss();
    });
  }

  frame(box: Box3): void {
    const scale = 2 / (box.getSize(new Vector3()).length() || 2);
    this.world.scale.setScalar(scale);
    box.getCenter(this.world.position).multiplyScalar(-scale);
    this.world.updateMatrixWorld();
    this.invalidate();
  }

  /** For what is flat along that axis. -1 looks from a corner. */
  lookAlong(axis: number): void {
    if (axis === this.flatAxis) return;
    this.flatAxis = axis;
    this.aim();
  }

  render(): void {
    this.isDue = false;
    if (!this.signal.aborted) this.renderer.render(this.scene, this.camera);
  }

  invalidate(): void {
    if (!this.isDue) requestAnimationFrame(() => this.isDue && this.render());
    this.isDue = true;
  }

  private aim(): void {
    const half = Math.tan((FIELD_OF_VIEW * Math.PI) / 360) * Math.min(this.camera.aspect, 1);
    this.camera.position.fromArray(DIRECTIONS[this.flatAxis + 1]).setLength(1.08 / half);
    this.orbit.target.set(0, 0, 0);
    this.orbit.update();
    this.invalidate();
  }

  private resize(): void {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (width * height === 0) return;
    this.renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, 2));
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.focalLength.value = (this.canvas.height / 2) * this.camera.projectionMatrix.elements[5];
    if (!this.isHeld) this.aim();
    this.render();
  }
}
