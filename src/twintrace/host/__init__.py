"""The machine: files, child processes, servers, workers and the run store."""
