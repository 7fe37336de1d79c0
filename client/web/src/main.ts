// Picks the page from the address: #, #edit=FILE, #edit&session=ID or #session=ID.
import { connect, offerToken } from "./api";
import { notify, part } from "./dom";
import { showEditor } from "./pages/editor";
import { showHome } from "./pages/home";
import { showSession } from "./pages/session";
import "./style.css";

let page = new AbortController();

function route(): void {
  page.abort();
  page = new AbortController();
  notify("");
  part("bar").replaceChildren();
  part("page").replaceChildren();
  document.title = "Orrery";

  // These two act once, and stay out of the history and of copied links.
  const address = new URLSearchParams(location.hash.slice(1));
  const plays = address.has("play");
  if (address.has("token")) offerToken(address.get("token") ?? "");
  address.delete("token");
  address.delete("play");
  history.replaceState(null, "", `#${address.toString()}`);

  const id = address.get("session"),
    watchToken = address.get("watch") ?? undefined;
  const api = connect(watchToken);
  if (address.has("edit")) void showEditor(api, { example: address.get("edit"), id }, page.signal);
  else if (id) showSession(api, { id, plays, isGuest: watchToken !== undefined }, page.signal);
  else void showHome(api, page.signal);
}

addEventListener("hashchange", route);
route();
