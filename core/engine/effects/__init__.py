"""What an approval sends out. Each kind of effect is one module here."""
