"""Finding the turns and notes that a message calls for, among those that are out of view."""
