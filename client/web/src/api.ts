// The server, over gRPC-Web, and the token that goes with each call.
import { type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { SimulationService } from "../gen/orrery/v1/service_pb";
import { type ErrorInfo, ErrorInfoSchema, ErrorReason } from "../gen/orrery/v1/status_details_pb";
import { h, notify, showDialog } from "./dom";

export type Api = Client<typeof SimulationService>;

export const LOST = "The connection to the server is lost. Reconnecting…";

const TOKEN = "orrery-token";

const LARGEST_REPLY = String(2 ** 31 - 1);

/** The codes that the transport gives to a connection that fails, or to a stream that is cut off. */
const CUT_OFF = [
  Code.Unavailable,
  Code.Unknown,
  Code.DeadlineExceeded,
  Code.DataLoss,
  Code.Internal,
  Code.InvalidArgument,
];

/** An error that the page itself has found. Its message is for the user. */
export class Refusal extends Error {}

function ownToken(): string | null {
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
}

export function hasToken(): boolean {
  return ownToken() !== null;
}

export function setToken(token: string | null): void {
  sessionStorage.removeItem(TOKEN);
  if (token === null) localStorage.removeItem(TOKEN);
  else localStorage.setItem(TOKEN, token);
}

/** One from a link never replaces the user's own, beyond this tab. */
export function offerToken(token: string): void {
  (hasToken() ? sessionStorage : localStorage).setItem(TOKEN, token);
}

let asking: Promise<void> | undefined;

function askForToken(): Promise<void> {
  return (asking ??= new Promise((resolve) => {
    const input = h("input", {
      type: "password",
      ariaLabel: "Token",
      required: true,
      pattern: "\\s*[!-~]+\\s*",
    });
    const dialog = showDialog(
      h("p", {}, hasToken() ? "The server does not know that token." : "This server needs a token."),
      h("form", { method: "dialog" }, input, h("button", { className: "main" }, "Sign in")),
    );
    dialog.addEventListener("close", () => {
      if (input.checkValidity()) setToken(input.value.trim());
      asking = undefined;
      resolve();
    });
  }));
}

/** With no watch token, it asks for the user's own whenever the server refuses a call. */
export function connect(watchToken?: string): Api {
  const transport = createGrpcWebTransport({
    baseUrl: new URL(".", location.href).href,
    interceptors: [
      (next) => async (request) => {
        request.header.set("orrery-max-reply-bytes", LARGEST_REPLY);
        for (;;) {
          const token = watchToken ?? ownToken();
          if (token) request.header.set("authorization", `Bearer ${token}`);
          try {
            return await next(request);
          } catch (error) {
            if (watchToken || request.stream || codeOf(error) !== Code.Unauthenticated) throw error;
            if (token === ownToken()) await askForToken();
          }
        }
      },
    ],
  });
  return createClient(SimulationService, transport);
}

export function codeOf(error: unknown): Code {
  return ConnectError.from(error).code;
}

/** Every error of the service has one, and those of the transport have none. */
function infoOf(error: unknown): ErrorInfo | undefined {
  return ConnectError.from(error).findDetails(ErrorInfoSchema)[0];
}

export function isLost(error: unknown): boolean {
  if (error instanceof Refusal) return false;
  const info = infoOf(error);
  return info ? info.reason === ErrorReason.SHUTTING_DOWN : CUT_OFF.includes(codeOf(error));
}

export function messageOf(error: unknown): string {
  return isLost(error) ? "The server cannot be reached." : ConnectError.from(error).rawMessage;
}

/** For what a click starts: a failure becomes a notice. */
export function attempt(action: () => Promise<unknown>): () => Promise<void> {
  return async () => {
    try {
      await action();
    } catch (error) {
      notify(messageOf(error), 8);
    }
  };
}
