"""Tools, skills and instruction files, found when they are needed."""
