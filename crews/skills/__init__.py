"""Skills as folders: reading them, fetching them and installing them."""
