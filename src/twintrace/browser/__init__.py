"""One replay of a scenario on one served build: engines, input, the network and pictures."""
