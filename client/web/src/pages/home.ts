// The caller's sessions, and the gallery of examples.
import { type Session, SessionState } from "../../gen/orrery/v1/service_pb";
import { type Api, attempt, hasToken, isLost, LOST, messageOf, setToken } from "../api";
import { h, notify, part, sleep } from "../dom";
import { bytes, count, short } from "../format";
import { fetchExample, start } from "../scenes";

interface Example {
  file: string;
  name: string;
  picture?: string;
}
interface Shelf {
  heading: string;
  examples: Example[];
}

const MOST_ROWS = 200;

function card(api: Api, { file, name, picture }: Example): HTMLElement {
  const button = h(
    "button",
    {},
    picture
      ? h("img", { className: "picture", src: picture, alt: "", loading: "lazy" })
      : h("div", { className: "picture" }),
    h("span", {}, name),
  );
  button.onclick = async () => {
    button.disabled = true;
    await attempt(async () => start(api, await (await fetchExample(file)).text()))();
    button.disabled = false;
  };
  return h(
    "div",
    { className: "card" },
    button,
    h("a", { className: "button", href: `#edit=${encodeURIComponent(file)}` }, "Edit"),
  );
}

// Rows last, so that a click or the focus is not lost to a refresh.
class SessionList {
  private rows = new Map<string, HTMLTableRowElement>();
  private table = h("table");
  private more = h("p", { className: "dim" });
  readonly element = h("div", { hidden: true }, h("h2", {}, "Sessions"), this.table, this.more);

  constructor(private api: Api) {}

  async refresh(): Promise<void> {
    const { sessions } = await this.api.listSessions({});
    const shown = new Map(sessions.slice(-MOST_ROWS).map((session) => [session.id, session]));
    for (const [id, row] of this.rows) {
      if (!shown.has(id) && this.rows.delete(id)) row.remove();
    }
    for (const session of shown.values()) {
      const { cells } = this.rows.get(session.id) ?? this.add(session);
      const texts = [
        SessionState[session.state].toLowerCase(),
        `step ${count(session.step)}`,
        `${short(session.time)} s`,
        bytes(session.memoryBytes),
      ];
      texts.forEach((text, i) => (cells[i + 1].textContent = text));
    }
    this.element.hidden = sessions.length === 0;
    this.more.textContent =
      sessions.length > MOST_ROWS ? `And ${count(sessions.length - MOST_ROWS)} older ones.` : "";
  }

  private add({ id, name }: Session): HTMLTableRowElement {
    const onclick = attempt(async () => {
      if (!confirm(`Delete ${name || id}?`)) return;
      await this.api.deleteSession({ sessionId: id });
      await this.refresh();
    });
    const row = h(
      "tr",
      {},
      h("td", {}, h("a", { href: `#session=${id}` }, name || id)),
      ...[1, 2, 3, 4].map(() => h("td", { className: "dim" })),
      h("td", {}, h("button", { onclick }, "Delete")),
    );
    this.rows.set(id, row);
    this.table.prepend(row);
    return row;
  }
}

export async function showHome(api: Api, signal: AbortSignal): Promise<void> {
  const list = new SessionList(api),
    gallery = h("div"),
    about = h("span", { className: "dim" });
  const signOut = h("button", { hidden: true }, "Sign out");
  signOut.onclick = () => {
    setToken(null);
    location.reload();
  };
  part("bar").append(
    about,
    h("span", { className: "spacer" }),
    h("a", { className: "button", href: "#edit" }, "New scene"),
    signOut,
  );
  part("page").append(
    h(
      "div",
      { className: "home" },
      list.element,
      gallery,
      h(
        "footer",
        { className: "dim" },
        h("a", { href: "licenses.txt" }, "Licences of the libraries in this page"),
      ),
    ),
  );

  for (let hasTrouble = false; !signal.aborted; await sleep(1.5)) {
    try {
      if (!gallery.hasChildNodes()) {
        for (const { heading, examples } of (await (await fetchExample("index.json")).json()) as Shelf[])
          gallery.append(
            h("h2", {}, heading),
            h("div", { className: "cards" }, ...examples.map((example) => card(api, example))),
          );
      }
      const info = await api.getServerInfo({});
      const memory = `${bytes(info.memoryBytes)} of ${bytes(info.limits?.maxTenantMemoryBytes ?? 0n)}`;
      about.textContent = [
        info.version,
        `${info.threads} thread${info.threads === 1 ? "" : "s"}`,
        info.simdTarget,
        memory,
      ].join(" · ");
      signOut.hidden = !hasToken();
      await list.refresh();
      if (hasTrouble && !signal.aborted) notify("");
      hasTrouble = false;
    } catch (error) {
      hasTrouble = true;
      if (!signal.aborted) notify(isLost(error) ? LOST : messageOf(error));
    }
  }
}
