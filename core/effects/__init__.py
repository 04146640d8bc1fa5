"""What an approval sends out. A kind of effect is one module here and one line in `registry`."""
