"""Skills as folders: reading them, fetching them and putting them on the shelf."""
