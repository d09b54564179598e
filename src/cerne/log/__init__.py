"""What was said and sent: messages, their tree, epochs and reports, and their erasure."""
