"""What twintrace keeps: the SQLite store of all work, and the folder of a run."""
