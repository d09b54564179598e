"""What depends on a language. Each has a folder, named by its code."""
