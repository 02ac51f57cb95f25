"""What may touch what: stated once, for every back end."""
