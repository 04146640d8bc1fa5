// Runs axe-core, which is in the page by now, and keeps only what a finding needs.
async ({ short, selectorOf }) => {
  const { violations } = await window.axe.run(document, {
    resultTypes: ["violations"],
    // Preloading would fetch style sheets again, and its failures would look like the page's.
    preload: false,
    iframes: false,
    elementRef: true,
  });
  return violations.map(({ id, impact, help, description, tags, nodes }) => ({
    id,
    impact,
    help,
    remedy: description,
    criteria: tags.flatMap(tag => /^wcag(\d)(\d)(\d+)$/.exec(tag)?.slice(1).join(".") ?? []),
    nodes: nodes.slice(0, 100).map(node => {
      const checks = [...node.none, ...node.all, ...node.any];
      const telling = checks.find(check => check.id === "explicit-label") ?? checks[0];
      return {
        selector: short(node.target.flat().join(" "), 250),
        element: selectorOf(node.element),
        html: short(node.html.startsWith("<html") ? node.html.split(">")[0] + ">" : node.html, 250),
        problem: short(telling?.message ?? help, 250),
      };
    }),
  }));
}
