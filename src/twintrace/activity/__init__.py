"""`activity` and `runs`: one view of all work, from the store and from what runners say, and pruning it."""
