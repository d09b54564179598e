"""Tools for those who work on Cerne. Run each as `python -m scripts.NAME`."""
