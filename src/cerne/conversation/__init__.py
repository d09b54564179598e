"""Earlier homes of public classes, so that imports from them keep working."""
