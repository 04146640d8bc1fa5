"""The interactive browser: `browser_open` and `browser_act`."""
