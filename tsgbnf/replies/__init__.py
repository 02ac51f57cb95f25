"""What stands around the code in a reply."""
