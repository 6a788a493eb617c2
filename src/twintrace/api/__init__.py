"""One typed function for each job. Each lives in its own module, so that a command loads only what it uses."""
