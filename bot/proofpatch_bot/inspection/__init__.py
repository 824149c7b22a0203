"""Seeing what happened: one run in full, or the measures over many."""
