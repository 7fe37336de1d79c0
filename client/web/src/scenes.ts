// From a scene's text to a session that plays.
import { Code, ConnectError } from "@connectrpc/connect";
import type { Problem, ReadSceneResponse } from "../gen/orrery/v1/service_pb";
import type { Api } from "./api";

export async function fetchExample(file: string): Promise<Response> {
  const response = await fetch(`examples/${encodeURIComponent(file)}`);
  if (!response.ok) throw new ConnectError(`There is no example called ${file}.`, Code.NotFound);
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
  if (report?.errors.length)
    throw new ConnectError(report.errors.slice(0, 3).map(describe).join("\n"), Code.InvalidArgument);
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
