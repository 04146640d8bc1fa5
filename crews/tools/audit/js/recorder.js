// Runs before a probed page's own scripts. Notes its listeners, and what it tries to do.
{
  const record = { listeners: new WeakMap(), departures: 0, acts: 0, focused: null, probing: false };
  Object.defineProperty(window, Symbol.for("audit record"), { value: record });

  addEventListener("focus", event => (record.focused = event.composedPath()[0]), true);
  // The browser's routes do not see what a shared worker or a closing page sends.
  delete window.SharedWorker;
  delete window.fetchLater;
  for (const type of ["beforeunload", "pagehide", "unload", "visibilitychange"]) {
    addEventListener(type, event => event.stopImmediatePropagation(), true);
  }
  navigation.addEventListener("navigate", event => {
    if (!record.probing) return;
    record.acts++;
    if (event.destination.sameDocument) return;
    record.departures++;
    event.preventDefault();
  });
  window.open = () => {
    record.acts++;
    record.departures++;
    return null;
  };

  const acts = [
    ...["alert", "confirm", "prompt", "print", "fetch"].map(name => [window, name]),
    [XMLHttpRequest.prototype, "send"],
    [HTMLFormElement.prototype, "submit"],
    [HTMLFormElement.prototype, "requestSubmit"],
  ];
  for (const [owner, name] of acts) {
    const original = owner[name];
    owner[name] = function (...given) {
      if (!record.probing) return original.apply(this, given);
      record.acts++;
      if (owner === HTMLFormElement.prototype) record.departures++;
      // A request that never ends makes the page show no error that a visitor would not see.
      return name === "fetch" ? new Promise(() => {}) : undefined;
    };
  }

  const listen = EventTarget.prototype.addEventListener;
  EventTarget.prototype.addEventListener = function (type, ...rest) {
    if (this instanceof Element) record.listeners.set(this, (record.listeners.get(this) ?? new Set()).add(type));
    return listen.call(this, type, ...rest);
  };
}
