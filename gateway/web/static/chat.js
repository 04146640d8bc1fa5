// The chat works without this script. With it, nothing reloads and forms open in place.

import { parse, refresh, tell } from "./live.js";

const [scroller, threads, composer, text, dialog, replying, attached] = [
  "scroller", "threads", "composer", "text", "dialog", "replying", "attached",
].map(id => document.getElementById(id));
const { files, root, nonce } = composer.elements;
let following = true;
let justActed = false;

const toEnd = () => scroller.scrollTo({ top: scroller.scrollHeight });

threads.addEventListener("beforemerge", () => {
  const below = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  following = justActed || below < 120;
  justActed = false;
});
threads.addEventListener("merged", () => following && toEnd());
if (!location.search.includes("posts=") && threads.querySelector(".thread")) toEnd();

function replyIn(id, thread) {
  root.value = id;
  replying.hidden = !id;
  const opening = thread?.querySelector(".text")?.textContent;
  replying.querySelector("span").textContent = opening ? `Replying to “${opening}”` : "Replying";
}

function showFiles() {
  attached.textContent = [...files.files].map(file => file.name).join(", ") || "Attach files";
}

function attach(event, transfer) {
  if (!transfer.files.length) return;
  event.preventDefault();
  const all = new DataTransfer();
  for (const file of [...files.files, ...transfer.files]) all.items.add(file);
  files.files = all.files;
  showFiles();
}

function emptyComposer(sent, page) {
  // They may have gone on typing while the message was on its way.
  text.value = text.value.startsWith(sent) ? text.value.slice(sent.length) : text.value;
  files.value = "";
  nonce.value = page.getElementById("composer").elements.nonce.value;
  showFiles();
  replyIn("");
}

async function submit(form, submitter) {
  const sent = text.value;
  const body = new FormData(form, submitter);
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  const page = parse(await response.text());
  const asked = page.querySelector("[data-dialog]");
  if (asked) {
    dialog.replaceChildren(asked);
    if (!dialog.open) dialog.showModal();
    return dialog.querySelector("textarea, input:not([type=hidden])[required]")?.focus();
  }
  if (!response.ok) {
    const why = (page.querySelector("[role=alert]") ?? page.querySelector("main p"))?.textContent;
    return tell(why ?? `That did not work (${response.status}). Nothing has changed.`);
  }
  dialog.close();
  if (form === composer) emptyComposer(sent, page);
  tell(page.getElementById("notice").textContent);
  justActed = true;
  await refresh();
}

document.addEventListener("submit", async event => {
  const form = event.target;
  if (!("async" in form.dataset)) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    await submit(form, event.submitter);
  } catch {
    tell("The gateway did not answer. What you typed is still here; try again in a moment.");
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("click", event => {
  const link = event.target.closest("[data-reply], [data-close]");
  if (!link) return;
  event.preventDefault();
  if ("close" in link.dataset) return dialog.close();
  replyIn(link.dataset.reply, link.closest(".thread"));
  text.focus();
});

text.addEventListener("keydown", event => {
  if (event.key === "Escape") replyIn("");
  const onKeyboard = matchMedia("(pointer: fine)").matches || event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && onKeyboard && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    if (text.value.trim() || files.files.length) composer.requestSubmit();
  }
});

files.addEventListener("change", showFiles);
text.addEventListener("paste", event => {
  // Copied cells and paragraphs come with a picture of themselves, which nobody means to attach.
  if (!event.clipboardData.getData("text/plain")) attach(event, event.clipboardData);
});
document.addEventListener("dragover", event => event.preventDefault());
document.addEventListener("drop", event => attach(event, event.dataTransfer));
