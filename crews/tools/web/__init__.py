"""The tools that reach the web or need a browser, all behind one egress guard."""
