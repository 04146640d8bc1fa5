from pathlib import Path

from gateway.reference import pages

for name, text in pages().items():
    path = Path(__file__).parents[2] / "docs" / name
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}")
