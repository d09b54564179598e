"""What the HTTP doors share, and the proxy."""
