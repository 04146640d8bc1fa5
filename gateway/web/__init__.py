"""The web server: health, sign-in, the browser chat, receipts and the control room."""
