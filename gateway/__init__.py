"""The process and its interfaces: the command line, the web pages and the HTTP API."""
