"""The dated transcript that stands in for older turns."""
