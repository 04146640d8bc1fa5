// Runs axe-core, which is in the page by now, and keeps only what a finding needs.
async () => {
  // Preloading would fetch style sheets again, and its failures would look like the page's.
  const options = { resultTypes: ["violations"], preload: false, iframes: false };
  const { violations } = await window.axe.run(document, options);
  const short = text => text.replace(/\s+/g, " ").slice(0, 250).toWellFormed();
  return violations.map(({ id, impact, help, nodes }) => ({
    id,
    impact,
    help,
    nodes: nodes.slice(0, 100).map(node => {
      const checks = [...node.none, ...node.all, ...node.any];
      const telling = checks.find(check => check.id === "explicit-label") ?? checks[0];
      return {
        selector: short(node.target.flat().join(" ")),
        html: short(node.html.startsWith("<html") ? node.html.split(">")[0] + ">" : node.html),
        problem: short(telling?.message ?? help),
      };
    }),
  }));
}
