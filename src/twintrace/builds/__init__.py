"""What `--baseline` and `--candidate` name: finding, building, caching and serving it."""
