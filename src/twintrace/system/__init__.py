"""The machine: files, locks, child processes, git, HTTP and the pool of workers."""
