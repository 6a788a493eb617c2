"""One read-only view of all work, from the store and from what runners say."""
