// Builds elements. Strings always become text, never markup.

type Child = Node | string | false | undefined;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function choice(
  label: string,
  options: [value: string, text: string][],
  change: (value: string) => void,
): HTMLSelectElement {
  const select = h(
    "select",
    { ariaLabel: label, onchange: () => change(select.value) },
    ...options.map(([value, text]) => h("option", { value }, text)),
  );
  return select;
}

export function part(id: "bar" | "notice" | "page"): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

let noticeTimer = 0;

/** Shows it for so many seconds, or until the next. An empty text hides it. */
export function notify(text: string, seconds?: number): void {
  clearTimeout(noticeTimer);
  Object.assign(part("notice"), { textContent: text, hidden: text === "" });
  if (seconds) noticeTimer = setTimeout(() => notify(""), 1000 * seconds);
}

export function showDialog(...children: Child[]): HTMLDialogElement {
  const dialog = h("dialog", { onclose: () => dialog.remove() }, ...children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function sleep(seconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
}
