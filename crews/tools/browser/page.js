// Runs in each frame before the page's own scripts. It only informs: network.py decides.
(formMark) => {
  const state = { due: 0, blobs: new Map() };
  Object.defineProperty(window, Symbol.for("countersign"), { value: state });
  const wrap = (owner, name, apply) => (owner[name] = new Proxy(owner[name], { apply }));

  // A remote browser was not started by us, and its UDP would go round the guard.
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;

  // What a click sends a moment later belongs to that click.
  wrap(window, "setTimeout", (original, self, args) => {
    if (args[1] <= 5000) state.due = Math.max(state.due, Date.now() + Number(args[1]));
    return Reflect.apply(original, self, args);
  });

  // Pages revoke a download's address at once.
  wrap(URL, "createObjectURL", (original, self, args) => {
    const url = Reflect.apply(original, self, args);
    state.blobs.set(url, args[0]);
    if (state.blobs.size > 20) state.blobs.delete(state.blobs.keys().next().value);
    return url;
  });

  // On the wire a form with method GET looks like a link, so it gets a field that tells them apart.
  const attribute = (node, name) => node && Element.prototype.getAttribute.call(node, name);
  const searches = (form) =>
    form.closest("search, [role=search]") ||
    form.querySelector("[type=search], [name=q], [name=s], [name=query], [name=search]") ||
    /\/search\b/i.test(attribute(form, "action") ?? "");
  let submitted, direct;
  const watch = (root) => {
    root.addEventListener("submit", (event) => (submitted = event), true);
    root.addEventListener("formdata", ({ target: form, formData }) => {
      // `new FormData(form)` fires this too, but never just after a submit event that went through.
      const event = submitted?.target === form && !submitted.eventPhase && submitted;
      if (!direct && !(event && !event.defaultPrevented)) return;
      if (event) submitted = null;
      const button = direct ? null : event.submitter;
      const method = attribute(button, "formmethod") ?? attribute(form, "method") ?? "";
      if (!/^(post|dialog)$/i.test(method) && !searches(form)) formData.append(formMark, "");
    }, true);
    return root;
  };
  watch(window);
  wrap(Element.prototype, "attachShadow", (...call) => watch(Reflect.apply(...call)));
  wrap(HTMLFormElement.prototype, "submit", (...call) => {
    direct = true;
    try {
      return Reflect.apply(...call);
    } finally {
      direct = false;
    }
  });
}
