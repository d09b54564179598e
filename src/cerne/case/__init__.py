"""The case: the state of each customer or task, which a model keeps and Cerne checks against what was said."""
