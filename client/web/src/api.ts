// The server, over gRPC-Web, and the token that goes with each call.
import { type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { SimulationService } from "../gen/orrery/v1/service_pb";
import { h, notify, showDialog } from "./dom";

export type Api = Client<typeof SimulationService>;

export const LOST = "The connection to the server is lost. Reconnecting…";

const TOKEN = "orrery-token";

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

export function isLost(error: unknown): boolean {
  const { code, rawMessage } = ConnectError.from(error);
  // A stream that is cut off ends in one of the last two ways.
  return (
    [Code.Unavailable, Code.Unknown, Code.DeadlineExceeded].includes(code) ||
    /premature eof|incomplete envelope|missing trailer/.test(rawMessage)
  );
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
