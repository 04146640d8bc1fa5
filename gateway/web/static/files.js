// Lists the files that a form is about to send, each with a button that takes it off again.

const chosen = new Map();
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

function show(input, files) {
  const all = new DataTransfer();
  for (const file of files) all.items.add(file);
  input.files = all.files;
  const { list } = chosen.get(input);
  chosen.set(input, { list, files: [...input.files] });
  list.hidden = !files.length;
  list.replaceChildren(...[...input.files].map(file => {
    const remove = make("button", { type: "button", className: "quiet", textContent: "×" });
    remove.ariaLabel = `Remove ${file.name}`;
    remove.onclick = () => {
      detach(input, [file]);
      input.focus();
    };
    const row = make("li", { className: "file" });
    row.append(make("span", { textContent: file.name }), remove);
    return row;
  }));
}

export const attach = (input, more) => show(input, [...chosen.get(input).files, ...more]);
export const detach = (input, gone) =>
  show(input, chosen.get(input).files.filter(file => !gone.includes(file)));

for (const input of document.querySelectorAll("input[type=file][multiple]")) {
  const list = make("ul", { className: "files chosen", ariaLabel: "Attached files" });
  input.closest(".actions, .tools").before(list);
  chosen.set(input, { list, files: [] });
  attach(input, input.files);
  // The browser's picker replaces the earlier choice, and empties it when it is cancelled.
  input.addEventListener("change", () => attach(input, input.files));
}
