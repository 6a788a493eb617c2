"""Builds, engines, replay and reduction."""
