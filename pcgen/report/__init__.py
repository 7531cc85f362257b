"""Scores and shapes, laid out for people."""
