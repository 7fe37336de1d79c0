// A scene's text, checked by the server as it is typed.
import { toJsonString } from "@bufbuild/protobuf";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, linter, lintGutter } from "@codemirror/lint";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { SceneSchema } from "../../gen/orrery/v1/scene_pb";
import type { Problem, ValidateSceneResponse } from "../../gen/orrery/v1/service_pb";
import { type Api, attempt, messageOf } from "../api";
import { h, notify, part } from "../dom";
import { bytes, count } from "../format";
import { describe, fetchExample, readScene, start } from "../scenes";

const STARTER = `# Metres, kilograms and seconds, with Z up. JSON works too.
name: A ball and some boxes
steps: 240
ground: {}
bodies:
  - name: box
    shape: {box: {size: [0.2, 0.2, 0.2]}}
    position: [0, -0.21, 0.1]
    repeat: {counts: [1, 3, 4], pitch: [0, 0.21, 0.2]}
  - name: ball
    shape: {sphere: {radius: 0.15}}
    position: [-1.5, 0, 0.5]
    velocity: [4, 0, 1.5]
`;

const LOOK = [
  EditorView.theme(
    { ".cm-gutters": { background: "none", border: "none" }, ".cm-activeLine": { background: "#ffffff0a" } },
    { dark: true },
  ),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "#7dbdff" },
      { tag: tags.string, color: "#8fdcb4" },
      { tag: tags.comment, color: "#7f8ca5" },
    ]),
  ),
];

interface Source {
  example: string | null;
  id: string | null;
}

async function textOf(api: Api, { example, id }: Source): Promise<string> {
  if (example) return (await fetchExample(example)).text();
  if (!id) return STARTER;
  const kept = sessionStorage.getItem(id);
  const scene = kept === null ? (await api.getScene({ sessionId: id })).scene : undefined;
  if (!scene) return kept ?? "";
  const json = toJsonString(SceneSchema, scene, { useProtoFieldName: true, prettySpaces: 2 });
  return json.replace(/\[\n[-+\d\s.,"e]+\]/g, (list) => list.replace(/[\s"]/g, "").replaceAll(",", ", "));
}

function diagnose(view: EditorView, problem: Problem, severity: "error" | "warning"): Diagnostic {
  const { doc } = view.state;
  const line = doc.line(Math.min(Math.max(problem.line, 1), doc.lines));
  return { from: line.to - line.text.trimStart().length, to: line.to, severity, message: describe(problem) };
}

function summary({ groups, memoryBytes }: ValidateSceneResponse): HTMLElement[] {
  const lines = groups.map(
    ({ name, count: rows, substeps }) => `${name}: ${count(rows)}, with ${count(substeps)} substeps a step`,
  );
  return [
    h("p", {}, `The scene is fine, and needs ${bytes(memoryBytes)}.`),
    h("p", { className: "dim" }, lines.join("\n")),
  ];
}

export async function showEditor(api: Api, source: Source, signal: AbortSignal): Promise<void> {
  // What was typed outlives a reload, and a visit to the session that it started.
  const draft = `draft${location.hash}`;
  let original = "";
  try {
    original = await textOf(api, source);
  } catch (error) {
    notify(messageOf(error));
  }
  if (signal.aborted) return;

  const results = h("div"),
    area = h("section");
  const entry = (view: EditorView, { from, severity, message }: Diagnostic): HTMLElement => {
    const line = view.state.doc.lineAt(from).number;
    const element = h("p", { className: severity }, `Line ${line}: ${message}`);
    element.dataset.line = String(line);
    element.onclick = () => {
      view.dispatch({ selection: { anchor: Math.min(from, view.state.doc.length) }, scrollIntoView: true });
      view.focus();
    };
    return element;
  };
  const check = async (view: EditorView): Promise<Diagnostic[]> => {
    const { doc } = view.state;
    try {
      if (doc.length < 1e6) sessionStorage.setItem(draft, doc.toString());
      const { report } = await readScene(api, doc.toString());
      if (!report || doc !== view.state.doc) return [];
      const found = [
        ...report.errors.map((problem) => diagnose(view, problem, "error")),
        ...report.warnings.map((problem) => diagnose(view, problem, "warning")),
      ];
      results.replaceChildren(
        ...found.map((problem) => entry(view, problem)),
        ...(report.errors.length ? [] : summary(report)),
      );
      return found;
    } catch (error) {
      results.replaceChildren(h("p", { className: "error" }, messageOf(error)));
      return [];
    }
  };
  const run = h("button", { className: "main", title: "Ctrl-Enter" }, "Run");
  const view = new EditorView({
    doc: sessionStorage.getItem(draft) ?? original,
    parent: area,
    extensions: [
      keymap.of([
        { key: "Mod-Enter", run: () => (run.click(), true) },
        ...defaultKeymap,
        ...historyKeymap,
        indentWithTab,
      ]),
      [lineNumbers(), lintGutter(), highlightActiveLine(), bracketMatching(), history(), yaml(), LOOK],
      linter(check, { delay: 300 }),
    ],
  });
  signal.addEventListener("abort", () => view.destroy());
  run.onclick = async () => {
    run.disabled = true;
    await attempt(async () => {
      await start(api, view.state.doc.toString());
      if (source.id) await api.pause({ sessionId: source.id }).catch(() => {});
    })();
    run.disabled = false;
  };
  const revert = () => view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: original } });
  part("bar").append(
    h("h1", {}, source.example || "Scene"),
    h("span", { className: "spacer" }),
    h("button", { onclick: revert }, "Revert"),
    run,
  );
  part("page").append(h("div", { className: "split" }, area, h("aside", {}, h("h2", {}, "Check"), results)));
  view.focus();
}
