"""One call's I/O: load, retrieve and commit, around the plan."""
