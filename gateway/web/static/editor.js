// The field grows with its text and never scrolls down, so its lines stay beside their numbers.

const [gutter, field] = document.querySelector(".editor").children;

function number() {
  const lines = field.value.split("\n");
  field.rows = lines.length + 1;
  field.scrollTop = 0;
  gutter.textContent = lines.map((_, at) => at + 1).join("\n");
}

field.addEventListener("input", number);
addEventListener("pageshow", number);
