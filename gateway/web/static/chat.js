// The chat works without this script. With it, nothing reloads and forms open in place.

import { attach, detach } from "./files.js";
import { parse, refresh, tell } from "./live.js";

const [scroller, threads, composer, text, dialog, replying] = [
  "scroller", "threads", "composer", "text", "dialog", "replying",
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

function take(event, transfer) {
  if (!transfer.files.length) return;
  event.preventDefault();
  attach(files, transfer.files);
}

// However the dialog was closed, it opens again with what was typed, until that is sent.
const unsent = new Map();
let untouched;

function openDialog(form) {
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
  const field = form.querySelector("textarea, input:not([type=hidden])[required]");
  const alert = form.querySelector("[role=alert]");
  field?.focus({ preventScroll: Boolean(alert) });
  if (alert) dialog.scrollTop = 0;
}

function showForm(form, afterSending) {
  const matter = form.dataset.dialog;
  if (afterSending) unsent.delete(matter);
  const kept = unsent.get(matter);
  if (kept) kept.querySelector("[data-kept]").hidden = false;
  if ("typed" in form.dataset) unsent.set(matter, form);
  untouched = form;
  openDialog(kept ?? form);
}

dialog.addEventListener("input", ({ target: { form } }) => unsent.set(form.dataset.dialog, form));

function emptyComposer(sent, sentFiles, page) {
  // They may have gone on typing while the message was on its way.
  text.value = text.value.startsWith(sent) ? text.value.slice(sent.length) : text.value;
  detach(files, sentFiles);
  nonce.value = page.getElementById("composer").elements.nonce.value;
  replyIn("");
}

async function submit(form, submitter) {
  const [sent, sentFiles] = [text.value, [...files.files]];
  const body = new FormData(form, submitter);
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  const page = parse(await response.text());
  const asked = page.querySelector("[data-dialog]");
  if (asked) return showForm(asked, "dialog" in form.dataset);
  if (!response.ok) {
    const why = (page.querySelector("[role=alert]") ?? page.querySelector("main p"))?.textContent;
    return tell(why ?? `That did not work (${response.status}). Nothing has changed.`);
  }
  unsent.delete(form.dataset.dialog);
  dialog.close();
  if (form === composer) emptyComposer(sent, sentFiles, page);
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
  const link = event.target.closest("[data-reply], [data-close], [data-discard]");
  if (!link) return;
  event.preventDefault();
  if ("close" in link.dataset) return dialog.close();
  if ("discard" in link.dataset) return showForm(untouched, true);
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

text.addEventListener("paste", event => {
  // Copied cells and paragraphs come with a picture of themselves, which nobody means to attach.
  if (!event.clipboardData.getData("text/plain")) take(event, event.clipboardData);
});
document.addEventListener("dragover", event => event.preventDefault());
document.addEventListener("drop", event => take(event, event.dataTransfer));
