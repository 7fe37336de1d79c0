// From a scene's text to a session that plays.
import type { Problem, ReadSceneResponse } from "../gen/orrery/v1/service_pb";
import { type Api, Refusal } from "./api";

export async function fetchExample(file: string): Promise<Response> {
  const response = await fetch(`examples/${encodeURIComponent(file)}`);
  if (!response.ok) throw new Refusal(`There is no example called ${file}.`);
  return response;
}

export function readScene(api: Api, text: string): Promise<ReadSceneResponse> {
  return api.readScene({ text: new TextEncoder().encode(text) });
}

export function describe({ path, message }: Problem): string {
  return path ? `${path}: ${message}` : message;
}

export async function start(api: Api, text: string): Promise<void> {
  const { scene, report } = await readScene(api, text);
  if (report?.errors.length) throw new Refusal(report.errors.slice(0, 3).map(describe).join("\n"));
  const { session } = await api.createSession({ scene });
  if (!session) return;
  try {
    // So that the editor can show it again with its comments.
    sessionStorage.setItem(session.id, text);
  } catch {
    sessionStorage.clear();
  }
  location.hash = `session=${session.id}&play`;
}
