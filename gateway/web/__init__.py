"""The web server: health, sign-in, the browser chat and receipts."""
