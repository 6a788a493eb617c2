"""The versioned shapes of what users write and what we save."""
