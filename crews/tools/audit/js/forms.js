// Runs in the page. Describes each visible form, with the test values that would go into it.
() => {
  const byType = {
    email: "audit@example.com",
    url: "https://example.com/",
    tel: "2025550100",
    password: "Audit-test-2468",
    date: "2030-01-15",
    time: "12:00",
    month: "2030-01",
    "datetime-local": "2030-01-15T12:00",
  };
  const typed = ["text", "search", "textarea", "number", ...Object.keys(byType)];
  const controls = [...document.querySelectorAll("input, textarea, select")];

  function valueFor(field) {
    if (["checkbox", "radio"].includes(field.type)) return field.required ? "checked" : null;
    if (field.value) return null;
    if (field.type === "select-one") {
      return [...field.options].find(option => option.value && !option.disabled)?.value ?? null;
    }
    if (field.type === "number") return field.min || "1";
    return typed.includes(field.type) ? (byType[field.type] ?? "Countersign test") : null;
  }

  return [...document.querySelectorAll("form")].flatMap((form, index) => {
    // A field named "action" or "method" hides the form's own property.
    const action = URL.parse(form.getAttribute("action") || location.href, document.baseURI);
    if (!action || !form.checkVisibility()) return [];
    const fields = controls
      .filter(field => field.form === form && !field.disabled && !field.readOnly)
      .filter(field => field.checkVisibility({ visibilityProperty: true }))
      .map(field => ({
        index: controls.indexOf(field),
        name: field.name || field.id || field.type,
        type: field.type,
        value: valueFor(field),
      }))
      .filter(field => field.value !== null);
    const method = form.getAttribute("method")?.toUpperCase() === "POST" ? "POST" : "GET";
    return [{ index, method, action: action.href, fields }];
  });
}
